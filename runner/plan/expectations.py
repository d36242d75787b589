"""Binds a spec's expectations to a case's buffers, and finds the errors in them that need no data."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from specrun.confinement import is_confined, require_readable
from specrun.data.contents import no_initial_contents
from specrun.data.sources import recipe_for, relocations_in
from specrun.formula.evaluation.evaluate import (
    evaluate_condition,
    evaluate_integer,
    evaluate_numbers,
    interpolate,
)
from specrun.formula.evaluation.views import View, as_view, views_read
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan import expected
from specrun.plan.expected import Check, Expectation, ExpectedValues, FinalChecks
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of, golden_folder
from specrun.plan.view_shapes import depends_on_results, placeholder_of, reject_self_comparison
from specrun.results import Problems, mistake, suggest
from specrun.target import SANITIZER_SEES, Target

if TYPE_CHECKING:
    from specrun.data.dataset import Dataset
    from specrun.spec.case import Case
    from specrun.spec.models import expectations as written
    from specrun.spec.models.launches import LaunchSpec
    from specrun.spec.models.spec import CaseBody

_MOST_DECIMALS = 300


def bind_final_checks(case: Case, dataset: Dataset, scope: Scope, target: Target) -> FinalChecks:
    body, problems = case.body, Problems()
    xfail = expected_fault = lines = None
    checks: tuple[Check, ...] = ()
    with problems.gather():
        xfail = _known_failure(body, scope, target)
    if fault := body.expect_fault:
        if fault.buffer is not None and fault.buffer not in dataset.items:
            mend = suggest(fault.buffer, dataset.items, "buffers")
            problems.add(mistake(f"`{fault.buffer}` is not a buffer", fault.where("buffer"), mend))
        expected_fault = expected.ExpectedFault(fault.kind, fault.at, fault.buffer, target.kind == "cpu")
    elif body.expect_printed is not None:
        lines = expected.ExpectedLines(body.expect_printed, body.where("expect_printed"))
    elif not (body.expect or body.assert_ or _has_checks(body.launches)):
        output = next((name for name, buffer in dataset.buffers.items() if buffer.initial is None), "y")
        mend = f"Say what must hold with `expect` or `assert`, as in `expect: {{{output}: [1, 2, 3]}}`."
        empty = next((body.where(key) for key in ("expect", "assert") if body.has(key)), case.position)
        problems.add(mistake("this case checks nothing, so it could never fail", empty, mend))
    # An uninitialized value is a fault only where it reaches something that is checked.
    if not fault or fault.kind == "uninitialized":
        with problems.gather():
            checks = bind_checks(body, dataset, scope, {})
    problems.stop_if_any()
    return FinalChecks(checks=checks, fault=expected_fault, printed=lines, xfail=xfail)


def undetectable_fault(case: Case, target: Target) -> str | None:
    """The reason to skip a case that expects a fault which this device cannot see."""
    fault = case.body.expect_fault
    if fault is None or fault.kind in target.sees:
        return None
    others = "`--device cpu` or `--sanitize` can" if fault.kind in SANITIZER_SEES else "`--device cpu` can"
    return f"it expects the fault `{fault.kind}`, which this device cannot see; {others}"


def finish_plan(plan: Plan, allow_python: bool) -> Plan:
    """Validate the plan's checks as a whole, including those between launches.

    The plan that is returned has its golden folder, and the warnings of the modules that it launches.
    """
    checks = [check for checkpoint in checkpoints_of(plan) for check in checkpoint.checks]
    verdict, problems = plan.verdict, Problems()
    if not (checks or verdict.fault or verdict.printed):
        title = "this case checks nothing: every launch with `expect` or `assert` is left out"
        raise mistake(title, plan.position, "Add an `expect` at the top level, or change `if` or `for`.")
    if not (
        verdict.fault or verdict.printed or any(_reads_a_result(check, plan.dataset) for check in checks)
    ):
        position = next(check.formula.position for check in checks if isinstance(check, expected.Assertion))
        title = "this case checks nothing that a kernel does: no assertion reads a buffer's final contents"
        raise mistake(title, position, "Add an `expect`, or assert something such as `all(y >= 0)`.")
    forms = [check.expected for check in checks if isinstance(check, Expectation)]
    for form in forms:
        if isinstance(form, expected.PythonReference) and not allow_python:
            mend = "If you trust this spec, run it with `--allow-python`."
            problems.add(mistake("a `python` reference runs code on this computer", form.position, mend))
    problems.stop_if_any()
    modules = {launch.module.key: launch.module for launch in plan.launches}
    from_modules = (warning for module in modules.values() for warning in module.warnings)
    plan = replace(plan, warnings=(*from_modules, *plan.warnings))
    if verdict.fault or expected.Golden() not in forms:
        return plan
    goldens = golden_folder(plan.spec, plan.id)
    for path in (goldens, *goldens.glob("*")) if is_confined() else ():
        require_readable(path, plan.position)
    return replace(plan, verdict=replace(verdict, goldens=goldens))


def _reads_a_result(check: Check, dataset: Dataset) -> bool:
    if isinstance(check, Expectation):
        return True
    return any(view.name in dataset.items and view.snapshot != "before" for view in views_read(check.formula))


def bind_checks(
    owner: CaseBody | LaunchSpec, dataset: Dataset, scope: Scope, names: Mapping[str, Any]
) -> tuple[Check, ...]:
    problems = Problems()
    checks: list[Check] = []
    for model in owner.expect.values():
        with problems.gather():
            checks.append(_expectation(model, dataset, scope, names))
    for formula in owner.assert_:
        with problems.gather():
            _check_names(formula, dataset, scope, "final")
            checks.append(expected.Assertion(formula, names))
    problems.stop_if_any()
    return tuple(checks)


def _has_checks(launches: Iterable[LaunchSpec]) -> bool:
    return any(launch.expect or launch.assert_ or _has_checks(launch.launches or ()) for launch in launches)


def _known_failure(body: CaseBody, scope: Scope, target: Target) -> expected.KnownFailure | None:
    xfail = body.xfail
    if xfail is None or (xfail.if_ and not evaluate_condition(xfail.if_, scope)):
        return None
    applies = xfail.device in (None, target.kind)
    return expected.KnownFailure(xfail.reason, xfail.at, xfail.kind) if applies else None


def _expectation(
    model: written.ExpectationSpec, dataset: Dataset, scope: Scope, names: Mapping[str, Any]
) -> Expectation:
    problems = Problems()
    with problems.gather():
        tolerance, allowance = _tolerance(model, dataset, scope), _allowance(model, scope)
    with problems.gather():
        target = _view(model.target, dataset, scope)
        values = _expected_values(model, target, dataset, scope, names)
    problems.stop_if_any()
    views = (target, values.other) if isinstance(values, expected.SameAs) else (target,)
    is_open = any(depends_on_results(view, dataset) for view in views)
    position = model.target.position
    return Expectation(target, values, position, tolerance, model.order == "any", allowance, is_open, names)


def _view(formula: Formula, dataset: Dataset, scope: Scope) -> View:
    view = as_view(formula)
    if view is None:
        mend = "Name one, as in `y`, `y[0:10]` or `p.mass`. For a formula over the results, use `assert`."
        raise mistake(f"`{formula.text}` is not a buffer or a part of one", formula.position, mend)
    if view.name not in dataset.items:
        mend = suggest(view.name, dataset.items, "buffers")
        raise mistake(f"`{view.name}` is not a buffer or an array", formula.position, mend)
    if not view.is_whole:
        view = replace(view, is_target=True)
        _check_names(formula, dataset, scope, "final")
        if not depends_on_results(view, dataset):
            placeholder_of(view, dataset, scope)
    return view


def _expected_values(
    model: written.ExpectationSpec, target: View, dataset: Dataset, scope: Scope, names: Mapping[str, Any]
) -> ExpectedValues:
    if model.formula is not None:
        _check_names(model.formula, dataset, scope, "before")
        for read in views_read(model.formula)[:1] if target.name in model.formula.names else ():
            if read.snapshot == "final" and read.span == model.formula.root.span:
                reject_self_comparison(target, read, model.order == "any", dataset, scope, names)
        return expected.ExpectedFormula(model.formula)
    if model.same_as is not None:
        other = _view(model.same_as, dataset, scope)
        reject_self_comparison(target, other, model.order == "any", dataset, scope, names)
        return expected.SameAs(other)
    if model.python is not None:
        return _python(model, scope)
    if model.golden:
        return expected.Golden()
    if model.unchanged:
        if dataset.items[target.name].initial is None:
            raise no_initial_contents(target.name, model.at)
        return expected.Unchanged()
    outline = placeholder_of(target, dataset, scope)
    shape = None if depends_on_results(target, dataset) else outline.array.shape
    recipe = recipe_for(model, target.text, outline.type, shape, dataset, scope)
    assert recipe is not None
    if relocations_in(recipe):
        mend = "Check the other fields one by one, or use `unchanged`."
        raise mistake("a buffer's address cannot be an expected value", model.at, mend)
    return expected.ExpectedData(recipe)


def _python(model: written.ExpectationSpec, scope: Scope) -> expected.PythonReference:
    assert model.python is not None
    position = model.python.at
    file, _, function = interpolate(model.python.text, scope, position).rpartition(":")
    if not file or not function.strip().isidentifier():
        raise mistake("`python` takes a file and a function", position, "Write it as in `ref.py:softmax`.")
    path = model.python.folder / file.strip()
    require_readable(path, position)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise mistake(f"there is no file `{path}`", position, "Paths start from the spec's own folder.")
    return expected.PythonReference(path, function.strip(), position)


def _check_names(formula: Formula, dataset: Dataset, scope: Scope, default: str) -> None:
    """Check that a formula's names exist. `default` says whether a bare name means initial or final data."""
    problems = Problems()
    for name in sorted(formula.names):
        if name not in scope.names and name not in dataset.structs:
            found = re.search(rf"(?<![\w.]){re.escape(name)}\b", formula.text)
            position = formula.where(found.span()) if found else formula.position
            problems.add(mistake(f"`{name}` is not defined", position, _fix_for(name, formula, scope)))
    outputs = {name for name in formula.reads if name in dataset.items and not dataset.items[name].initial}
    for read in views_read(formula) if outputs else ():
        if read.name in outputs and (read.snapshot or default) == "before":
            problems.add(no_initial_contents(read.name, formula.where(read.span)))
    problems.stop_if_any()


