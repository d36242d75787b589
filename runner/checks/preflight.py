"""Find the mistakes that need a case's data but no launch, for `specrun check`."""

from __future__ import annotations

import numpy as np

from specrun.checks.expected.expected_values import expected_arrays
from specrun.checks.kinds.expectation import check_that_it_can_fail
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.contents import Contents
from specrun.formula.evaluation.evaluate import evaluate, evaluate_condition
from specrun.formula.evaluation.views import views_read
from specrun.plan.expected import Assertion, Expectation, ExpectedData, ExpectedFormula, SameAs
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of
from specrun.results import Problem, Problems
from specrun.target import cpu_target


def preflight(plan: Plan) -> None:
    contents, items, problems = Contents(plan.dataset), plan.dataset.items, Problems()
    for name in (name for name, item in items.items() if item.initial):
        with problems.gather():
            contents.initial(name)
    problems.stop_if_any()
    # Zeros stand in for the results: they tell shapes and types, and nothing else is taken from them.
    moment = Snapshot(lambda name: np.zeros(items[name].nbytes, np.uint8), contents, cpu_target())
    for check in (check for checkpoint in checkpoints_of(plan) for check in checkpoint.checks):
        with problems.gather():
            if isinstance(check, Assertion):
                _assertion(check, moment)
            elif not check.is_open:
                _expectation(check, moment)
    problems.stop_if_any()


def _assertion(check: Assertion, moment: Snapshot) -> None:
    scope = moment.scope_now(check.names)
    try:
        evaluate(check.formula, scope)
    except Problem:
        return  # The zeros may be to blame.
    evaluate_condition(check.formula, scope, strict=True)


def _expectation(check: Expectation, moment: Snapshot) -> None:
    wanted = check.wanted
    reads_results = isinstance(wanted, ExpectedFormula) and any(
        v.moment == "final" for v in views_read(wanted.formula)
    )
    if reads_results or not isinstance(wanted, ExpectedData | ExpectedFormula | SameAs):
        return
    target = moment.select(check.target.name, check.target, moment.scope_now(check.names))
    columns = expected_arrays(check, target, moment)
    if isinstance(wanted, SameAs):
        return
    for column in columns:
        for start in column.starts:
            column.chunk(start)  # A value that does not fit the type shows only when it is worked out.
    if moment.items_by_name[check.target.name].initial:
        initial = moment.initial_columns(check.target.name, check.target, moment.scope_now(check.names))
        check_that_it_can_fail(check, target, columns, initial, moment)
