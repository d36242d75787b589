"""The checks of a try.

They leave out what rounding explains, and compare a golden with the try's first run.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import ClassVar

from specrun.checks.checker import Checker, CheckKey, CheckResult
from specrun.checks.comparison.compare import Comparison
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.expectation import compare, mismatches
from specrun.checks.outputs.chunked_arrays import ChunkedArray, HostArray, IndexSet
from specrun.checks.outputs.snapshot import BufferView, Snapshot
from specrun.data.recipes import ArrayRecipe
from specrun.explore.rounding.assertions import could_be_true
from specrun.explore.rounding.mismatches import size_may_differ, without_explained
from specrun.explore.rounding.perturbations import FastMath, Perturbation, perturbations
from specrun.explore.rounding.references import (
    Reference,
    Values,
    float_inputs,
    perturbed_recipes,
    precision_for,
    reference_for,
)
from specrun.plan.expected import Assertion, Check, Expectation, Golden, SameAs
from specrun.results import Finding, Position, Problem
from specrun.values import decode

# The label of a checkpoint, and the position of an expectation.
_Place = tuple[str, Position]

_RERUNS = 12
_VARIES = "If only the order or the last digits vary, use `order: any` or a tolerance."


@dataclass
class TryMemory:
    """What the runs of one try share.

    Where the expected values are results of a kernel, only running it again shows how far they move.
    `reruns_needed` has the inputs for that, and `rerun_results` the values of each field afterwards.
    """

    allow: frozenset[str]
    math: FastMath
    first_results: dict[_Place, list[ChunkedArray]] = field(default_factory=dict)
    reruns_needed: dict[Perturbation, dict[str, ArrayRecipe]] = field(default_factory=dict)
    rerun_results: dict[tuple[_Place, Perturbation], list[Values]] = field(default_factory=dict)


@dataclass
class TryChecker(Checker):
    """Runs the checks of one run of a try."""

    FINDS_WEAK_CHECKS: ClassVar[bool] = False

    memory: TryMemory = field(kw_only=True)

    def _check_assertion(self, check: Assertion, snapshot: Snapshot) -> list[Finding]:
        findings = super()._check_assertion(check, snapshot)
        return [] if findings and could_be_true(check, snapshot, self.memory.math) else findings

    def _compare(
        self,
        check: Expectation,
        label: str,
        target: BufferView,
        snapshot: Snapshot,
        ignored: Mapping[str, IndexSet],
    ) -> list[Comparison]:
        try:
            expected = expected_arrays(check, target, snapshot)
            comparisons = compare(check, target, expected, snapshot, ignored, must_change=False)
        except Problem as problem:
            is_size = problem.findings[0].kind == "mismatch"
            reference = reference_for(check, target, snapshot, self.memory.math) if is_size else None
            if reference and size_may_differ(reference):
                return []
            raise
        comparisons = list(self._unexplained(check, label, target, snapshot, comparisons))
        if any(each.wrong for each in comparisons):
            # If `apply` refuses the check for these inputs, because they change too little, so does a try.
            compare(check, target, expected, snapshot, ignored)
        return comparisons

    def _check_golden(
        self, check: Expectation, label: str, target: BufferView, snapshot: Snapshot
    ) -> tuple[list[Finding], list[Comparison], bool]:
        """The first run's results count as recordable, which makes the case run again."""
        if "nondeterministic" in self.memory.allow | snapshot.items_by_name[check.target.name].allow:
            return [], [], False
        if not (first := self.memory.first_results.get((label, check.position))):
            copies = (HostArray(part.values.scalar, part.values.whole().copy()) for part in target.parts)
            self.memory.first_results[label, check.position] = list(copies)
            return [], [], True
        title = f"`{target.name}` has another size in a second run"
        findings = [Finding("mismatch", title, check.position, buffer=check.target.name)]
        if first[0].shape == target.parts[0].values.shape:
            comparisons = compare(check, target, first, snapshot, {}, must_change=False)
            comparisons = list(self._unexplained(check, label, target, snapshot, comparisons))
            findings = mismatches(check, comparisons, (), "different in a second run")
        return [replace(each, kind="nondeterministic", mend=_VARIES) for each in findings], [], False

    def _unexplained(
        self,
        check: Expectation,
        label: str,
        target: BufferView,
        snapshot: Snapshot,
        comparisons: list[Comparison],
    ) -> Iterator[Comparison]:
        for number, comparison in enumerate(comparisons):
            reference = None
            if comparison.wrong and not isinstance(check.expected, Golden | SameAs):
                reference = reference_for(check, target, snapshot, self.memory.math)
            elif comparison.wrong and comparison.rule.scalar.is_float and not check.any_order:
                reference = self._rerun_reference(
                    (label, check.position), target, snapshot, comparison, number
                )
            yield without_explained(comparison, reference, snapshot) if reference else comparison

    def _rerun_reference(
        self, place: _Place, target: BufferView, snapshot: Snapshot, comparison: Comparison, number: int
    ) -> Reference:
        memory, inputs = self.memory, list(float_inputs(snapshot))
        precision = precision_for(target, snapshot, memory.math)
        for each in islice(perturbations(precision, inputs), _RERUNS if inputs else 0):
            if each not in memory.reruns_needed:
                memory.reruns_needed[each] = perturbed_recipes(snapshot, each)

        def under(perturbation: Perturbation | None) -> Values:
            if perturbation is None:
                return decode(comparison.rule.scalar, comparison.expected.whole())
            if (place, perturbation) not in memory.rerun_results:
                raise Problem
            return memory.rerun_results[place, perturbation][number]

        return Reference(precision, inputs, under)


@dataclass
class ResultRecorder(Checker):
    """Keeps the results that serve as expected values, in a run with perturbed inputs. It checks nothing."""

    memory: TryMemory = field(kw_only=True)
    perturbation: Perturbation = field(kw_only=True)

    def _run_check(self, check: Check, key: CheckKey, snapshot: Snapshot) -> CheckResult:
        if isinstance(check, Expectation) and isinstance(check.expected, Golden | SameAs):
            view = check.expected.other if isinstance(check.expected, SameAs) else check.target
            parts = snapshot.select(view.name, view, snapshot.scope_now(check.names)).parts
            values = [decode(part.values.scalar, part.values.whole()) for part in parts]
            self.memory.rerun_results[(key[0], check.position), self.perturbation] = values
        return CheckResult()