def _fix_for(name: str, formula: Formula, scope: Scope) -> str:
    nearest = suggest(name, [*scope.names, *(("golden", "unchanged") if formula.as_name else ())], "names")
    if nearest.startswith("Did"):
        return nearest
    return f"Define it under `params`, as in `{name}: 1`. {suggest(name, scope.names, 'names')}"


def _tolerance(model: written.ExpectationSpec, dataset: Dataset, scope: Scope) -> expected.ToleranceSpec:
    atol = within = atol_formula = None
    if model.atol and _varies_by_value(model.atol, dataset, scope):
        _check_names(model.atol, dataset, scope, "before")
        atol, atol_formula = 0.0, model.atol
    elif model.atol:
        atol = _amount(model.atol, scope, "atol")
    elif model.within:
        atol = within = _amount(model.within, scope, "within")
    tolerance = expected.ToleranceSpec(
        rtol=_amount(model.rtol, scope, "rtol") if model.rtol else None,
        atol=atol,
        ulp=_count(model.ulp, scope, "ulp", 2**63) if model.ulp else None,
        decimals=_count(model.decimals, scope, "decimals", _MOST_DECIMALS) if model.decimals else None,
        exact=model.exact,
        atol_formula=atol_formula,
        within=within,
    )
    return replace(tolerance, exact=True) if model.unchanged and not tolerance.is_given else tolerance


