"""The inputs that `vary` allows for one case, and the case that each of them makes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from specrun.data.contents import Contents
from specrun.data.dataset import Dataset
from specrun.data.declare import declare
from specrun.data.domains import Domain
from specrun.explore.inputs.answers import Answers
from specrun.explore.inputs.dependencies import held_params
from specrun.explore.inputs.nodes import CaseOrigin, WrittenNodes, changed
from specrun.explore.inputs.patterns import Pattern, Spread, constant, shortest
from specrun.formula.evaluation.evaluate import evaluate_condition
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.plan.variations import COMPLEX_PARTS, VariedField, param_domain, varied_fields
from specrun.spec.case import Case, ParamValue
from specrun.spec.document.nodes import MapNode, PositionedDict
from specrun.spec.matrix import shown
from specrun.spec.models.base import empty_mapping
from specrun.spec.models.data import FILE_SETTINGS, SOURCES, ArraySpec, BufferSpec
from specrun.spec.models.variations import RangeSpec, Variation
from specrun.spec.params import ParamResolver, term_of

# What a param can be: a number of a domain, or one of a list.
ParamOptions = Domain | list[ParamValue]
ChooseParam = Callable[[str, ParamOptions], ParamValue]

# Up to this many values are written as a list, which is easier to read than a formula.
MAX_LISTED = 16
_OF_THE_SOURCE = (*SOURCES, *FILE_SETTINGS, "seed")
_CACHED_SETTINGS = 64


@dataclass(frozen=True)
class ParamSetting:
    """One choice of the varied params. `case` has all params evaluated, and its data still as written."""

    params: Mapping[str, ParamValue]
    options: Mapping[str, ParamOptions]
    case: Case


@dataclass(frozen=True, eq=False)
class TryInputs:
    """The inputs of one try. A field without a pattern in `data` has the values that the spec gives it."""

    setting: ParamSetting
    fields: Mapping[str, VariedField]
    data: Mapping[str, Pattern] = field(default_factory=dict)
    orders: int = 0

    @cached_property
    def key(self) -> str:
        """A text that is the same for the same params and data."""
        return repr((sorted(self.setting.params.items()), sorted(self.data.items())))

    @property
    def shown_params(self) -> str:
        return ", ".join(f"{name} = {shown(value)}" for name, value in self.setting.params.items())

    @property
    def choices(self) -> list[str]:
        """The params that come from a list, each with its value."""
        listed = (name for name, options in self.setting.options.items() if isinstance(options, list))
        return [f"{name} = {shown(self.setting.params[name])}" for name in listed]

    def with_data(self, name: str, pattern: Pattern) -> TryInputs:
        return replace(self, data={**self.data, name: pattern})


class _VaryingResolver(ParamResolver):
    """Chooses each varied param when it is first needed, so that bounds may use other params."""

    def __init__(self, case: Case, varied: Mapping[str, Variation], choose: ChooseParam) -> None:
        super().__init__(
            {name: [] if name in varied else term for name, term in case.terms.items()}, case.body.types
        )
        self._varied, self._choose = varied, choose
        self.options: dict[str, ParamOptions] = {}

    def param(self, name: str) -> ParamValue:
        if name in self._varied and name not in self._values:
            with self._waiting_for(name):
                self.options[name] = self._options(name, self._varied[name])
                self._values[name] = self._choose(name, self.options[name])
        return super().param(name)

    def _options(self, name: str, variation: Variation) -> ParamOptions:
        if not isinstance(variation, RangeSpec):
            return [self.value_of(term_of(each, name, self._terms, self._types)) for each in variation]
        scopes: list[Scope] = [self.scope_for(formula) for formula in variation.formulas]
        return param_domain(name, variation, scopes[-1])


class InputSpace:
    """The inputs of one case. The params in `overridden` do not vary, and nor do those in `held`."""

    def __init__(self, case: Case, dataset: Dataset, overridden: Collection[str]) -> None:
        self.case, self._dataset, self.written = case, dataset, WrittenNodes()
        self.origin = origin = CaseOrigin.of(case)
        self.held = held_params(case, origin.spec, origin.entry) if origin.entry else {}
        vary, pinned = case.body.vary, {*overridden, *self.held}
        self._params = {
            name: each for name, each in vary.items() if name in case.params and name not in pinned
        }
        # An entry for a field comes after one for its whole buffer, which it overrides.
        self._keys = sorted((key for key in vary if key not in case.params), key=lambda key: key.count("."))
        self.names = [*self._params, *self._keys]
        self.has_fields = bool(self._keys)
        self.answers = Answers(case, self.names)
        self._body = self.answers.for_tries(case.body).model_copy(update={"vary": empty_mapping()})
        self._first_fields = self._fields_in(dataset)
        self._cached_fields: dict[str, dict[str, VariedField]] = {}

    def as_written(self, orders: int) -> TryInputs:
        params = {name: self.case.params[name] for name in self._params}
        return TryInputs(ParamSetting(params, {}, self.case), self._first_fields, {}, orders)

    def setting(self, choose: ChooseParam) -> ParamSetting | None:
        """Choose the params.

        Returns None if `where` excludes them, and raises `Problem` if they are invalid.
        """
        resolver, where = _VaryingResolver(self.case, self._params, choose), self.case.body.where_
        if where and not evaluate_condition(where, resolver.scope_for(where)):
            return None
        params, structs = resolver.everything()
        varied = {name: params[name] for name in self._params}
        return ParamSetting(varied, resolver.options, replace(self.case, params=params, structs=structs))

    def fields(self, setting: ParamSetting) -> Mapping[str, VariedField]:
        """The shape and domain that each varied field has with these params. May raise `Problem`."""
        if not (self._params and self._keys):
            return self._first_fields
        if (key := repr(setting.params)) not in self._cached_fields:
            if len(self._cached_fields) > _CACHED_SETTINGS:
                self._cached_fields.clear()
            self._cached_fields[key] = self._fields_in(
                declare(replace(setting.case, body=self._placeholders))
            )
        return self._cached_fields[key]

    def moved_to(self, inputs: TryInputs, params: Mapping[str, ParamValue]) -> TryInputs | None:
        """The same inputs with some other params. All values are moved into their new domains."""
        preferred = {**inputs.setting.params, **params}

        def choose(name: str, options: ParamOptions) -> ParamValue:
            value: Any = preferred[name]
            if isinstance(options, list):
                return value if value in options else options[0]
            return options.nearest(value)

        if not (setting := self.setting(choose)):
            return None
        fields = self.fields(setting)
        data = {name: inputs.data.get(name, constant(0)).within(each.domain) for name, each in fields.items()}
        return TryInputs(setting, fields, data, inputs.orders)

    def case_for(self, inputs: TryInputs) -> Case:
        return replace(inputs.setting.case, body=self._body_with(self.declarations(inputs)))

    def declarations(self, inputs: TryInputs) -> dict[str, MapNode]:
        """The entries of `buffers` and `arrays` that give these inputs their data."""
        sources: dict[str, dict[tuple[str, ...], dict[str, object]]] = {}
        for name, pattern in inputs.data.items():
            each = inputs.fields[name]
            sources.setdefault(each.item, {})[each.path] = _source(pattern, each)
        return {name: self._declaration(name, by_path) for name, by_path in sources.items()}

    @cached_property
    def _placeholders(self) -> Any:
        """The body with data that fits any params, from which to learn the shapes and types."""
        data = {name: constant(0) for name in self._first_fields}
        return self._body_with(self.declarations(replace(self.as_written(0), data=data)))

    def _fields_in(self, dataset: Dataset) -> dict[str, VariedField]:
        scope = Contents(dataset).scope()
        return {
            name: each
            for key in self._keys
            for name, each in varied_fields(self.case, key, dataset, scope).items()
        }

    def _body_with(self, declarations: Mapping[str, MapNode]) -> Any:
        update: dict[str, PositionedDict[Any]] = {}
        for key, model in (("buffers", BufferSpec), ("arrays", ArraySpec)):
            entries: PositionedDict[Any] = getattr(self._body, key)
            if new := {
                name: model.from_node(node, name) for name, node in declarations.items() if name in entries
            }:
                update[key] = entries.overridden_by(entries)
                update[key].update(new)
        return self._body.model_copy(update=update) if update else self._body

    def _declaration(self, name: str, sources: Mapping[tuple[str, ...], Mapping[str, object]]) -> MapNode:
        body = self.case.body
        model = body.buffers.get(name) or body.arrays[name]
        node = self.written.at(model.at)
        if not (model.shape or getattr(model, "like", None)):
            node = changed(node, {"shape": self._shape_of(name, model.formula)})
        return _with_sources(changed(node, {}, ["channels"] * (name in body.buffers)), sources)

    def _shape_of(self, name: str, formula: Formula | None) -> object:
        """The shape of a buffer that had it from its data."""
        item = self._dataset.items[name]
        if formula and formula.names and not item.type.storage.shape:
            return f"({formula.text}).shape"
        return list(item.shape) if len(item.shape) > 1 else item.shape[0]


def _source(pattern: Pattern, each: VariedField) -> dict[str, object]:
    if each.path[-1:] and each.path[-1] in COMPLEX_PARTS:
        return {"formula": pattern.formula(each.size, each.scalar)}
    if isinstance(pattern, Spread) and isinstance(pattern.numbers, tuple) and not pattern.numbers[1:]:
        return {"fill": shortest(pattern.numbers[0], each.scalar)}
    if each.size > MAX_LISTED:
        return {"formula": pattern.formula(each.size, each.scalar)}
    numbers = [shortest(number, each.scalar) for number in pattern.values(each.size, each.scalar).tolist()]
    return {"values": numbers} if len(set(map(str, numbers))) > 1 else {"fill": numbers[0] if numbers else 0}


def _with_sources(node: MapNode, sources: Mapping[tuple[str, ...], Mapping[str, object]]) -> MapNode:
    """Replace the source of a buffer, or those of some fields of its struct."""
    if () in sources:
        return changed(node, sources[()], _OF_THE_SOURCE)
    if sources.keys() == {(part,) for part in COMPLEX_PARTS}:
        real, imaginary = (sources[part,]["formula"] for part in COMPLEX_PARTS)
        return changed(node, {"formula": f"({real}) + 1j * ({imaginary})"}, _OF_THE_SOURCE)
    written = node.get("fields")
    fields = written if isinstance(written, MapNode) else MapNode(node.at)
    new = {}
    for name in dict.fromkeys(path[0] for path in sources):
        inner = old if isinstance(old := fields.get(name), MapNode) else MapNode(node.at)
        new[name] = _with_sources(
            inner, {path[1:]: each for path, each in sources.items() if path[0] == name}
        )
    return changed(node, {"fields": changed(fields, new)}, _OF_THE_SOURCE)
