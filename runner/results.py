"""Findings and results: the plain values that every stage returns, and that every report is rendered from."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from specrun.target import Target
    from specrun.value_tables import ValueTable

FaultKind = Literal[
    "out_of_bounds", "misaligned", "trap", "timeout", "race", "uninitialized", "barrier", "ownership"
]
FailureKind = Literal[
    "mismatch",
    "unwritten",
    "modified",
    "assertion",
    "printed",
    "golden_missing",
    "golden_stale",
    "nondeterministic",
    "no_fault",
    "unexpected_pass",
    "crash",
    "sanitizer",
]
ErrorKind = Literal["spec", "compile", "unsupported", "limit"]
# Kinds that only warnings have. A warning may also have any of the kinds above.
WarningKind = Literal["weak_check", "division_by_zero"]
Kind = FaultKind | FailureKind | ErrorKind | WarningKind | Literal["slower"]
Status = Literal["passed", "failed", "error", "skipped", "xfailed"]

FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
ERROR_KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True, slots=True)
class Position:
    """A place in a text file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 0


@dataclass(frozen=True)
class Note:
    """A second place that a finding involves, such as the other side of a race."""

    text: str
    position: Position


@dataclass(frozen=True)
class WrongValue:
    """One element of a mismatch. Its numbers are text, with enough digits to differ."""

    index: tuple[int, ...]
    got: str
    want: str
    off_by: str
    label: str = ""


@dataclass(frozen=True)
class Picture:
    """A thumbnail of a mismatch: a small grid of cells in row-major order, with one row for 1D data.

    A cell shows its worst element, so a single wrong value stays visible in a buffer of any size.
    """

    shape: tuple[int, ...]
    rows: int
    columns: int
    want: tuple[float, ...]
    got: tuple[float, ...]
    wrong: tuple[int, ...]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong. `detail` has the evidence, and `mend` the suggested fix.

    `is_warning` marks a finding that fails its case only because of `--strict`.
    """

    kind: Kind
    title: str
    position: Position | None = None
    detail: str = ""
    mend: str = ""
    notes: tuple[Note, ...] = ()
    buffer: str | None = None
    count: int | None = None
    first_index: tuple[int, ...] | None = None
    values: tuple[WrongValue, ...] = ()
    picture: Picture | None = None
    launch: str | None = None
    thread: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    is_warning: bool = False

    @property
    def cause(self) -> Hashable:
        """A key that is equal for findings that differ only in their numbers, as the cases of a matrix do."""
        words = re.sub(r"-?\b\d[\d,.]*", "", self.title)
        return self.kind, words, self.position, tuple(note.position for note in self.notes)

    @property
    def message(self) -> str:
        notes = (f"{note.text} ({note.position.file}:{note.position.line})" for note in self.notes)
        return "\n".join(part for part in (self.title, self.detail, *notes, self.mend) if part)


class Problem(Exception):
    """An exception that ends the work on a spec or a case, and carries the findings that say why."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(finding.message for finding in self.findings)


def mistake(
    title: str, position: Position | None, mend: str = "", *, detail: str = "", kind: ErrorKind = "spec"
) -> Problem:
    """A problem with what the user wrote, ready to raise."""
    return Problem(Finding(kind, title, position, detail, mend))


