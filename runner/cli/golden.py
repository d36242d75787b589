"""The `specrun golden` commands, and `specrun golden prune`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options
from specrun.cli.golden_diff import diff
from specrun.cli.golden_review import review

if TYPE_CHECKING:
    from specrun.checks.goldens.unused import UnusedGoldens

golden = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Review and clean up recorded outputs (goldens)."
)
Yes = Annotated[bool, typer.Option("--yes", help="Delete them.")]

Check = Annotated[bool, typer.Option("--check", help="Exit with 1 if any golden is unused.")]

golden.command()(review)
golden.command()(diff)


@golden.command()
def prune(paths: options.Paths, yes: Yes = False, check: Check = False) -> None:
    """List the goldens that no case uses, and delete them with --yes. Nothing is launched."""
    from specrun.cli.golden_errors import reporting_golden_errors
    from specrun.execute.settings import BadOption

    with options.reading_options():
        if yes and check:
            raise BadOption("--check deletes nothing. Leave out --yes or --check.")
    with reporting_golden_errors():
        code = _prune(paths, yes, check)
    raise typer.Exit(code)


def _prune(paths: list[str], yes: bool, check: bool) -> int:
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
    return 2 if usage.broken else int(check and bool(files))


def _what(unused: UnusedGoldens) -> str:
    names = ", ".join(f"`{key}`" for key in unused.keys) or "left-over files"
    return f"{names} of {unused.case_id}" if unused.case_id else names
