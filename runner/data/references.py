"""Finds undefined names and dependency cycles among a case's formulas, without generating any data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from specrun.data.contents import Declarations, no_initial_contents
from specrun.data.lazy_values import cycle_error
from specrun.data.recipes import FormulaRecipe, Recipe, leaf_recipes
from specrun.results import Problems

if TYPE_CHECKING:
    from specrun.data.buffers import Item
    from specrun.formula.scope import Scope


def check_references(
    dataset: Declarations, items: Mapping[str, Item], scope: Scope, problems: Problems
) -> None:
    """Add the errors to `problems`. `items` are the buffers and arrays that could be declared."""
    formulas = {name: [formula] for name, formula in dataset.lets.items()}
    for name, item in items.items():
        for recipe in _computed_in(item.initial):
            formulas.setdefault(name, []).append(recipe.formula)
            with problems.gather():
                _check_names(recipe, dataset, items, scope)
    reads = {
        name: others
        for name, found in formulas.items()
        if (others := sorted(other for formula in found for other in formula.reads if other in formulas))
    }
    if reads and not problems.findings:
        try:
            TopologicalSorter(reads).prepare()
        except CycleError as error:
            names = error.args[1][:0:-1]
            raise cycle_error(names, formulas[names[0]][0].position) from None


def _check_names(
    recipe: FormulaRecipe, dataset: Declarations, items: Mapping[str, Item], scope: Scope
) -> None:
    formula = recipe.formula
    for name in sorted(formula.reads):
        if name in items and items[name].initial is None:
            raise no_initial_contents(name, formula.position)
    if not all(_is_known(name, dataset) for name in formula.names):
        # It may be a word, as in `mode=same`. Only evaluating the formula can tell.
        recipe.make(scope)


def _is_known(name: str, dataset: Declarations) -> bool:
    return name in dataset.params or name in dataset.items or name in dataset.lets or name in dataset.structs


def _computed_in(recipe: Recipe | None) -> Iterator[FormulaRecipe]:
    return (leaf for leaf in leaf_recipes(recipe) if isinstance(leaf, FormulaRecipe))
