"""`specrun golden review`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options

if TYPE_CHECKING:
    from specrun.execute.settings import RunSettings
    from specrun.execute.suite.golden_review import ReviewItem
    from specrun.results import CaseResult

_ANSWERS = ("yes", "no", "back", "all", "quit")
_QUESTION = "Record the new values? [y]es, [n]o, [b]ack, [a]ll that are left, [q]uit: "

Pending = Annotated[
    Path | None,
    typer.Option("--from", metavar="DIR", help="Review the folder of `apply --pending`, and launch nothing."),
]


def review(
    paths: options.Paths,
    pending: Pending = None,
    device: options.Device = None,
    keywords: options.Keywords = None,
    ids: options.Ids = None,
    tags: options.Tags = None,
    sets: options.Sets = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Show each output whose golden is missing or differs, and ask whether to record the new one."""
    from specrun.cli.golden_errors import reporting_golden_errors
    from specrun.execute.settings import BadOption, RunSettings, read_device

    with options.reading_options():
        if pending and not pending.is_dir():
            raise BadOption(f"There is no folder `{pending}`. `apply --pending DIR` writes one.")
        choice = options.read_choice(keywords, tags, None, sets, ids)
        settings = RunSettings(choice, read_device(device), pending=pending, allow_python=allow_python)
    with reporting_golden_errors():
        code = _review_folder(paths, settings) if pending else _run_and_review(paths, settings)
    raise typer.Exit(code)


def _review_folder(paths: list[str], settings: RunSettings) -> int:
    from specrun.execute.suite.golden_review import review_queue
    from specrun.execute.suite.selection import select_cases
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import one_line, wants_colour
    from specrun.results import counted
    from specrun.spec.case import Case

    assert settings.pending is not None
    chosen = select_cases(paths, settings.case_filter)
    for broken in chosen.broken:
        print(FindingRenderer(wants_colour(sys.stderr)).case(broken), end="\n\n", file=sys.stderr)
    if chosen.why_none:
        print(f"error: {one_line(chosen.why_none)}", file=sys.stderr)
    queue = review_queue(
        [case for case in chosen.cases if isinstance(case, Case)],
        settings.pending,
        paths,
        allow_python=settings.allow_python,
    )
    for reason in queue.refused:
        print(f"note: {one_line(reason)}")
    accepted = _decide_and_record(queue.items, paths, settings)
    if queue.items:
        print(f"\nRecorded {len(accepted):,} of {counted(len(queue.items), 'output')}.")
    else:
        print(f"`{one_line(str(settings.pending))}` has nothing to review for these specs.")
    if chosen.broken or not chosen.cases:
        return 2
    return int(bool(queue.refused) or len(accepted) < len(queue.items))


def _run_and_review(paths: list[str], settings: RunSettings) -> int:
    from dataclasses import replace
    from tempfile import TemporaryDirectory

    from specrun.checks.goldens.pending import has_pending
    from specrun.execute.settings import rerun_options
    from specrun.execute.suite import run
    from specrun.execute.suite.golden_review import review_queue
    from specrun.execute.suite.selection import select_cases
    from specrun.execute.workers import process
    from specrun.reports.terminal import Terminal
    from specrun.spec.case import Case

    with TemporaryDirectory(prefix="specrun-") as folder:

        class ReviewTerminal(Terminal):
            """Leaves the cases with pending goldens to the review."""

            def case_ended(self, result: CaseResult) -> None:
                if not has_pending(Path(folder), result):
                    super().case_ended(result)

        terminal = ReviewTerminal(sys.stdout, rerun_options(settings), progress=False)
        result = run.apply(paths, replace(settings, pending=Path(folder)), terminal)
        process.retire_warm_workers()
        cases = [case for case in select_cases(paths, settings.case_filter).cases if isinstance(case, Case)]
        items = (
            []
            if result.interrupted
            else review_queue(
                cases, Path(folder), paths, is_fresh=True, allow_python=settings.allow_python
            ).items
        )
        accepted = _decide_and_record(items, paths, settings)
    still_failing = {(item.case.spec, item.case.id) for item in items if item not in accepted}
    passing = {(item.case.spec, item.case.id) for item in accepted} - still_failing
    ended = (
        replace(case, status="passed", findings=()) if (case.spec, case.id) in passing else case
        for case in result.cases
    )
    result = replace(result, cases=tuple(ended))
    terminal.run_ended(result)
    return result.exit_code


def _decide_and_record(items: list[ReviewItem], paths: list[str], settings: RunSettings) -> list[ReviewItem]:
    """Nothing is written until the review ends, so that the user can go back. Ctrl-C ends it like `quit`."""
    from specrun.execute.suite.golden_review import record_accepted
    from specrun.reports.text import one_line

    decisions: list[bool] = []
    while len(decisions) < len(items):
        _show(items[len(decisions)], len(decisions) + 1, len(items))
        answer = _ask()
        if answer == "back":
            del decisions[-1:]
        else:
            count = len(items) - len(decisions) if answer in ("all", "quit") else 1
            decisions += [answer in ("yes", "all")] * count
    accepted = [item for item, is_accepted in zip(items, decisions, strict=True) if is_accepted]
    record_accepted(
        accepted, paths, follows_moves=not settings.case_filter.sets, allow_python=settings.allow_python
    )
    print("\n" * bool(accepted), end="")
    for item in accepted:
        for golden in item.output.goldens:
            print(one_line(f"{item.case.id}: golden `{golden.key}` {golden.change}"))
    return accepted


def _show(item: ReviewItem, number: int, total: int) -> None:
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import harmless, one_line, wants_colour

    output, renderer = item.output, FindingRenderer(wants_colour(sys.stdout))
    print(
        one_line(f"{number:,} of {total:,}: `{output.name}` of {item.case.id} is {output.status}").join(
            "\n\n"
        )
    )
    print("\n".join(map(renderer.finding, output.findings)))
    if output.status != "changed":
        print(harmless("\n".join(f"  {line}" for golden in output.goldens for line in golden.entry.preview)))
    print(f"{item.remark}\n" if item.remark else "")


def _ask() -> str:
    while True:
        print(_QUESTION, end="", flush=True)
        try:
            line = sys.stdin.readline() if sys.stdin else ""
        except KeyboardInterrupt:
            line = ""
        if not (line and sys.stdin.isatty()):
            print(line.strip())
        typed = line.strip().lower() or ("no" if line else "quit")
        if answer := next((answer for answer in _ANSWERS if typed in (answer, answer[0])), None):
            return answer
