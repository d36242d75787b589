"""Where expected values come from, in a form that can be asked again with perturbed inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.snapshot import BufferView, Snapshot, leaf_of
from specrun.data.recipes import ArrayRecipe
from specrun.dtypes import Scalar, leaves
from specrun.explore.rounding.perturbations import FastMath, Perturbation, Precision, perturbations
from specrun.explore.rounding.perturbed_formula import PerturbedFormula
from specrun.formula.evaluation.evaluate import evaluate_term_sizes
from specrun.plan.expected import Expectation, ExpectedFormula, PythonReference
from specrun.results import Problem
from specrun.tolerance import usual_rounding
from specrun.values import TypedArray, decode, encode

Values = NDArray[Any]

# The fast versions of these have an absolute error, however small their result.
_APPROXIMATED = ("sin", "cos", "tan", "log", "log2", "log10")
# For each value in a sum, the size of the terms whose rounding is tolerated even where they cancel.
_ORDINARY_TERMS = 4


@dataclass(frozen=True)
class Reference:
    """The expected values of one field, as a function of how the inputs are perturbed.

    `under` gives the unrounded values for None, and raises `Problem` if a perturbation leaves none.
    `term_sizes` computes how large the terms behind each value are, and `slack` a difference that is
    tolerated besides.
    """

    precision: Precision
    inputs: Sequence[str]
    under: Callable[[Perturbation | None], Values]
    params: Sequence[str] = ()
    term_sizes: Callable[[], Values | float] = field(default=lambda: 0.0)
    slack: Callable[[], Values | float] = field(default=lambda: 0.0)

    def perturbed(self) -> Iterator[Values]:
        for perturbation in perturbations(self.precision, self.inputs, self.params):
            try:
                yield self.under(perturbation)
            except Problem:
                continue


def reference_for(
    check: Expectation, target: BufferView, snapshot: Snapshot, math: FastMath
) -> Reference | None:
    """The reference of a formula or a Python function, or None if no rounding can enter into its values."""
    if not isinstance(target.type, Scalar):
        return None
    if isinstance(check.expected, PythonReference) and target.type.is_float:
        return _python_reference(check, check.expected, target, snapshot, math)
    if not isinstance(check.expected, ExpectedFormula):
        return None
    scope = snapshot.scope_at_start(check.names).with_shape(target.shape)
    formula = PerturbedFormula(check.expected.formula, scope, snapshot.contents.scope())
    if formula.only_selects(formula.formula.root):
        return None
    inputs = [snapshot.items_by_name[name] for name in formula.buffers]
    scalar = target.type
    precision = Precision.of(inputs, scalar, target.size, bool(formula.sums), math)
    if (terms := formula.terms_of_sum()) is not None:
        with np.errstate(all="ignore"):
            precision = precision.for_sum_of(terms)
    sizes = cache(lambda: evaluate_term_sizes(formula.formula, scope, usual_rounding(scalar)))
    reference = Reference(precision, formula.buffers, formula.value, formula.float_params, sizes)
    tolerance = check.tolerance
    if tolerance.exact or (tolerance.atol, tolerance.ulp) != (None, None):
        return reference
    return replace(reference, slack=lambda: _slack(formula, precision, sizes()))


def _slack(formula: PerturbedFormula, precision: Precision, sizes: Values) -> Values | float:
    """What the formula as it is written would lose on terms of ordinary size, as `1 + tanh(x)` does at -5.

    The default `atol` covers that among ordinary results, but not where all of them are tiny. Integers do not
    move, so for a formula over integers alone, terms of any size count.
    """
    coarsest = formula.coarsest_input
    if coarsest and not formula.calls.isdisjoint(("var", "std")):
        return 0.0
    is_approximate = precision.math.has_absolute_errors and not formula.calls.isdisjoint(_APPROXIMATED)
    if is_approximate or "logsumexp" in formula.calls:
        sizes = np.maximum(sizes, 1)
    if not coarsest:
        return np.where(np.isfinite(sizes), sizes, 0) * precision.step()
    return np.minimum(sizes, _ORDINARY_TERMS * precision.terms) * replace(precision, terms=1).step(coarsest)


def _python_reference(
    check: Expectation, function: PythonReference, target: BufferView, snapshot: Snapshot, math: FastMath
) -> Reference:
    from specrun.checks.expected.python_reference import call_reference

    inputs = float_inputs(snapshot)
    scope = snapshot.scope_at_start(check.names)

    def under(perturbation: Perturbation | None) -> Values:
        moved = {name: _moved(name, data, perturbation) for name, data in inputs.items() if perturbation}
        return np.asarray(call_reference(function, scope.with_names(moved)))

    return Reference(precision_for(target, snapshot, math), list(inputs), under)


def precision_for(target: BufferView, snapshot: Snapshot, math: FastMath) -> Precision:
    """The precision of a computation that is not known, and so may add up all of its inputs."""
    inputs = (item for item in snapshot.items_by_name.values() if item.initial)
    scalar = min((part.values.scalar for part in target.parts), key=lambda each: each.mantissa or 99)
    return Precision.of(inputs, scalar, target.size, True, math)


def float_inputs(snapshot: Snapshot) -> Mapping[str, TypedArray]:
    """The initial contents of each buffer and array that has floats."""
    items = (item for item in snapshot.items_by_name.values() if item.initial)
    names = (item.name for item in items if any(scalar.is_float for _, scalar in leaves(item.type)))
    return {name: snapshot.contents.initial(name) for name in names}


def _moved(name: str, data: TypedArray, perturbation: Perturbation) -> TypedArray:
    """Perturbed contents, in their own type."""
    stored = data.array.copy()
    for path, scalar in leaves(data.type):
        if scalar.is_float:
            values = decode(scalar, leaf_of(stored, path))
            leaf_of(stored, path)[...] = encode(scalar, perturbation.moved(name, values, scalar))
    return TypedArray(data.type, stored)


def perturbed_recipes(snapshot: Snapshot, perturbation: Perturbation) -> dict[str, ArrayRecipe]:
    """Recipes for perturbed inputs, with which the kernels themselves can serve as the reference."""
    recipes = {}
    for name, data in float_inputs(snapshot).items():
        item = snapshot.items_by_name[name]
        recipes[name] = ArrayRecipe(
            name, item.type, item.shape, item.position, _moved(name, data, perturbation).array
        )
    return recipes
