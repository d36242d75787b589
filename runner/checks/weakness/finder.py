"""Combine what each check of a case proves, and word the warnings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from specrun.checks.comparison.compare import Comparison
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.expectation import rules_for
from specrun.checks.outputs.snapshot import BufferView, Snapshot
from specrun.checks.weakness import trivial_kernels as trivial
from specrun.checks.weakness.known_values import probe_known_values
from specrun.checks.weakness.result_formulas import Bytes, arbitrary_bytes, probe_result_formula
from specrun.checks.weakness.trivial_kernels import ProbeResult
from specrun.data.contents import Contents
from specrun.plan.expected import (
    Assertion,
    Check,
    Expectation,
    ExpectedFormula,
    Golden,
    PythonReference,
    SameAs,
)
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of
from specrun.results import Finding, Position, Problem
from specrun.values import bytes_of

# A check in a loop that is still weak after this many iterations gets the benefit of the doubt.
_MAX_PROBES = 16
_IF_MEANT = "If it is meant that way, add `allow: [weak_check]`."
_FIXES = {
    trivial.NOTHING: "Check a buffer that the kernel writes, with data that makes it change.",
    trivial.ZEROS: "Say what the values must be, with data whose results are not all zero.",
    trivial.NANS: "Use data whose results are numbers, and write conditions that NaN does not meet.",
}
_FIX_FOR_VIEW = "Check the ends of the view."
_FIX_FOR_LOOSE = "Compare with values that the kernel cannot affect, as tightly as rounding allows."
_FIX_FOR_COPY = "Say what the values must be, with data whose results differ from the input."


class WeakCheckFinder:
    """Finds out whether a trivial kernel would pass one check of a case, or all of them together.

    A warning about one check has a `buffer`, and one about the whole case has none.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        is_proven = plan.verdict.printed and plan.verdict.printed.lines
        # The trivial kernels that have passed every check so far, or None while no check has said anything.
        self._passing: frozenset[str] | None = frozenset() if is_proven else None
        self._by_check: dict[Position, Finding | None] = {}
        self._probes: Counter[Position] = Counter()

    def examine(self, check: Check, snapshot: Snapshot, comparisons: Sequence[Comparison] = ()) -> None:
        """Take in a check that has passed. Without `comparisons`, its expected values are computed here."""
        position = check.position
        is_sound = isinstance(check, Assertion) or self._by_check.get(position, True) is None
        if is_sound and self._passing == frozenset():
            return
        self._probes[position] += 1
        found = (
            _probe(check, snapshot, comparisons) if self._probes[position] <= _MAX_PROBES else ProbeResult()
        )
        if found.weakness and not isinstance(check, Assertion):
            title = f"the check of `{check.target.text}` {found.weakness}"
            fix = _FIX_FOR_VIEW if found.passing is None else _FIX_FOR_LOOSE
            self._by_check.setdefault(
                position,
                Finding("weak_check", title, position, mend=f"{fix}\n{_IF_MEANT}", buffer=check.target.name),
            )
            return
        self._by_check[position] = None
        if found.passing is not None:
            self._passing = found.passing if self._passing is None else self._passing & found.passing

    def warnings(self) -> list[Finding]:
        if of_checks := [warning for warning in self._by_check.values() if warning]:
            return of_checks
        printed = self._plan.verdict.printed
        position = next(iter(self._by_check), printed.position if printed else None)
        if self._passing == frozenset() or position is None:
            return []
        kernel = min(self._passing or [trivial.NOTHING])
        fix = _FIXES.get(kernel, _FIX_FOR_COPY)
        title = f"this case would also pass if the kernel {kernel}"
        if not self._plan.launches:
            title, fix = "this case launches no kernel", "Check the `if` and `for` of its launches."
        return [Finding("weak_check", title, position, mend=f"{fix}\n{_IF_MEANT}")]


def _probe(check: Check, snapshot: Snapshot, comparisons: Sequence[Comparison]) -> ProbeResult:
    if isinstance(check, Assertion):
        return probe_result_formula(check, snapshot)
    source = check.expected
    if not comparisons and (check.is_open or isinstance(source, Golden | PythonReference)):
        return ProbeResult()
    parts = [each.part for each in comparisons] or _target(check, snapshot).parts
    is_empty = not any(part.values.size for part in parts)
    if check.is_open:
        return ProbeResult(frozenset([trivial.NOTHING, trivial.ZEROS] if is_empty else []))
    if is_empty:
        has_values = snapshot.items_by_name[check.target.name].nbytes
        return ProbeResult(None, "compares no values, since the view is empty" if has_values else "")
    if isinstance(source, SameAs) or (
        isinstance(source, ExpectedFormula) and "final" in source.formula.calls
    ):
        return probe_result_formula(check, snapshot)
    if comparisons:
        return probe_known_values(check, [(each.expected, each.rule) for each in comparisons], snapshot)
    target = _target(check, snapshot)
    expected = expected_arrays(check, target, snapshot)
    fields = list(zip(expected, rules_for(check, target, expected, snapshot), strict=True))
    return probe_known_values(check, fields, snapshot)


def _target(check: Expectation, snapshot: Snapshot) -> BufferView:
    return snapshot.select(check.target.name, check.target, snapshot.scope_now(check.names))


def weak_checks_without_launch(plan: Plan, contents: Contents) -> list[Finding]:
    """The warnings that need no results. Every buffer that a kernel may write is given arbitrary contents."""
    if plan.verdict.fault:
        return []
    finder = WeakCheckFinder(plan)

    def read(name: str) -> Bytes:
        is_known = name in snapshot.inputs or (not plan.launches and plan.dataset.items[name].initial)
        return (
            bytes_of(contents.initial(name).array) if is_known else arbitrary_bytes(plan.dataset.items[name])
        )

    snapshot = Snapshot(read, contents)
    try:
        for checkpoint in checkpoints_of(plan):
            for check in checkpoint.checks:
                finder.examine(check, snapshot)
    except Problem:
        return []
    return finder.warnings()