class Problems:
    """Gathers the problems of independent steps, so that all of a spec's mistakes are reported at once."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._muted: Collection[str] = ()

    def add(self, problem: Problem) -> None:
        news = (finding for finding in problem.findings if finding.title not in self._muted)
        self.findings.extend(finding for finding in news if finding not in self.findings)

    def mute_repeats(self) -> None:
        """Drop later findings that repeat a title, such as one for each use of an undefined name."""
        self._muted = {finding.title for finding in self.findings}

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            self.add(problem)

    def stop_if_any(self) -> None:
        if self.findings:
            raise Problem(*self.findings)


def suggest(word: str, known: Iterable[str], plural: str) -> str:
    """The suggested fix for an unknown word: the nearest known word, or else a list of the choices."""
    by_lower_case = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1):
        return f"Did you mean `{by_lower_case[nearest[0]]}`?"
    if not by_lower_case:
        return f"There are no {plural} here."
    names = [f"`{name}`" for name in by_lower_case.values()]
    return f"The {plural} here are {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, such as `1 value` or `1,000 values`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


@dataclass(frozen=True)
class Timing:
    """The time in seconds of all the launches of a case. `spread` is the interquartile range."""

    median: float
    spread: float
    samples: int
    bytes: int

    @property
    def bandwidth(self) -> float:
        return self.bytes / self.median


@dataclass(frozen=True)
class Exploration:
    """What `explore` did with a case.

    After a failure, `params` are those of the smallest failing input, `matters` names the params and buffers
    with other values of which it passes, and `entry` is the YAML for `cases` that repeats it.
    """

    tries: int
    params: Mapping[str, object] | None = None
    matters: tuple[str, ...] = ()
    entry: str = ""


@dataclass(frozen=True)
class CaseResult:
    """How one case ended. `reason` explains a skip or an xfail; `notes` are remarks that fail nothing.

    `warnings` report what is unsafe but usually works. They fail the case only under `--strict`.
    """

    id: str
    spec: str
    status: Status
    findings: tuple[Finding, ...] = ()
    seconds: float = 0.0
    reason: str = ""
    notes: tuple[str, ...] = ()
    printed: str = ""
    timing: Timing | None = None
    warnings: tuple[Finding, ...] = ()
    tables: tuple[ValueTable, ...] = ()
    exploration: Exploration | None = None


def with_warnings_as_failures(result: CaseResult) -> CaseResult:
    """The result under `--strict`. A skip, an expected failure and an error keep their status."""
    if not result.warnings or result.status not in ("passed", "failed"):
        return result
    findings = (*result.findings, *(replace(warning, is_warning=True) for warning in result.warnings))
    return replace(result, status="failed", findings=findings, warnings=())


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The first finding of each cause."""
    by_cause: dict[Hashable, Finding] = {}
    for finding in findings:
        by_cause.setdefault(finding.cause, finding)
    return tuple(by_cause.values())


def status_of(findings: Iterable[Finding]) -> Status:
    kinds = {finding.kind for finding in findings}
    return "error" if kinds.intersection(ERROR_KINDS) else "failed" if kinds else "passed"


@dataclass(frozen=True)
class BranchCoverage:
    """One condition of a line, and whether any thread has found it true, and false."""

    line: int
    was_true: bool
    was_false: bool


@dataclass(frozen=True)
class FunctionCoverage:
    """A kernel or a device function, with its lines of code in one file."""

    name: str
    symbol: str
    lines: tuple[int, ...]
    has_run: bool


@dataclass(frozen=True)
class FileCoverage:
    """The coverage of one source file. `lines` says for each line of code whether any thread has run it."""

    file: str
    lines: Mapping[int, bool]
    branches: tuple[BranchCoverage, ...]
    functions: tuple[FunctionCoverage, ...]


@dataclass(frozen=True)
class RunCoverage:
    """The coverage of all cases together. `notes` say what could not be measured."""

    files: tuple[FileCoverage, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunResult:
    """The result of a whole run. If the device is unavailable, `device` is None and `message` says why."""

    device: Target | None
    cases: tuple[CaseResult, ...]
    seconds: float = 0.0
    message: str = ""
    interrupted: bool = False
    coverage: RunCoverage | None = None

    @property
    def summary(self) -> dict[Status, int]:
        counts = Counter(case.status for case in self.cases)
        return {status: counts[status] for status in STATUSES}

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The warnings of all cases. One that several cases share is listed once."""
        return distinct(warning for case in self.cases for warning in case.warnings)

    @property
    def exit_code(self) -> int:
        summary = self.summary
        if self.interrupted:
            return 130
        if summary["error"] or (self.device and not self.cases):
            return 2
        if summary["failed"]:
            return 1
        return 3 if not self.device or summary["skipped"] == len(self.cases) else 0
