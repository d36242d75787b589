"""When a check cannot be evaluated, decide whether the spec or the kernel's results are at fault."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.outputs.snapshot import Snapshot
from specrun.formula.evaluation.evaluate import evaluate, evaluate_numbers
from specrun.formula.evaluation.views import View, as_view
from specrun.formula.parsing.nodes import Slice, walk
from specrun.plan.expected import Assertion, Check, Expectation, ExpectedData, ExpectedFormula, SameAs
from specrun.results import Finding, Problem

# Results filled with zeros are valid indices and counts. Those filled with ones are valid divisors.
_FILL_BYTES = (0, 1)


def classify_error(problem: Problem, check: Check, snapshot: Snapshot) -> Sequence[Finding]:
    """Turn a spec error into a failure if other results would have avoided it, as with too large an index."""
    is_spec_error = all(finding.kind == "spec" for finding in problem.findings)
    if not is_spec_error or _can_be_evaluated(check, snapshot):
        return problem.findings
    if not evaluates_with_other_results(check, snapshot):
        return problem.findings
    return [_as_failure(finding, check) for finding in problem.findings]


def evaluates_with_other_results(check: Check, snapshot: Snapshot) -> bool:
    return any(_can_be_evaluated(check, _filled_with(snapshot, byte)) for byte in _FILL_BYTES)


def negative_counts(check: Expectation, snapshot: Snapshot) -> list[Finding]:
    """Report negative slice ends. In `kept[:count[0]]`, a count of -1 is wrong, and is not "all but one"."""
    findings = []
    for view in slice_end_results(check, snapshot):
        count = np.min(evaluate_numbers(view.formula, snapshot.scope_now(check.names)))
        if count < 0:
            title = f"`{view.text}` is {count}, but the end of `{check.target.text}` cannot be negative"
            findings.append(Finding("mismatch", title, check.position, buffer=view.name))
    return findings


def slice_end_results(check: Expectation, snapshot: Snapshot) -> list[View]:
    """The results that the check's target uses as the end of a slice."""
    formula = check.target.formula
    ends = (node.stop for node in walk(formula.root) if isinstance(node, Slice) and node.stop)
    views = (as_view(replace(formula, root=end)) for end in ends)
    return [view for view in views if view and view.name in snapshot.items_by_name]


def _filled_with(snapshot: Snapshot, byte: int) -> Snapshot:
    items = snapshot.items_by_name
    return Snapshot(lambda name: np.full(items[name].nbytes, byte, np.uint8), snapshot.contents)


def _can_be_evaluated(check: Check, snapshot: Snapshot) -> bool:
    try:
        _evaluate(check, snapshot)
    except Problem as problem:
        return problem.findings[0].kind == "mismatch"
    return True


def _evaluate(check: Check, snapshot: Snapshot) -> None:
    scope = snapshot.scope_now(check.names)
    if isinstance(check, Assertion):
        evaluate(check.formula, scope)
        return
    target = snapshot.select(check.target.name, check.target, scope)
    if isinstance(check.expected, ExpectedData | ExpectedFormula | SameAs):
        for array in expected_arrays(check, target, snapshot):
            for start in array.starts:
                array.chunk(start)


def _as_failure(finding: Finding, check: Check) -> Finding:
    title = f"the results make this check impossible: {finding.title}"
    fix = "Look at the values that the kernel wrote. If they are right, change the check."
    if isinstance(check, Assertion):
        return replace(finding, kind="assertion", title=title, mend=fix)
    return replace(finding, kind="mismatch", title=title, mend=fix, buffer=check.target.name)
