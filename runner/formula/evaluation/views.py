"""Formulas that name a part of a buffer: `x`, `x[16:48]`, `p.mass`, `kept[:count[0]]`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from specrun.formula.evaluation.evaluate import report_errors
from specrun.formula.evaluation.interpreter import Interpreter, scope_at
from specrun.formula.library import indexing
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import (
    SNAPSHOT_FUNCTIONS,
    Attribute,
    Call,
    FormulaError,
    Identifier,
    Index,
    Node,
    Span,
    size_query_subject,
    split_accessors,
    walk,
)
from specrun.formula.scope import Scope, Value
from specrun.values import TypedArray


@dataclass(frozen=True)
class View:
    """A part of the buffer `name`, as written at `span` within `formula`.

    `snapshot` is `final` or `before` if the name is inside a call of that function. Indexing by a mask or a
    list makes a copy. That is allowed for what a formula reads (`gathers`), and for what a check compares
    (`is_target`).
    """

    formula: Formula
    span: Span
    name: str
    snapshot: str = ""
    gathers: bool = False
    is_target: bool = False

    @property
    def text(self) -> str:
        return self.formula.text[slice(*self.span)]

    @property
    def names(self) -> frozenset[str]:
        """The names in its indices."""
        keys = (key for _, step in self._steps for key in step.children[1:])
        return frozenset(node.name for key in keys for node in walk(key) if isinstance(node, Identifier)) - {
            "i"
        }

    @property
    def is_whole(self) -> bool:
        return self.text == self.name or not self._steps

    @cached_property
    def _steps(self) -> list[tuple[str, Index | Attribute]]:
        """Each indexing or attribute after the name, with the snapshot that its indices are read from."""
        return next(path[2] for path in _paths(self.formula.root, "") if path[0] == self.span)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_steps"}

    def apply(self, data: TypedArray, scope: Scope) -> TypedArray:
        """Return this part of the buffer's data. `scope` supplies the names in the indices."""
        return data if self.is_whole else report_errors(self.formula, lambda: self._apply(data, scope))

    def _apply(self, data: TypedArray, scope: Scope) -> TypedArray:
        for snapshot, step in self._steps:
            try:
                part = self._take(step, data, scope_at(snapshot, scope) if snapshot else scope)
            except FormulaError as error:
                error.span = error.span or step.span
                raise
            if isinstance(part, TypedArray):
                data = part
            elif self.gathers:
                break
            else:
                raise FormulaError(
                    "this is not a part of the buffer", "Use an index, a slice or a field.", step.span
                )
        return data

    def _take(self, step: Index | Attribute, data: TypedArray, scope: Scope) -> Value:
        if isinstance(step, Attribute):
            return indexing.attribute(data, step.name)
        keys = [Interpreter(scope).value(key) for key in step.indices]
        if not (self.gathers or self.is_target) and any(map(indexing.is_gather, keys)):
            raise FormulaError(
                "a view cannot pick by a list or a mask", "Use indices and slices, as in `x[16:48]`."
            )
        return indexing.index(data, keys)


def as_view(formula: Formula) -> View | None:
    """Return the formula as a view, if it has that form. This does not check that the name is a buffer."""
    base, steps = split_accessors(formula.root)
    if not isinstance(base, Identifier) or base.name == "i":
        return None
    if any(isinstance(step, Attribute) and step.name == "shape" for step in steps):
        return None
    return View(formula, formula.root.span, base.name)


def views_read(formula: Formula) -> tuple[View, ...]:
    """Return a view for each name whose contents a formula reads, as narrow as the text allows."""
    return tuple(
        View(formula, span, name, snapshot, True) for span, (name, snapshot), _ in _paths(formula.root, "")
    )


_Path = tuple[Span, tuple[str, str], list[tuple[str, Index | Attribute]]]


def _paths(node: Node, snapshot: str, is_read: bool = True) -> Iterator[_Path]:
    """Yield each name that is read, with its snapshot and the indexings and attributes that follow it."""
    subject = size_query_subject(node)
    if subject and isinstance(node, Call):
        for child in node.children:
            yield from _paths(child, snapshot, child is not subject)
        return
    base, steps = node, list[tuple[str, Index | Attribute]]()
    while True:
        if isinstance(base, Index | Attribute):
            steps.insert(0, (snapshot, base))
            base = base.target
        elif isinstance(base, Call) and base.name in SNAPSHOT_FUNCTIONS and len(base.arguments) == 1:
            snapshot, base = base.name, base.arguments[0]
        else:
            break
    is_read = is_read and not any(isinstance(step, Attribute) and step.name == "shape" for _, step in steps)
    if isinstance(base, Identifier) and base.name != "i" and is_read:
        yield node.span, (base.name, snapshot), steps
    for child in [base] if steps and not isinstance(base, Identifier) else base.children:
        yield from _paths(child, snapshot)
    for step_snapshot, step in steps:
        for key in step.children[1:]:
            yield from _paths(key, step_snapshot)
