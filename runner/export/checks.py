"""Convert a plan's checks into data for the exported program.

Expected values and tolerances are computed here, by the code that `specrun apply` uses. The program computes
only what depends on results.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.evaluation_errors import evaluates_with_other_results, slice_end_results
from specrun.checks.expected.atols import given_atols
from specrun.checks.expected.expected_values import expected_value
from specrun.checks.expected.python_reference import call_reference
from specrun.checks.goldens.changes import staleness
from specrun.checks.goldens.files import open_golden, verify
from specrun.checks.goldens.fingerprint import InputFingerprint, fingerprint_inputs
from specrun.checks.goldens.manifest import DamagedGolden, read_manifest
from specrun.checks.kinds.expectation import rule_for, rules_for
from specrun.checks.outputs.chunked_arrays import ChunkedArray, HostArray
from specrun.checks.outputs.snapshot import BufferView, Snapshot, field_arrays
from specrun.data.buffers import Buffer
from specrun.data.contents import Contents
from specrun.data.conversion import store
from specrun.data.recipes import FillRecipe
from specrun.dtypes import Scalar, Struct, base_type, leaves
from specrun.export.folder import ExportFiles
from specrun.export.formulas import Expr, FormulaExporter, constant, field
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan import expected
from specrun.plan.expected import Assertion, Check, Expectation, MismatchAllowance
from specrun.plan.model import Plan
from specrun.plan.naming import golden_key
from specrun.results import Finding, Position, mistake
from specrun.values import TypedArray


@dataclass(frozen=True)
class ExportedField:
    """One scalar field that is compared. `ComparedField` in support/case.h describes the attributes."""

    name: str
    got: Expr
    expected: Expr | None = None
    tolerance: tuple[Expr, ...] = ()
    estimates_atol: bool = False
    initial: Expr | None = None


@dataclass(frozen=True)
class ExportedCheck:
    """An `assert` or an entry of `expect`. `Check` in support/case.h describes the attributes."""

    text: str
    where: Position
    kind: str = "mismatch"
    known_failure: str = ""
    condition: Expr | None = None
    target: Expr | None = None
    fields: tuple[ExportedField, ...] = ()
    allowance: MismatchAllowance | None = None
    any_order: bool = False
    broadcasts: bool = False
    has_dynamic_size: bool = False
    blames_results: bool = False
    element_size: int = 0
    reads: tuple[tuple[str, Expr], ...] = ()
    counts: tuple[tuple[str, Expr], ...] = ()


@dataclass(frozen=True)
class _ExpectedField:
    """How the program gets the expected values of one field. `known` has them if no result affects them."""

    values: Expr
    known: ChunkedArray | None = None


def _fields(name: str, values: Expr) -> Iterator[tuple[str, Expr]]:
    """The name and values of each scalar field. Values that are not structs are their own only field."""
    if not isinstance(values.type, Struct):
        yield name, values
        return
    for member in values.type.fields:
        yield from _fields(f"{name}.{member.name}", field(values, member.name) or values)


class CheckExporter:
    """Converts the checks of one plan, and adds their expected values to the files of the export."""

    def __init__(self, plan: Plan, contents: Contents, files: ExportFiles) -> None:
        self.plan, self.contents, self.files, self.items = plan, contents, files, plan.dataset.items
        # The results are not known yet. Zeros take their place, and only their shapes and types are used.
        self.snapshot = Snapshot(lambda name: np.zeros(self.items[name].nbytes, np.uint8), contents)

    def export(self, check: Check, label: str) -> ExportedCheck:
        reads: dict[str, Expr] = {}
        if isinstance(check, Assertion):
            made = ExportedCheck(
                " ".join(check.formula.text.split()),
                check.formula.position,
                condition=self._formula(check.formula, self.snapshot.scope_now(check.names), "final", reads),
                blames_results=evaluates_with_other_results(check, self.snapshot),
            )
        else:
            made = self._expectation(check, label, reads)
        fields = (each for name, values in reads.items() for each in _fields(name, values))
        return replace(made, reads=tuple(each for each in fields if self._may_contain_poison(each[1])))

    def read_only(self, buffer: Buffer) -> ExportedCheck:
        """The check that a read-only buffer still has its initial contents."""
        got = Expr("result", type=base_type(buffer.type), value=buffer.name)
        fields = (ExportedField(name, each, self._at_start(each)) for name, each in _fields(buffer.name, got))
        return ExportedCheck(buffer.name, buffer.position, "modified", fields=tuple(fields))

    def _formula(self, formula: Formula, scope: Scope, when: str, reads: dict[str, Expr]) -> Expr:
        return FormulaExporter(formula, self.snapshot, self.files, reads).export(scope, when)

    def _may_contain_poison(self, values: Expr) -> bool:
        """Whether to search these values for the poison that marks unwritten outputs.

        An input contains it only if a kernel copied it there. Inputs of narrow types are not searched, since
        they equal it by chance too often.
        """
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

    def _expectation(self, check: Expectation, label: str, reads: dict[str, Expr]) -> ExportedCheck:
        view, item = check.target, self.items[check.target.name]
        name = view.name if view.is_whole else view.text
        now = self.snapshot.scope_now(check.names)
        target = self._formula(view.formula, now, "final", reads)
        ends = slice_end_results(check, self.snapshot) if check.is_open else []
        counts = tuple((end.text, self._formula(end.formula, now, "final", reads)) for end in ends)
        fields = [ExportedField(*each) for each in _fields(name, target)]
        made = ExportedCheck(name, check.position, fields=tuple(fields), counts=counts)
        source = self._expected(check, label, target, reads)
        if isinstance(source, Finding):
            return replace(made, kind=source.kind, known_failure=source.title)
        known = [each.known for each in source if each.known is not None]
        rules = self._rules(check, known) if known else None
        could_pass_at_start = item.initial and not check.tolerance.is_given and _has_floats(target)
        for index, each in enumerate(fields):
            initial = self._at_start(each.got) if could_pass_at_start else None
            each = replace(each, expected=source[index].values, initial=initial)
            fields[index] = self._with_tolerance(each, check, index, rules[index] if rules else None)
        uses_index = (
            isinstance(check.expected, expected.ExpectedFormula) and check.expected.formula.uses_index
        )
        is_fill = isinstance(check.expected, expected.ExpectedData) and isinstance(
            check.expected.recipe, FillRecipe
        )
        return replace(
            made,
            target=target if uses_index and check.is_open else None,
            fields=tuple(fields),
            any_order=check.any_order,
            allowance=check.allowance,
            broadcasts=uses_index or is_fill,
            has_dynamic_size=check.is_open,
            blames_results=(check.is_open or not known)
            and evaluates_with_other_results(check, self.snapshot),
            element_size=0 if isinstance(item.type, Scalar) else item.type.size,
        )

    def _rules(self, check: Expectation, arrays: list[ChunkedArray]) -> list[ComparisonRule] | None:
        """The rule for each field, or None if the shapes do not agree, which the program reports."""
        if check.is_open:
            # The program requires the results to have the size of the expected values, unless those repeat.
            if not isinstance(self.items[check.target.name].type, Scalar) or not arrays[0].shape:
                return None
            return [rule_for(check, array, array.shape, 1, self.snapshot) for array in arrays]
        target, fitted = self._outline(check), []
        for values, part in zip(arrays, target.parts, strict=True):
            if values.size == part.values.size:
                fitted.append(values)
                continue
            try:
                fitted.append(HostArray(values.scalar, np.broadcast_to(values.whole(), part.values.shape)))
            except ValueError:
                return None
        return rules_for(check, target, fitted, self.snapshot)

    def _with_tolerance(
        self, exported: ExportedField, check: Expectation, index: int, rule: ComparisonRule | None
    ) -> ExportedField:
        """Add the rule's tolerance. With no rule, the program completes `atol` once it knows the values."""
        scalar, spec, estimates_atol = exported.got.type, check.tolerance, False
        assert isinstance(scalar, Scalar)
        atol: Any
        if rule is None:
            rule = ComparisonRule(spec, HostArray(scalar, np.zeros(0, scalar.storage)))
            estimates_atol, atol = rule.has_default_atol, rule.lower_bounds[0].atol
            if spec.atol_formula and scalar.is_float:
                shape = () if check.is_open else self._outline(check).parts[index].values.shape
                atol = given_atols(check, shape, self.snapshot)
        else:
            atol = rule.all_atols()
        if rule.is_exact:
            return exported
        settings = astuple(replace(rule.lower_bounds[0], atol=np.ravel(atol)))
        numbers = (
            each if np.size(each) != 1 or each is None else np.asarray(each).item() for each in settings
        )
        tolerance = tuple(constant(each, f"{exported.name}.tolerance", self.files) for each in numbers)
        return replace(exported, tolerance=tolerance, estimates_atol=estimates_atol)

    def _outline(self, check: Expectation) -> BufferView:
        """The checked view, for its shape and layout only."""
        return self.snapshot.select(check.target.name, check.target, self.snapshot.scope_now(check.names))

    def _expected(
        self, check: Expectation, label: str, target: Expr, reads: dict[str, Expr]
    ) -> list[_ExpectedField] | Finding:
        """The expected values of each field, or the failure to report if a golden is missing or stale."""
        scope, now = self.snapshot.scope_at_start(check.names), self.snapshot.scope_now(check.names)
        dtype, name = target.type, check.target.text
        assert dtype is not None
        value: Any
        match check.expected:
            case expected.Golden():
                return self._goldens(check, label)
            case expected.ExpectedData(FillRecipe(element=element)):
                value = np.frombuffer(element, dtype.storage).reshape(())
            case expected.ExpectedData(recipe):
                value = recipe.make(scope).array
            case expected.PythonReference() as reference:
                value = store(call_reference(reference, scope), dtype, name, reference.position)
            case expected.SameAs(other):
                return _comparable(self._formula(other.formula, now, "final", reads), target, check)
            case expected.ExpectedFormula(formula):
                scope = scope if check.is_open else scope.with_shape(self._outline(check).shape)
                exporter = FormulaExporter(formula, self.snapshot, self.files, reads)
                if exporter.depends_on_results(formula.root, scope, "before"):
                    return _comparable(exporter.export(scope, "before"), target, check)
                value = store(expected_value(formula, scope, dtype), dtype, name, formula.position)
            case _:
                if check.is_open:
                    return _comparable(self._at_start(target), target, check)
                initial = self.snapshot.initial_arrays(check.target.name, check.target, now)
                return _known(self._at_start(target), initial)
        data = TypedArray(dtype, np.asarray(value))
        return _known(constant(data, f"{name}.expected", self.files), field_arrays(data))

    @cached_property
    def _inputs(self) -> InputFingerprint:
        return fingerprint_inputs(self.plan, self.contents)

    def _goldens(self, check: Expectation, label: str) -> list[_ExpectedField] | Finding:
        """The recorded values of each field, or else the failure that specrun would report."""
        folder, known = self.plan.verdict.goldens, []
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
            data = TypedArray(column.scalar, column.whole())
            known += _known(constant(data, f"{part.name}.golden", self.files), field_arrays(data))
        return known


def _has_floats(values: Expr) -> bool:
    return values.type is not None and any(scalar.is_float for _, scalar in leaves(values.type))


def _known(values: Expr, arrays: list[ChunkedArray]) -> list[_ExpectedField]:
    return [_ExpectedField(each, array) for (_, each), array in zip(_fields("", values), arrays, strict=True)]


def _comparable(values: Expr, target: Expr, check: Expectation) -> list[_ExpectedField]:
    """Split values that depend on results into fields. It is an error if they do not suit the target."""
    ours, theirs = ([name for name, _ in _fields("", side)] for side in (target, values))
    if ours != theirs:
        title = f"`{check.target.text}` and what it is compared with do not have the same fields"
        raise mistake(title, check.position, "Compare one field with another, as in `p.mass`.")
    for (_, got), (_, other) in zip(_fields("", target), _fields("", values), strict=True):
        kind = other.type.name if other.type else ""
        if kind in ("c64", "c128", "u128") and got.type != other.type:
            title = f"an exported program cannot convert {kind} results to another type"
            raise mistake(title, check.position, "Give both sides one type.", kind="unsupported")
    return [_ExpectedField(each) for _, each in _fields("", values)]
