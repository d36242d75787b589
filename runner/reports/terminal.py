"""Report a run in a terminal or a log while it is running."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import nullcontext, suppress
from typing import TextIO

from specrun.reports.findings import FindingRenderer
from specrun.reports.progress import ProgressBar
from specrun.reports.rerun import entry_lines, rerun_command
from specrun.reports.text import Style, harmless, is_terminal, one_line, paint, wants_colour
from specrun.results import FAULT_KINDS, CaseResult, RunResult, Status, counted
from specrun.target import Target

STYLES: dict[Status, Style] = {
    "passed": "green",
    "failed": "red",
    "error": "red",
    "skipped": "yellow",
    "xfailed": "yellow",
}
# A run with more cases than this does not list those that simply passed.
_MAX_CASES_LISTED = 40
# After this many failures in one spec, each further failure gets only one line.
_MAX_FAILURES_IN_FULL = 10


class Terminal:
    """Prints each case as it ends, and a summary when the run ends.

    `options` are added to each rerun command. `checking` selects the wording for `specrun check`.
    """

    def __init__(
        self,
        stream: TextIO,
        options: Sequence[str] = (),
        *,
        verbose: bool = False,
        progress: bool = True,
        checking: bool = False,
    ) -> None:
        self._stream, self._options = stream, options
        self._verbose, self._progress, self._checking = verbose, progress, checking
        self._color = wants_colour(stream)
        self._renderer = FindingRenderer(self._color)
        self._bar: ProgressBar | None = None
        self._total = 0
        self._after_gap = True
        self._times_seen: Counter[Hashable] = Counter()
        self._omitted: Counter[str] = Counter()
        self._first_ids: dict[Hashable, str] = {}
        self._warning_titles: dict[Hashable, str] = {}

    def run_began(self, target: Target, cases: int) -> None:
        self._total = cases
        if not cases:
            return
        if self._checking:
            self._write(f"Checking {counted(cases, 'case')}, with no launch")
        else:
            self._write(f"Running {counted(cases, 'case')} on {target.kind}: {one_line(target.name)}")
        if self._progress and is_terminal(self._stream):
            self._bar = ProgressBar(self._stream, cases)

    def case_ended(self, result: CaseResult) -> None:
        bad = result.status in ("failed", "error")
        if bad:
            self._show_findings(result)
        else:
            self._show_status(result)
        self._show_warnings(result)
        if self._bar:
            self._bar.advance(bad)

    def run_ended(self, run: RunResult) -> None:
        if self._bar:
            self._bar.close()
            self._bar = None
        if run.coverage:
            from specrun.reports.coverage import coverage_text

            self._write_paragraph(coverage_text(run.coverage, self._verbose, self._color))
        lines = [f"{counted(count, 'more case')} {what}" for what, count in self._omitted.items()]
        if run.message:
            lines.append(f"{self._paint('error', 'red')}: {harmless(run.message)}")
        if run.cases and run.summary["skipped"] == len(run.cases):
            lines.append("Every case was skipped, so nothing was tested.")
        if run.interrupted or 0 < len(run.cases) < self._total:
            left = f": {counted(self._total - len(run.cases), 'case')} did not finish" if self._total else ""
            lines.append(self._paint(f"{'Interrupted' if run.interrupted else 'Stopped'}{left}.", "yellow"))
        if run.cases:
            lines.append(self._summary(run))
        self._write("\n".join(lines) if self._after_gap else "\n".join(["", *lines]))

    def _show_status(self, result: CaseResult) -> None:
        if not self._verbose and self._total > _MAX_CASES_LISTED and not result.notes:
            if not result.reason:
                return
            if self._count((result.status, result.reason)) > 1:
                self._omitted[f"{result.status}: {one_line(result.reason)}"] += 1
                return
        status = self._paint(self._word(result.status).ljust(7), STYLES[result.status])
        reason = f": {one_line(result.reason)}" if result.reason else ""
        if result.exploration and result.status == "passed":
            reason = f": {counted(result.exploration.tries, 'try', 'tries')}"
        self._write("\n".join([f"{status} {one_line(result.id)}{reason}", *_notes(result)]))

    def _show_findings(self, result: CaseResult) -> None:
        title = one_line(result.findings[0].title)
        if result.status == "error" and self._count(result.findings) > 1 and not self._verbose:
            self._omitted[f"with the same error: {title}"] += 1
        elif (first := self._first_with_the_same_faults(result)) != result.id and not self._verbose:
            heading = f"{self._paint('FAILED', 'red')} {one_line(result.id)}"
            self._write(f"{heading}: {title} (as in {one_line(first)} above)")
        elif self._count(result.spec) > _MAX_FAILURES_IN_FULL and not (self._verbose or entry_lines(result)):
            self._write(f"{self._paint(result.status.upper(), 'red')} {one_line(result.id)}: {title}")
        else:
            lines = [self._renderer.case(result), *_notes(result), *entry_lines(result)]
            if result.status == "failed":
                lines.append(self._paint(f"  rerun: {rerun_command(result, self._options)}", "dim"))
            self._write_paragraph(lines)

    def _first_with_the_same_faults(self, result: CaseResult) -> str:
        """The id of the first case that failed by the same faults and warnings, and by nothing else."""
        if result.exploration and result.exploration.entry:
            return self._first_ids.setdefault((result.findings[0].cause, result.exploration.entry), result.id)
        if not all(finding.kind in FAULT_KINDS or finding.is_warning for finding in result.findings):
            return result.id
        return self._first_ids.setdefault(tuple(finding.cause for finding in result.findings), result.id)

    def _show_warnings(self, result: CaseResult) -> None:
        for warning in result.warnings:
            if self._count(warning.cause) == 1 or self._verbose:
                self._write_paragraph([self._renderer.warning(warning, result.id)])
            else:
                title = self._warning_titles[warning.cause]
                self._omitted[f"with the same warning: {title}"] += 1
            self._warning_titles.setdefault(warning.cause, one_line(warning.title))

    def _write_paragraph(self, lines: list[str]) -> None:
        self._write("\n".join([*lines, ""] if self._after_gap else ["", *lines, ""]))

    def _summary(self, run: RunResult) -> str:
        counts = [
            self._paint(
                counted(count, "error") if status == "error" else f"{count:,} {self._word(status)}",
                STYLES[status],
            )
            for status, count in run.summary.items()
            if count
        ]
        if warnings := run.warnings:
            counts.append(self._paint(counted(len(warnings), "warning"), "yellow"))
        where = f" on {run.device.kind}" if run.device and not self._checking else ""
        return f"{', '.join(counts)}{where} in {run.seconds:.2f} s"

    def _word(self, status: Status) -> str:
        return "valid" if self._checking and status == "passed" else status

    def _count(self, what: Hashable) -> int:
        self._times_seen[what] += 1
        return self._times_seen[what]

    def _paint(self, text: str, style: Style) -> str:
        return paint(text, style, self._color)

    def _write(self, text: str) -> None:
        self._after_gap = text.endswith("\n")
        # A reader such as `head` may close the pipe early, but the run must still finish.
        with self._bar.hidden() if self._bar else nullcontext(), suppress(BrokenPipeError):
            print(text, file=self._stream, flush=True)


def _notes(result: CaseResult) -> list[str]:
    return [f"  {line}" for note in result.notes for line in harmless(note).split("\n")]
