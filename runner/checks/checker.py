"""Run the checks at each checkpoint of one run of a case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from specrun.checks.comparison.compare import Comparison, poisoned_values
from specrun.checks.comparison.reordering import widened
from specrun.checks.diagnostics.evaluation_errors import classify_error, negative_counts
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.assertion import check_assertion
from specrun.checks.kinds.expectation import compare, mismatches
from specrun.checks.kinds.unwritten import may_contain_poison, parts_read, unwritten
from specrun.checks.outputs.chunked_arrays import IndexSet
from specrun.checks.outputs.snapshot import BufferView, Snapshot
from specrun.checks.weakness.coarse_floats import many_one_step_off
from specrun.checks.weakness.finder import WeakCheckFinder
from specrun.plan.expected import Assertion, Check, Expectation, Golden
from specrun.plan.model import Checkpoint, Launch
from specrun.results import Finding, Problem

if TYPE_CHECKING:
    from specrun.checks.diagnostics.tables import TableWriter
    from specrun.checks.goldens.golden_checker import GoldenChecker, GoldenResult
    from specrun.checks.outputs.saving import Saver

# A checkpoint's label, and the index of a check within it.
CheckKey = tuple[str, int]


@dataclass
class CheckResult:
    """The outcome of one check in one run.

    `poisoned` has, by field name, the values that the check read and that equal the poison value. If they
    equal the other poison value in a second run too, no kernel wrote them, and `has_unwritten` is set.
    `is_recordable` means that the only findings are a missing or different golden, and a new one is staged.
    """

    findings: list[Finding] = field(default_factory=list)
    poisoned: dict[str, IndexSet] = field(default_factory=dict)
    has_unwritten: bool = False
    is_recordable: bool = False


@dataclass
class Checker:
    """Runs the checks of one run of a case, and keeps their results.

    The checker of a second run gets the `first` run's results, so it can tell which values were never
    written. With `searches_inputs`, it also looks for poison in inputs, where a kernel may have copied it.
    With the `input_norm` of the case, default tolerances leave room for floats added in another order.
    """

    FINDS_WEAK_CHECKS: ClassVar[bool] = True

    searches_inputs: bool
    golden_checker: GoldenChecker | None = None
    saver: Saver | None = None
    table_writer: TableWriter | None = None
    weak_check_finder: WeakCheckFinder | None = None
    first: Mapping[CheckKey, CheckResult] | None = None
    input_norm: float | None = None
    results: dict[CheckKey, CheckResult] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    launches: list[Launch] = field(default_factory=list)
    _warnings: list[Finding] = field(default_factory=list)

    @property
    def warnings(self) -> list[Finding]:
        """The warnings about the checks. They mean something only if every check has run and passed."""
        return [*self._warnings, *(self.weak_check_finder.warnings() if self.weak_check_finder else ())]

    def for_rerun(
        self, first: Mapping[CheckKey, CheckResult] | None = None, input_norm: float | None = None
    ) -> Self:
        """A checker of the same kind for another run, which writes no files and warns of nothing."""
        unused: dict[str, Any] = dict.fromkeys(("saver", "table_writer", "weak_check_finder"))
        fresh: dict[str, Any] = {"results": {}, "notes": {}, "launches": [], "_warnings": []}
        return replace(self, first=first, input_norm=input_norm, **unused, **fresh)

    def run_checks(self, checkpoint: Checkpoint, snapshot: Snapshot) -> bool:
        """Run a checkpoint's checks. Returns False if one failed, so that the run should stop."""
        label, passed = checkpoint.label, True
        for index, check in enumerate(checkpoint.checks):
            result = self.results[label, index] = self._run_check(check, (label, index), snapshot)
            if label and result.findings:
                result.findings = [_within_launch(finding, label) for finding in result.findings]
            passed &= not result.findings or result.is_recordable
        return passed

    def _run_check(self, check: Check, key: CheckKey, snapshot: Snapshot) -> CheckResult:
        result = self._find_poison(check, key, snapshot)
        try:
            if isinstance(check, Expectation):
                result.findings += self._check_expectation(check, key[0], snapshot, result)
            elif not result.has_unwritten:
                result.findings += self._check_assertion(check, snapshot)
                if self.weak_check_finder and not result.findings:
                    self.weak_check_finder.examine(check, snapshot)
        except Problem as problem:
            result.findings += () if result.has_unwritten else classify_error(problem, check, snapshot)
        return result

    def _find_poison(self, check: Check, key: CheckKey, snapshot: Snapshot) -> CheckResult:
        result = CheckResult()
        earlier = None if self.first is None else self.first.get(key, result).poisoned.copy()
        for part in parts_read(check, snapshot, only_outputs=not self.searches_inputs):
            if not may_contain_poison(part):
                continue
            if earlier is None:
                if marked := poisoned_values(part.values, second=False):
                    result.poisoned[part.name] = marked
            elif part.name in earlier and (marked := earlier[part.name] & poisoned_values(part.values, True)):
                result.poisoned[part.name], result.has_unwritten = marked, True
                result.findings.append(unwritten(part, marked, check.position, self.launches))
        return result

    def _check_expectation(
        self, check: Expectation, label: str, snapshot: Snapshot, result: CheckResult
    ) -> list[Finding]:
        target = snapshot.select(check.target.name, check.target, snapshot.scope_now(check.names))
        if check.is_open and not result.has_unwritten and (negative := negative_counts(check, snapshot)):
            return negative
        ignored = result.poisoned if result.has_unwritten else {}
        if self.input_norm is not None:
            check = widened(check, target.type, self.input_norm)
        is_golden = isinstance(check.expected, Golden)
        if ignored and (is_golden or check.any_order or not ignored.keys() <= {p.name for p in target.parts}):
            return []
        if not target.size and snapshot.items_by_name[check.target.name].nbytes:
            self.notes[f"`{target.name}` is empty, so no values were compared"] = None
        if is_golden:
            findings, comparisons, result.is_recordable = self._check_golden(check, label, target, snapshot)
        else:
            comparisons = self._compare(check, label, target, snapshot, ignored)
            findings = mismatches(check, comparisons, self.launches, "wrong")
        if self.table_writer:
            self.table_writer.add(check, label, comparisons)
        if self.saver:
            self.saver.expected(label, ((comparison.part, comparison.expected) for comparison in comparisons))
        if not findings and (tolerated := sum(comparison.wrong.count for comparison in comparisons)):
            self.notes[f"`allow_mismatch` tolerated {tolerated:,} of the values of `{target.name}`"] = None
        if self.weak_check_finder and not findings:
            self.weak_check_finder.examine(check, snapshot, comparisons)
            self._warnings += many_one_step_off(check, comparisons)
        return findings

    def _check_assertion(self, check: Assertion, snapshot: Snapshot) -> list[Finding]:
        return check_assertion(check, snapshot)

    def _check_golden(
        self, check: Expectation, label: str, target: BufferView, snapshot: Snapshot
    ) -> GoldenResult:
        assert self.golden_checker is not None
        return self.golden_checker.check(check, label, target, snapshot, self.launches)

    def _compare(
        self,
        check: Expectation,
        label: str,
        target: BufferView,
        snapshot: Snapshot,
        ignored: Mapping[str, IndexSet],
    ) -> list[Comparison]:
        return compare(check, target, expected_arrays(check, target, snapshot), snapshot, ignored)


def _within_launch(finding: Finding, label: str) -> Finding:
    return replace(finding, title=f"after {label}: {finding.title}", launch=label)
