"""Writes a command's JSON, JUnit, HTML, Excel and LCOV reports."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from specrun.execute.settings import BadOption, RunSettings
from specrun.execute.suite.discovery import SPEC_SUFFIXES
from specrun.execute.suite.run import SuiteRunner
from specrun.reports.text import one_line
from specrun.results import RunCoverage, RunResult

_STANDARD_OUTPUT = Path("-")


@dataclass(frozen=True)
class ReportFiles:
    """The report files that the user asked for. A path that is clearly a mistake raises `BadOption`."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    xlsx: Path | None = None
    coverage: Path | None = None

    def __post_init__(self) -> None:
        for name, path in self._files().items():
            if path.suffix.lower() in SPEC_SUFFIXES:
                raise BadOption(
                    f"--{name} would write over `{path}`, a spec. Put the report's name after it."
                )
            if path.is_dir():
                raise BadOption(f"--{name} needs the name of a file, and `{path}` is a folder.")
        if self.xlsx and self.xlsx.exists() and not _is_xlsx_report(self.xlsx):
            raise BadOption(
                f"--xlsx would write over `{self.xlsx}`, which is not a report. Choose another name."
            )
        if self.coverage and self.coverage.is_file() and not _is_lcov_report(self.coverage):
            raise BadOption(
                f"--coverage would write over `{self.coverage}`, which is not a report. Choose another name."
            )
        if len(set(self._files().values())) < len(self._files()):
            raise BadOption("Two reports would go to the same place. Give each its own file.")

    @property
    def stream(self) -> TextIO:
        """The stream for human-readable output: standard error if a report goes to standard output."""
        return sys.stderr if _STANDARD_OUTPUT in self._files().values() else sys.stdout

    @property
    def runner_type(self) -> type[SuiteRunner]:
        """The kind of runner that measures what these reports need."""
        if not self.coverage:
            return SuiteRunner
        from specrun.coverage.run import CoverageRunner

        return CoverageRunner

    @contextmanager
    def collecting_values(self, settings: RunSettings) -> Iterator[RunSettings]:
        """The settings for a run whose reports need the compared values. Write them before this ends."""
        if not (self.html or self.xlsx):
            yield settings
            return
        from tempfile import TemporaryDirectory

        from specrun.value_tables import TableRequest

        with TemporaryDirectory(prefix="specrun-") as folder:
            yield replace(settings, tables=TableRequest(Path(folder), rows=bool(self.xlsx)))

    def write(self, run: RunResult, options: Sequence[str] = ()) -> int:
        """Write the reports, and return the command's exit code."""
        return run.exit_code if self.write_each(lambda name: _report(name, run, options)) else 2

    def write_each(self, report: Callable[[str], str | bytes]) -> bool:
        """Write `report(option name)` to each file, and return whether all of them could be written."""
        written = True
        for name, path in self._files().items():
            try:
                _write(path, report(name))
            except OSError as error:
                print(f"error: cannot write {one_line(str(path))}: {error.strerror}", file=sys.stderr)
                written = False
        return written

    def _files(self) -> dict[str, Path]:
        return {name: path for name, path in vars(self).items() if path}


def _report(name: str, run: RunResult, options: Sequence[str]) -> str | bytes:
    if name == "xlsx":
        from specrun.reports.xlsx import xlsx_report

        return xlsx_report(run)
    if name == "coverage":
        from specrun.reports.coverage import lcov_report

        return lcov_report(run.coverage or RunCoverage())
    if name == "junit":
        from specrun.reports.junit import junit_report

        return junit_report(run, options)
    if name == "html":
        from specrun.reports.html.page import html_report

        return html_report(run, options)
    from specrun.reports.json_report import json_report

    return json_report(run)


def _is_xlsx_report(path: Path) -> bool:
    from specrun.reports.xlsx import is_report

    return is_report(path)


def _is_lcov_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(3) in (b"", b"TN:", b"SF:")
    return False


def _write(path: Path, report: str | bytes) -> None:
    content = report.encode() if isinstance(report, str) else report
    if path == _STANDARD_OUTPUT:
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
