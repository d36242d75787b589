"""Judge the checks of one run of a case, at each moment that it has any."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from specrun.checks.comparison.compare import poisoned_values
from specrun.checks.diagnostics.evaluation_errors import blamed, negative_counts
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.assertion import check_assertion
from specrun.checks.kinds.expectation import compare, mismatches
from specrun.checks.kinds.unwritten import may_hold_poison, parts_read, unwritten
from specrun.checks.outputs.chunked_arrays import IndexSet
from specrun.checks.outputs.snapshot import Snapshot
from specrun.plan.expected import Assertion, Check, Expectation, Golden
from specrun.plan.model import Checkpoint, Launch
from specrun.results import Finding, Problem

if TYPE_CHECKING:
    from specrun.checks.goldens.golden_checker import GoldenChecker
    from specrun.checks.outputs.saving import Saver

# A checkpoint's label, and the place of a check in it.
CheckKey = tuple[str, int]


@dataclass
class CheckResult:
    """One check's outcome. `suspects` are values that it read and that equal the poison, by part.

    It `is_recordable` if its findings say only that a golden is missing or differs, and a new one is staged.
    """

    findings: list[Finding] = field(default_factory=list)
    suspects: dict[str, IndexSet] = field(default_factory=dict)
    has_unwritten: bool = False
    is_recordable: bool = False


@dataclass
class Checker:
    """A second run is given the `first` one's rulings, and so can tell what was never written.

    With `follows_copies`, poison is looked for in inputs too, where a kernel may have copied it.
    """

    follows_copies: bool
    keeper: GoldenChecker | None = None
    saver: Saver | None = None
    first: Mapping[CheckKey, CheckResult] | None = None
    rulings: dict[CheckKey, CheckResult] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    launches: list[Launch] = field(default_factory=list)

    def judge(self, checkpoint: Checkpoint, moment: Snapshot) -> bool:
        """Whether it is worth going on."""
        label, holds = checkpoint.label, True
        for place, check in enumerate(checkpoint.checks):
            ruling = self.rulings[label, place] = self._rule(check, (label, place), moment)
            if label and ruling.findings:
                ruling.findings = [_within_launch(finding, label) for finding in ruling.findings]
            holds &= not ruling.findings or ruling.is_recordable
        return holds

    def _rule(self, check: Check, key: CheckKey, moment: Snapshot) -> CheckResult:
        ruling = self._look_for_poison(check, key, moment)
        try:
            if isinstance(check, Expectation):
                ruling.findings += self._expectation(check, key[0], moment, ruling)
            elif not ruling.has_unwritten:
                ruling.findings += check_assertion(check, moment)
        except Problem as problem:
            ruling.findings += () if ruling.has_unwritten else blamed(problem, check, moment)
        return ruling

    def _look_for_poison(self, check: Check, key: CheckKey, moment: Snapshot) -> CheckResult:
        ruling = CheckResult()
        earlier = None if self.first is None else self.first.get(key, ruling).suspects.copy()
        position = check.formula.position if isinstance(check, Assertion) else check.position
        for part in parts_read(check, moment, only_outputs=not self.follows_copies):
            if not may_hold_poison(part):
                continue
            if earlier is None:
                if marks := poisoned_values(part.column, second=False):
                    ruling.suspects[part.name] = marks
            elif part.name in earlier and (marks := earlier[part.name] & poisoned_values(part.column, True)):
                ruling.suspects[part.name], ruling.has_unwritten = marks, True
                ruling.findings.append(unwritten(part, marks, position, self.launches))
        return ruling

    def _expectation(
        self, check: Expectation, label: str, moment: Snapshot, ruling: CheckResult
    ) -> list[Finding]:
        target = moment.select(check.target.name, check.target, moment.scope_now(check.names))
        if check.is_open and not ruling.has_unwritten and (negative := negative_counts(check, moment)):
            return negative
        ignored = ruling.suspects if ruling.has_unwritten else {}
        is_golden = isinstance(check.wanted, Golden)
        if ignored and (is_golden or check.any_order or not ignored.keys() <= {p.name for p in target.parts}):
            return []
        if not target.size and moment.items_by_name[check.target.name].nbytes:
            self.notes[f"`{target.name}` is empty, so nothing of it was compared"] = None
        if is_golden:
            assert self.keeper is not None
            findings, comparisons, ruling.is_recordable = self.keeper.judge(
                check, label, target, moment, self.launches
            )
        else:
            comparisons = compare(check, target, expected_arrays(check, target, moment), moment, ignored)
            findings = mismatches(check, comparisons, self.launches, "wrong")
        if self.saver:
            self.saver.expected(label, ((comparison.part, comparison.want) for comparison in comparisons))
        if not findings and (tolerated := sum(comparison.wrong.count for comparison in comparisons)):
            self.notes[f"`allow_mismatch` tolerated {tolerated:,} of the values of `{target.name}`"] = None
        return findings


def _within_launch(finding: Finding, label: str) -> Finding:
    return replace(finding, title=f"after {label}: {finding.title}", launch=label)