def _varies_by_value(formula: Formula, dataset: Dataset, scope: Scope) -> bool:
    """Whether a formula may have several values. One that reads data is not evaluated while planning."""
    if formula.uses_index or not formula.reads.isdisjoint([*dataset.items, *dataset.lets]):
        return True
    return not isinstance(evaluate_numbers(formula, scope), int | float | complex)


def _allowance(model: written.ExpectationSpec, scope: Scope) -> expected.MismatchAllowance:
    given = model.allow_mismatch
    if given is None:
        return expected.MismatchAllowance()
    amount = _amount(given.amount, scope, "allow_mismatch")
    if given.percent and amount >= 100:
        title = "if every value may be wrong, this check cannot fail"
        raise mistake(title, given.amount.position, "Allow less than 100%.")
    if not given.percent and amount % 1:
        mend = "For a share, write a percentage, as in `allow_mismatch: 1%`."
        raise mistake(
            f"`allow_mismatch` counts values, and {amount:g} is no count", given.amount.position, mend
        )
    return expected.MismatchAllowance(amount, given.percent)


def _amount(formula: Formula, scope: Scope, key: str) -> float:
    value = evaluate_numbers(formula, scope)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= sys.float_info.max:
        mend = f"Write one finite number that is not below zero, as in `{key}: 0`."
        raise mistake(f"`{key}` cannot be `{formula.text}`", formula.position, mend)
    return float(value)


def _count(formula: Formula, scope: Scope, key: str, most: int) -> int:
    count = evaluate_integer(formula, scope, f"`{key}`")
    if not 0 <= count <= most:
        mend = f"Write a whole number from 0 to {most:,}."
        raise mistake(f"`{key}` cannot be `{formula.text}`", formula.position, mend)
    return count
