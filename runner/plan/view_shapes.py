"""The type and shape of a checked view, and the memory that it covers, found without any data."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from specrun.data.pointers import placeholder_array
from specrun.formula.evaluation import interpreter
from specrun.formula.evaluation.views import View, views_read
from specrun.formula.parsing.nodes import Attribute, split_accessors
from specrun.formula.scope import Scope
from specrun.results import Problem, mistake
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.dataset import Dataset


def depends_on_results(view: View, dataset: Dataset) -> bool:
    """Whether a view's indices depend on results, as in `kept[:count[0]]`."""
    reads = () if view.is_whole else views_read(view.formula)[1:]
    return any(read.name in dataset.items and read.snapshot != "before" for read in reads)


def placeholder_of(view: View, dataset: Dataset, scope: Scope) -> TypedArray:
    """Zeros with the view's type, and with its shape unless results decide that."""
    item = dataset.items[view.name]
    data = interpreter.placeholder_array((item.type, item.shape))
    if view.is_whole:
        return data
    if depends_on_results(view, dataset):
        for step in split_accessors(view.formula.root)[1]:
            data = (isinstance(step, Attribute) and data.field(step.name)) or data
        return data
    return view.apply(data, replace(scope, before=scope.names))


def reject_self_comparison(
    target: View, other: View, any_order: bool, dataset: Dataset, scope: Scope, loop_names: Collection[str]
) -> None:
    """Reject a check that compares a target with its own memory, since it could never fail."""
    if other.name != target.name:
        return
    # Views that move with results or with a loop may meet now and then, as `y[k]` and `y[0]` do.
    can_move = any(
        depends_on_results(view, dataset) or view.names & {*loop_names} for view in (target, other)
    )
    is_spelt_alike = _spelling(target) == _spelling(other)
    if is_spelt_alike or (not can_move and _coincide(target, other, any_order, dataset, scope)):
        title = f"this check cannot fail: it compares `{target.text}` with itself"
        raise mistake(title, other.formula.position, "Name another buffer, or use `unchanged`.")


def _spelling(view: View) -> str:
    """Normalize a view's text: drop spaces, an outer `final`, a slice start of 0 and a trailing `[:]`."""
    text = re.sub(r"(?<=[\[,])0(?=:)", "", "".join(view.text.split()))
    return re.sub(r"^final\(([^()]*)\)", r"\1", text).removesuffix("[:]")


def _coincide(target: View, other: View, any_order: bool, dataset: Dataset, scope: Scope) -> bool:
    whole = placeholder_array(dataset.items[target.name])
    # No index here reads a result, so names mean the same at either moment.
    scope = replace(scope, before=scope.names, final=scope.names)
    try:
        # An index array must be refused before it could read the placeholder.
        sides = [
            replace(view, gathers=False, is_target=False).apply(whole, scope).array
            for view in (target, other)
        ]
    except Problem:
        return False
    if any_order:
        sides = [side[::-1] if side.ndim and side.strides[0] < 0 else side for side in sides]
    ours, theirs = (side.squeeze().__array_interface__ for side in sides)
    return ours == theirs and sides[0].size > 0
