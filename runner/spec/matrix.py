"""Expands `matrix` into the combinations of params for one entry of `cases`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.results import Position, Problem, Problems, mistake
from specrun.spec.document.nodes import PositionedList, ScalarNode
from specrun.spec.document.reader import read_text
from specrun.spec.document.scalars import scalar_value
from specrun.spec.models.forms import Text
from specrun.spec.models.params import PARAM, Param
from specrun.spec.models.sheet_keys import SheetParamSpec
from specrun.spec.models.spec import CaseBody
from specrun.spec.params import ParamResolver, Term, term_of

if TYPE_CHECKING:
    from specrun.sheets.columns import RowSelection


_ELEMENTWISE_CALLS = frozenset(("abs", "cdiv", "maximum", "minimum", "popcount"))


@dataclass(frozen=True)
class Matrix:
    """The params of a group of cases.

    `fixed` ones are the same in all, and `shown` ones appear in case ids.
    """

    fixed: Mapping[str, Term]
    axes: Mapping[str, list[Term]]
    shown: tuple[str, ...]
    sheet_rows: RowSelection | None = None

    @property
    def size(self) -> int:
        return prod(len(values) for values in self.axes.values())

    def count_where(self, condition: Formula) -> int | None:
        """How many combinations meet a condition, if that can be computed for all of them at once."""
        names: dict[str, Any] = {}
        for name in condition.names:
            values: list[Any] = self.axes.get(name) or [self.fixed.get(name, "")]
            if not all(isinstance(value, int | float) for value in values):
                return None
            names[name] = np.reshape(values, [-1] + [1] * len(names))
        if condition.calls - _ELEMENTWISE_CALLS:
            return None
        try:
            met = np.asarray(evaluate(condition, Scope(names, {})))
        except Problem:
            return None
        return int(np.count_nonzero(met)) * self.size // met.size

    def __iter__(self) -> Iterator[dict[str, Term]]:
        for values in product(*self.axes.values()):
            yield {**self.fixed, **dict(zip(self.axes, values, strict=True))}


def matrices_of(body: CaseBody, entry: CaseBody | None, sets: Mapping[str, str]) -> list[Matrix]:
    """Combine the params, into one matrix for each group of rows if some come from a sheet's columns.

    Later params override earlier ones: `params`, `matrix`, the case's params, `--set`.
    """
    names = {*body.params, *body.matrix}
    chosen = {name: _read_setting(name, text) for name, text in sets.items() if name in names}
    pinned = {name for name in entry.params if name not in entry.matrix} if entry else set()
    axes = {name: values for name, values in body.matrix.items() if name not in pinned}
    fixed = {name: value for name, value in body.params.items() if name not in axes}
    for name, value in chosen.items():
        if name in axes and _depth(value) >= _depth(axes[name]) and not isinstance(value, ScalarNode):
            axes[name] = value
        else:
            axes.pop(name, None)
            fixed[name] = value
    terms = {
        name: term_of(value, name, names, body.types)
        for name, value in fixed.items()
        if not isinstance(value, SheetParamSpec)
    }
    shown = tuple(dict.fromkeys((*body.matrix, *chosen)))
    from_sheets = {name: value for name, value in fixed.items() if isinstance(value, SheetParamSpec)}
    if not from_sheets:
        return [Matrix(terms, _all_axis_values(axes, terms, body), shown)]
    from specrun.spec.sheet_params import row_groups

    groups = row_groups(from_sheets)
    shown += tuple(name for name in from_sheets if len({repr(group.values[name]) for group in groups}) > 1)
    each_terms = [{**terms, **group.values} for group in groups]
    return [
        Matrix(terms, _all_axis_values(axes, terms, body), shown, group.rows)
        for terms, group in zip(each_terms, groups, strict=True)
    ]


def _all_axis_values(
    axes: Mapping[str, Param], fixed: Mapping[str, Term], body: CaseBody
) -> dict[str, list[Term]]:
    names = {*body.params, *body.matrix}
    problems, values = Problems(), {}
    for name, axis in axes.items():
        with problems.gather():
            values[name] = _axis_values(name, term_of(axis, name, names, body.types), axis.at, fixed, body)
    problems.stop_if_any()
    return values


def _depth(param: Param) -> int:
    return 1 + _depth(param[0]) if isinstance(param, PositionedList) and param else 0


def _axis_values(
    name: str, axis: Term, at: Position, fixed: Mapping[str, Term], body: CaseBody
) -> list[Term]:
    if isinstance(axis, Formula):
        if name == "where":
            raise mistake("`where` is not part of `matrix`", at, "Move it to the left edge, beside `matrix`.")
        if other := next(
            (other for other in body.matrix if other in axis.names and other not in fixed), None
        ):
            mend = "List every value, and drop the unwanted combinations with `where`."
            raise mistake(f"the values of `{name}` cannot depend on `{other}`, which varies too", at, mend)
        axis = cast("Term", ParamResolver(fixed, body.types).value_of(axis))
    if not isinstance(axis, list):
        mend = f"Write a list, as in `{name}: [1, 2, 3]`. A single value belongs under `params`."
        raise mistake(f"`{name}` needs a list of values, one for each case", at, mend)
    if not axis:
        raise mistake(f"`{name}` has no values, so no case would run", at, "List at least one value.")
    return axis


def _read_setting(name: str, text: str) -> Param:
    """The value of `--set name=text`. Only a list or quoted text is read as YAML, so a colon is harmless."""
    source = f"--set {name}"
    text = text.strip()
    if not text:
        raise mistake(f"`{source}=` has no value", None, f"Write it straight after the sign: `{source}=5`.")
    if not text.startswith(("[", '"', "'")):
        return PARAM.read(ScalarNode(text, scalar_value(text), Position(source)), name)
    reading = read_text(text, source)
    if reading.findings:
        raise Problem(*reading.findings)
    return PARAM.read(reading.documents[0], name)


def shown(term: object) -> str:
    """Format a param's value for a case id."""
    if isinstance(term, list):
        return f"[{','.join(map(shown, term))}]"
    if isinstance(term, Formula | Text):
        return term.text
    return str(term).lower() if isinstance(term, bool) else str(term)
