"""Tell a check that is mistaken from one that wrong results keep from being worked out."""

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

# Zeros suit an index or a count, and the others a divisor.
_STAND_IN_BYTES = (0, 1)


def blamed(problem: Problem, check: Check, moment: Snapshot) -> Sequence[Finding]:
    """An error becomes a failure if other results would not have caused it, as with an index too large."""
    is_mistake = all(finding.kind == "spec" for finding in problem.findings)
    if not is_mistake or _can_be_worked_out(check, moment):
        return problem.findings
    if not any(_can_be_worked_out(check, _stand_in(moment, byte)) for byte in _STAND_IN_BYTES):
        return problem.findings
    return [_as_failure(finding, check) for finding in problem.findings]


def negative_counts(check: Expectation, moment: Snapshot) -> list[Finding]:
    """In `kept[:count[0]]`, a count of -1 is a wrong result, though as an index it means "all but one"."""
    findings = []
    for view in counts_of(check, moment):
        count = np.min(evaluate_numbers(view.formula, moment.scope_now(check.names)))
        if count < 0:
            title = f"`{view.text}` is {count}, but it tells where `{check.target.text}` ends"
            findings.append(Finding("mismatch", title, check.position, buffer=view.name))
    return findings


def counts_of(check: Expectation, moment: Snapshot) -> list[View]:
    """The results that stand as the end of a slice in the target."""
    formula = check.target.formula
    ends = (node.stop for node in walk(formula.root) if isinstance(node, Slice) and node.stop)
    views = (as_view(replace(formula, root=end)) for end in ends)
    return [view for view in views if view and view.name in moment.items_by_name]


def _stand_in(moment: Snapshot, byte: int) -> Snapshot:
    items = moment.items_by_name
    return Snapshot(lambda name: np.full(items[name].nbytes, byte, np.uint8), moment.contents, moment.target)


def _can_be_worked_out(check: Check, moment: Snapshot) -> bool:
    try:
        _work_out(check, moment)
    except Problem as problem:
        return problem.findings[0].kind == "mismatch"
    return True


def _work_out(check: Check, moment: Snapshot) -> None:
    scope = moment.scope_now(check.names)
    if isinstance(check, Assertion):
        evaluate(check.formula, scope)
        return
    target = moment.select(check.target.name, check.target, scope)
    if isinstance(check.wanted, ExpectedData | ExpectedFormula | SameAs):
        for column in expected_arrays(check, target, moment):
            for start in column.starts:
                column.chunk(start)


def _as_failure(finding: Finding, check: Check) -> Finding:
    title = f"the results make this check impossible: {finding.title}"
    mend = "Look at the values that the kernel wrote. If they are right, change the check."
    if isinstance(check, Assertion):
        return replace(finding, kind="assertion", title=title, mend=mend)
    return replace(finding, kind="mismatch", title=title, mend=mend, buffer=check.target.name)
