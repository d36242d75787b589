"""`specrun golden diff`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import options

_WORDS = {"failed": "changed", "passed": "same"}


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A folder with goldens, or a git revision.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Another one. `.` is the goldens here.")],
    html: options.Html = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Show the values that differ.")] = False,
) -> None:
    """Show how two sets of goldens differ. The exit code is 1 if they do."""
    from tempfile import TemporaryDirectory

    from specrun.cli.golden_errors import reporting_golden_errors
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.suite.golden_diff import compare_goldens, golden_root
    from specrun.reports.html.page import html_report
    from specrun.reports.text import harmless, one_line
    from specrun.results import RunResult, counted, mistake

    with options.reading_options():
        outputs = ReportFiles(html=html)
    with reporting_golden_errors(), TemporaryDirectory(prefix="specrun-") as scratch:
        roots = golden_root(old, Path(scratch, "old")), golden_root(new, Path(scratch, "new"))
        cases = compare_goldens(*roots, Path(scratch) if html else None)
        if not cases:
            raise mistake(
                f"there are no goldens in `{old}` or `{new}`", None, "Name the folder of the specs."
            )
        for case in cases:
            for text in (*case.notes, *(finding.title for finding in case.findings)):
                print(one_line(f"{case.id}: {text}"), file=outputs.stream)
            for finding in case.findings if verbose else ():
                print(harmless(finding.detail), end="\n\n", file=outputs.stream)
        differing = sum(bool(case.findings) for case in cases)
        print(f"{differing:,} of {counted(len(cases), 'case')} changed.", file=outputs.stream)
        run = RunResult(
            None, tuple(cases), message=f"The goldens of {new} (got), compared with {old} (expected)."
        )
        is_written = outputs.write_each(lambda _: html_report(run, None, _WORDS))
    raise typer.Exit(int(bool(differing)) if is_written else 2)
