"""Find the spec errors that show only once a case's data is made. It launches nothing (`specrun check`)."""

from __future__ import annotations

import numpy as np

from specrun.checks.expected.atols import given_atols
from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.expectation import check_that_it_can_fail
from specrun.checks.outputs.snapshot import Snapshot
from specrun.checks.weakness.finder import weak_checks_without_launch
from specrun.data.contents import Contents
from specrun.formula.evaluation.evaluate import evaluate, evaluate_condition
from specrun.formula.evaluation.views import views_read
from specrun.plan.expected import Assertion, Expectation, ExpectedData, ExpectedFormula, SameAs
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of
from specrun.results import Finding, Problem, Problems


def preflight(plan: Plan) -> list[Finding]:
    """Raise `Problem` for errors, and return the warnings."""
    contents, items, problems = Contents(plan.dataset), plan.dataset.items, Problems()
    for name in (name for name, item in items.items() if item.initial):
        with problems.gather():
            contents.initial(name)
    problems.stop_if_any()
    # The results are replaced by zeros. Only their shapes and types are used.
    snapshot = Snapshot(lambda name: np.zeros(items[name].nbytes, np.uint8), contents)
    for check in (check for checkpoint in checkpoints_of(plan) for check in checkpoint.checks):
        with problems.gather():
            if isinstance(check, Assertion):
                _assertion(check, snapshot)
            elif not check.is_open:
                _expectation(check, snapshot)
    problems.stop_if_any()
    return weak_checks_without_launch(plan, contents)


def _assertion(check: Assertion, snapshot: Snapshot) -> None:
    scope = snapshot.scope_now(check.names)
    try:
        evaluate(check.formula, scope)
    except Problem:
        return  # The error may come from the zeros, and not from the spec.
    evaluate_condition(check.formula, scope, strict=True)


def _expectation(check: Expectation, snapshot: Snapshot) -> None:
    source = check.expected
    reads_results = isinstance(source, ExpectedFormula) and any(
        v.snapshot == "final" for v in views_read(source.formula)
    )
    if reads_results or not isinstance(source, ExpectedData | ExpectedFormula | SameAs):
        return
    target = snapshot.select(check.target.name, check.target, snapshot.scope_now(check.names))
    arrays = expected_arrays(check, target, snapshot)
    for part in target.parts:
        given_atols(check, part.values.shape, snapshot)
    if isinstance(source, SameAs):
        return
    for array in arrays:
        for start in array.starts:
            array.chunk(start)  # Computing the values reveals any that do not fit the type.
    if snapshot.items_by_name[check.target.name].initial:
        initial = snapshot.initial_arrays(check.target.name, check.target, snapshot.scope_now(check.names))
        check_that_it_can_fail(check, target, arrays, initial, snapshot)
