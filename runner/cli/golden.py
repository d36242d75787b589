"""`specrun golden review` and `specrun golden prune`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options

if TYPE_CHECKING:
    from specrun.checks.goldens.unused import UnusedGoldens
    from specrun.results import CaseResult

golden = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Review and clean up recorded outputs (goldens)."
)
Yes = Annotated[bool, typer.Option("--yes", help="Delete them.")]

_ANSWERS = ("yes", "no", "all", "quit")


@golden.command()
def review(
    paths: options.Paths,
    device: options.Device = None,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    sets: options.Sets = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Run the cases, show each golden that is missing or differs, and ask whether to record the new one."""
    from specrun.execute.settings import RunSettings, read_device, rerun_options
    from specrun.execute.suite import run
    from specrun.execute.workers import process
    from specrun.reports.terminal import Terminal

    reviewer = Reviewer()
    with options.reading_options():
        choice = options.read_choice(keywords, tags, None, sets)
        settings = RunSettings(
            choice, read_device(device), should_record=reviewer.decide, allow_python=allow_python
        )

    class ReviewTerminal(Terminal):
        def case_ended(self, result: CaseResult) -> None:
            if result is not reviewer.declined:
                super().case_ended(result)

    terminal = ReviewTerminal(sys.stdout, rerun_options(settings), progress=False)
    result = run.apply(paths, settings, terminal)
    process.retire_warm_workers()
    terminal.run_ended(result)
    raise typer.Exit(result.exit_code)


class Reviewer:
    """Asks the user whether to record each case's goldens. The end of the input declines all the rest."""

    def __init__(self) -> None:
        self.declined: CaseResult | None = None
        self._for_the_rest: bool | None = None

    def decide(self, result: CaseResult) -> bool:
        if self._for_the_rest is not None:
            return self._for_the_rest
        from specrun.reports.findings import FindingRenderer
        from specrun.reports.text import wants_colour

        print(f"\n{FindingRenderer(wants_colour(sys.stdout)).case(result)}\n")
        answer = _ask()
        self._for_the_rest = {"all": True, "quit": False}.get(answer)
        self.declined = result if answer in ("no", "quit") else None
        return self.declined is None


def _ask() -> str:
    while True:
        print("Record the new values? [y]es, [n]o, [a]ll that are left, [q]uit asking: ", end="", flush=True)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line and sys.stdin.isatty()):
            print(line.strip())
        typed = line.strip().lower() or ("no" if line else "quit")
        if answer := next((answer for answer in _ANSWERS if typed in (answer, answer[0])), None):
            return answer


@golden.command()
def prune(paths: options.Paths, yes: Yes = False) -> None:
    """List the goldens that no case uses, and delete them with --yes. Nothing is launched."""
    from specrun.checks.goldens.manifest import DamagedGolden
    from specrun.reports.text import one_line

    try:
        code = _prune(paths, yes)
    except (OSError, DamagedGolden) as error:
        reason = f"`{error.filename}`: {error.strerror}" if isinstance(error, OSError) else str(error)
        print(f"error: {one_line(reason)}", file=sys.stderr)
        code = 2
    raise typer.Exit(code)


def _prune(paths: list[str], yes: bool) -> int:
    from specrun.checks.goldens.unused import delete
    from specrun.execute.suite.unused_goldens import find_unused_goldens
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import one_line, wants_colour
    from specrun.results import counted
    from specrun.target import format_size

    for path in paths:
        Path(path).stat()
    usage = find_unused_goldens(paths)
    for case in usage.broken:
        print(FindingRenderer(wants_colour(sys.stderr)).case(case), file=sys.stderr)
        print(f"The goldens of {one_line(case.spec)} are all kept until it is fixed.\n", file=sys.stderr)
    files, size = sum(len(each.files) for each in usage.unused), sum(each.size for each in usage.unused)
    for unused in usage.unused:
        print(one_line(f"{unused.folder}: {_what(unused)}"))
        if yes:
            delete(unused)
    amount = f"{counted(files, 'file')} ({format_size(size)})"
    if files:
        print(f"Deleted {amount}." if yes else f"No case uses {amount}. Add --yes to delete.")
    else:
        print("No unused goldens.")
    return 2 if usage.broken else 0


def _what(unused: UnusedGoldens) -> str:
    names = ", ".join(f"`{key}`" for key in unused.keys) or "left-over files"
    return f"{names} of {unused.case_id}" if unused.case_id else names
