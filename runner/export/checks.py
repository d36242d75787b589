"""Turn a plan's checks into those of the exported program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from specrun.checks.diagnostics.evaluation_errors import counts_of
from specrun.checks.expected.python_reference import call_reference
from specrun.checks.goldens.changes import staleness
from specrun.checks.goldens.files import open_golden, verify
from specrun.checks.goldens.fingerprint import InputFingerprint, inputs_of
from specrun.checks.goldens.manifest import DamagedGolden, read_manifest
from specrun.checks.outputs.snapshot import BufferView, Snapshot
from specrun.data.buffers import Buffer
from specrun.data.contents import Contents
from specrun.data.conversion import store
from specrun.data.recipes import FillRecipe
from specrun.dtypes import Scalar, Struct, base_type, leaves
from specrun.export.folder import Files
from specrun.export.formulas import Expr, Translator, constant, field
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan import expected
from specrun.plan.expected import Assertion, Expectation, MismatchAllowance, ToleranceSpec
from specrun.plan.model import Plan
from specrun.plan.naming import golden_key
from specrun.results import Finding, Position, mistake
from specrun.target import cpu_target
from specrun.values import TypedArray


@dataclass(frozen=True)
class Part:
    name: str
    got: Expr
    want: Expr | None = None
    start: Expr | None = None


@dataclass(frozen=True)
class Check:
    """As in support/case.h."""

    text: str
    where: Position
    kind: str = "mismatch"
    complaint: str = ""
    condition: Expr | None = None
    target: Expr | None = None
    parts: tuple[Part, ...] = ()
    leeway: ToleranceSpec | None = None
    any_order: bool = False
    allowance: MismatchAllowance | None = None
    spreads: bool = False
    is_open: bool = False
    element_size: int = 0
    reads: tuple[tuple[str, Expr], ...] = ()
    counts: tuple[tuple[str, Expr], ...] = ()


def _fields(name: str, values: Expr) -> Iterator[tuple[str, Expr]]:
    """Each scalar field of some values, or else the values themselves."""
    if not isinstance(values.type, Struct):
        yield name, values
        return
    for member in values.type.fields:
        yield from _fields(f"{name}.{member.name}", field(values, member.name) or values)


class Checks:
    def __init__(self, plan: Plan, contents: Contents, files: Files) -> None:
        self.plan, self.contents, self.files, self.items = plan, contents, files, plan.dataset.items
        # Zeros stand in for the results: they tell shapes and types, and nothing else is taken from them.
        self.moment = Snapshot(
            lambda name: np.zeros(self.items[name].nbytes, np.uint8), contents, cpu_target()
        )

    def translate(self, check: expected.Check, label: str) -> Check:
        reads: dict[str, Expr] = {}
        if isinstance(check, Assertion):
            condition = self._formula(check.formula, self.moment.scope_now(check.names), "final", reads)
            made = Check(" ".join(check.formula.text.split()), check.formula.position, condition=condition)
        else:
            made = self._expectation(check, label, reads)
        parts = (part for name, values in reads.items() for part in _fields(name, values))
        return replace(made, reads=tuple(part for part in parts if self._may_hold_poison(part[1])))

    def read_only(self, buffer: Buffer) -> Check:
        got = Expr("result", type=base_type(buffer.type), value=buffer.name)
        pairs = zip(_fields(buffer.name, got), _fields("", self._at_start(got)), strict=True)
        parts = tuple(Part(name, ours, theirs) for (name, ours), (_, theirs) in pairs)
        return Check(buffer.name, buffer.position, "modified", parts=parts, leeway=ToleranceSpec(exact=True))

    def _formula(self, formula: Formula, scope: Scope, bare: str, reads: dict[str, Expr]) -> Expr:
        return Translator(formula, self.moment, self.files, reads).translate(scope, bare)

    def _may_hold_poison(self, values: Expr) -> bool:
        """An input can only be given it by a copy, and small whole numbers equal it by chance too often."""
        scalar = values.type
        assert isinstance(scalar, Scalar)
        while values.operands:
            values = values.operands[0]
        item = self.items[str(values.value)]
        has_outputs = any(each.initial is None for each in self.items.values())
        is_followed = has_outputs and "uninitialized" not in self.plan.allow | item.allow
        return item.initial is None or (is_followed and scalar.size >= (2 if scalar.is_float else 4))

    def _at_start(self, view: Expr) -> Expr:
        """The same view of the initial contents."""
        if view.operation == "result":
            return constant(self.contents.initial(str(view.value)), str(view.value), self.files)
        return replace(view, operands=(self._at_start(view.operands[0]), *view.operands[1:]))

    def _expectation(self, check: Expectation, label: str, reads: dict[str, Expr]) -> Check:
        view, item = check.target, self.items[check.target.name]
        name = view.name if view.is_whole else view.text
        now = self.moment.scope_now(check.names)
        target = self._formula(view.formula, now, "final", reads)
        ends = counts_of(check, self.moment) if check.is_open else []
        counts = tuple((end.text, self._formula(end.formula, now, "final", reads)) for end in ends)
        parts = [Part(*part) for part in _fields(name, target)]
        made = Check(name, check.position, parts=tuple(parts), counts=counts)
        if isinstance(check.wanted, expected.Golden):
            wants = self._goldens(check, label)
            if isinstance(wants, Finding):
                return replace(made, kind=wants.kind, complaint=wants.title)
        else:
            wants = [values for _, values in _fields("", self._wanted(check, target, reads))]
        can_be_idle = item.initial and not check.leeway.is_given and _has_floats(target)
        parts = [
            replace(part, want=want, start=self._at_start(part.got) if can_be_idle else None)
            for part, want in zip(parts, wants, strict=True)
        ]
        uses_index = isinstance(check.wanted, expected.ExpectedFormula) and check.wanted.formula.uses_index
        is_fill = isinstance(check.wanted, expected.ExpectedData) and isinstance(
            check.wanted.recipe, FillRecipe
        )
        return replace(
            made,
            target=target if uses_index and check.is_open else None,
            parts=tuple(parts),
            leeway=check.leeway,
            any_order=check.any_order,
            allowance=check.allowance,
            spreads=uses_index or is_fill,
            is_open=check.is_open,
            element_size=0 if isinstance(item.type, Scalar) else item.type.size,
        )

    def _outline(self, check: Expectation) -> BufferView:
        return self.moment.select(check.target.name, check.target, self.moment.scope_now(check.names))

    def _wanted(self, check: Expectation, target: Expr, reads: dict[str, Expr]) -> Expr:
        scope, dtype, name = self.moment.scope_at_start(check.names), target.type, check.target.text
        assert dtype is not None
        value: Any
        match check.wanted:
            case expected.ExpectedData(FillRecipe(element=element)):
                value = np.frombuffer(element, dtype.storage).reshape(())
            case expected.ExpectedData(recipe):
                value = recipe.make(scope).array
            case expected.PythonReference() as reference:
                value = store(call_reference(reference, scope), dtype, name, reference.position)
            case expected.SameAs(other):
                now = self.moment.scope_now(check.names)
                return _alike(self._formula(other.formula, now, "final", reads), target, check)
            case expected.ExpectedFormula(formula):
                scope = scope if check.is_open else scope.with_shape(self._outline(check).shape)
                translator = Translator(formula, self.moment, self.files, reads)
                if translator.depends(formula.root, scope, "before"):
                    return _alike(translator.translate(scope, "before"), target, check)
                value = store(evaluate(formula, scope), dtype, name, formula.position)
            case _:
                return self._at_start(target)
        return constant(TypedArray(dtype, np.asarray(value)), f"{name}.expected", self.files)

    @cached_property
    def _inputs(self) -> InputFingerprint:
        return inputs_of(self.plan, self.contents)

    def _goldens(self, check: Expectation, label: str) -> list[Expr] | Finding:
        """The recorded values of each part, or else the failure that specrun would report."""
        folder, wants = self.plan.verdict.goldens, []
        assert folder is not None
        for part in self._outline(check).parts:
            try:
                entry = read_manifest(folder).get(golden_key(label, part.name))
                if entry is None:
                    return Finding("golden_missing", f"`{part.name}` had no golden when it was exported")
                if stale := staleness(check, entry, part, self._inputs):
                    return stale
                verify(folder, entry, column := open_golden(folder, entry))
            except DamagedGolden as damage:
                title = f"the golden of `{part.name}` cannot be used: {damage}"
                raise mistake(title, check.position, damage.mend) from None
            wants.append(
                constant(TypedArray(column.scalar, column.whole()), f"{part.name}.golden", self.files)
            )
        return wants


def _has_floats(values: Expr) -> bool:
    return values.type is not None and any(scalar.is_float for _, scalar in leaves(values.type))


def _alike(want: Expr, target: Expr, check: Expectation) -> Expr:
    ours, theirs = ([name for name, _ in _fields("", side)] for side in (target, want))
    if ours != theirs:
        title = f"`{check.target.text}` and what it is compared with do not have the same fields"
        raise mistake(title, check.position, "Compare one field with another, as in `p.mass`.")
    for (_, got), (_, wanted) in zip(_fields("", target), _fields("", want), strict=True):
        kind = wanted.type.name if wanted.type else ""
        if kind in ("c64", "c128", "u128") and got.type != wanted.type:
            title = f"an exported program cannot convert {kind} results to another type"
            raise mistake(title, check.position, "Give both sides one type.", kind="unsupported")
    return want
