"""Turn the entries of `vary` into domains, and report the mistakes in them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from specrun.data.buffers import Item
from specrun.data.conversion import single_number
from specrun.data.dataset import Dataset
from specrun.data.domains import Domain, Number, float_bounds, integer_bounds
from specrun.data.random_data import drawn_type
from specrun.dtypes import SCALARS, DType, Scalar, Struct, base_type, leaves
from specrun.formula.evaluation.evaluate import evaluate_integer, evaluate_numbers
from specrun.formula.scope import Scope
from specrun.results import Finding, Position, Problem, Problems, mistake, suggest
from specrun.spec.case import Case
from specrun.spec.document.nodes import PositionedList
from specrun.spec.matrix import shown
from specrun.spec.models.data import DataSourceSpec
from specrun.spec.models.forms import read_formula
from specrun.spec.models.params import Param
from specrun.spec.models.variations import SPECIAL_VALUES, RangeSpec, Variation
from specrun.spec.params import ParamResolver, term_of
from specrun.values import UnrepresentableValue, decode, encode, float_range

COMPLEX_PARTS = ("real", "imag")
_WITHOUT_INFINITY, _WITHOUT_NAN = ("f8e4m3", "f8e8m0", "f4e2m1"), ("f4e2m1",)


class EmptyDomain(Problem):
    """A range has no value. If its bounds or its type depend on params, it may have some with others."""


@dataclass(frozen=True)
class VariedField:
    """A buffer or array that varies, or a field of its struct, or one part of its complex values."""

    item: str
    path: tuple[str, ...]
    scalar: Scalar
    shape: tuple[int, ...]
    domain: Domain

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def check_variations(case: Case, dataset: Dataset, scope: Scope) -> None:
    """Raise `Problem` for the mistakes in `vary`."""
    problems = Problems()
    for name, variation in case.body.vary.items():
        formulas = variation.formulas if isinstance(variation, RangeSpec) else []
        may_be_empty = any(formula.names for formula in formulas) or _has_type_param(case, name)
        with problems.gather(), suppress(*[EmptyDomain] * may_be_empty):
            if name not in case.params:
                varied_fields(case, name, dataset, scope)
            elif isinstance(variation, RangeSpec):
                _check_param_range(case, name, variation)
            else:
                _check_param_choices(case, name, variation)
    problems.stop_if_any()


def _check_param_range(case: Case, name: str, variation: RangeSpec) -> None:
    if isinstance(own := case.params[name], str | list | complex | bool):
        mend = f"List the values to try, as in `{name}: [{shown(own)}]`."
        raise mistake(f"`{name}` is `{shown(own)}`, so it cannot have a range", variation.at, mend)
    if bound := next((formula for formula in variation.formulas if name in formula.names), None):
        mend = "Write a number, or a formula over other params."
        raise mistake(f"the range of `{name}` cannot depend on `{name}` itself", bound.position, mend)
    param_domain(name, variation, Scope(case.params, case.structs))


def _check_param_choices(case: Case, name: str, choices: PositionedList[Param]) -> None:
    resolver = ParamResolver(case.terms, case.body.types)
    is_a_type = any(model.type == name for model in case.body.buffers.values())
    for node in choices:
        value = resolver.value_of(term_of(node, name, case.terms, case.body.types))
        if is_a_type:
            case.type_named(shown(value), node.at)
        elif isinstance(value, str) and not isinstance(case.params[name], str):
            mend = suggest(value, case.params, "params")
            raise mistake(f"`{name}` is not a word, and `{value}` is not a param", node.at, mend)


def _has_type_param(case: Case, name: str) -> bool:
    model = case.body.buffers.get(name)
    return bool(model and (model.type in case.params or not model.type))


def param_domain(name: str, variation: RangeSpec, scope: Scope) -> Domain:
    """Floats are those of f32 where that has enough of them, so that a kernel receives them unchanged."""
    low, high = _bounds(variation, scope)
    if variation.multiple_of or (isinstance(low, int) and isinstance(high, int)):
        _refuse_specials(variation, f"`{name}` takes whole numbers", "Write a bound with a point, as `1.0`.")
        return _integers(name, variation, low, high, scope)
    least, greatest = float_bounds(low, high, SCALARS["f32"], variation.subnormal)
    fits = least < greatest and max(-low, high) <= float_range(SCALARS["f32"])[1]
    return _floats(name, variation, low, high, SCALARS["f32" if fits else "f64"])


def varied_fields(case: Case, key: str, dataset: Dataset, scope: Scope) -> dict[str, VariedField]:
    """The fields that one entry of `vary` covers, by their names, such as `x` or `p.mass`."""
    (name, *given), at = key.split("."), case.body.vary.where_key(key)
    item = dataset.items[name]
    if item.initial is None:
        mend = f"If a kernel reads `{name}`, give it contents, as in `fill: 0`. Otherwise remove this entry."
        raise mistake(f"`{name}` is an output, so it has no values to vary", at, mend)
    _check_path(item, given, case.body.buffers.get(name), at)
    fields: dict[str, VariedField] = {}
    for path, scalar in leaves(item.type):
        if list(path[: len(given)]) == given:
            fields |= dict(_fields_of(item, path, scalar, case.body.vary[key], scope, at))
    return fields


def _fields_of(
    item: Item, path: tuple[str, ...], scalar: Scalar, variation: Variation, scope: Scope, at: Position
) -> Iterator[tuple[str, VariedField]]:
    name, sample = ".".join((item.name, *path)), np.empty(0, item.type.storage)
    if scalar.kind == "ptr":
        raise mistake(f"`{name}` holds pointers, which cannot vary", at, "Vary only numbers.")
    for step in path:
        if sample.ndim > 1:
            raise mistake(f"`{name}` is in an array of structs inside a struct, and cannot vary", at)
        sample = sample[step]
    part = drawn_type(scalar)
    domain = _value_domain(name, variation, part, scope)
    for suffix in [(each,) for each in COMPLEX_PARTS] if scalar.kind == "complex" else [()]:
        field = VariedField(item.name, (*path, *suffix), part, item.shape + sample.shape[1:], domain)
        yield ".".join((name, *suffix)), field


def _check_path(item: Item, path: list[str], source: DataSourceSpec | None, at: Position) -> None:
    dtype: DType = item.type
    for step in path:
        struct = base_type(dtype)
        if not (isinstance(struct, Struct) and (field := struct.field(step))):
            known = [each.name for each in struct.fields] if isinstance(struct, Struct) else []
            raise mistake(f"`{item.name}` has no field `{step}`", at, suggest(step, known, "fields"))
        if not (source and source.fields):
            mend = f"Give `{item.name}` its contents under `fields`, or vary all of it."
            raise mistake(f"the field `{step}` has no source of its own to replace", at, mend)
        dtype, source = field.type, source.fields[step]


def _value_domain(name: str, variation: Variation, scalar: Scalar, scope: Scope) -> Domain:
    if not isinstance(variation, RangeSpec):
        choices = _choices(name, variation, scalar, scope)
        finite = [each for each in choices if math.isfinite(each)] or [0]
        has_nan = any(map(math.isnan, choices))
        return Domain(min(finite), max(finite), scalar if scalar.is_float else None, 1, choices, has_nan)
    low, high = _bounds(variation, scope)
    if not scalar.is_float:
        _refuse_specials(variation, f"`{name}` holds {scalar.name} values", "Remove it.")
        return _integers(name, variation, max(low, scalar.bounds[0]), min(high, scalar.bounds[1]), scope)
    if variation.multiple_of:
        exact = min(2 << scalar.mantissa, float_range(scalar)[1])
        domain = _integers(name, variation, max(low, -exact), min(high, exact), scope)
    else:
        domain = _floats(name, variation, low, high, scalar)
    has_nan, has_inf = scalar.name not in _WITHOUT_NAN, scalar.name not in _WITHOUT_INFINITY
    return replace(domain, nan=variation.nan and has_nan, inf=variation.inf and has_inf)


def _choices(name: str, listed: PositionedList[Param], scalar: Scalar, scope: Scope) -> tuple[Number, ...]:
    choices: list[Number] = []
    for node in listed:
        value = None if isinstance(node, list) else evaluate_numbers(read_formula(node, name), scope)
        if not isinstance(value, int | float):
            raise mistake(f"each choice for `{name}` must be one number", node.at, "Write it as `[0, 1, 5]`.")
        try:
            stored = decode(scalar, encode(scalar, [value])).item()
        except UnrepresentableValue as error:
            raise EmptyDomain(
                Finding("spec", f"{value} {error.reason}, so it does not fit `{name}`", node.at)
            ) from None
        choices.append(stored + 0)
    return tuple(dict.fromkeys(choices))


def _bounds(variation: RangeSpec, scope: Scope) -> tuple[Number, Number]:
    return single_number(variation.min, scope, "`min`"), single_number(variation.max, scope, "`max`")


def _integers(name: str, variation: RangeSpec, low: Number, high: Number, scope: Scope) -> Domain:
    step = evaluate_integer(variation.multiple_of, scope, "`multiple_of`") if variation.multiple_of else 1
    if step < 1:
        raise mistake(f"`multiple_of` cannot be {step}", variation.where("multiple_of"), "Give 1 or more.")
    return _unless_empty(name, variation, Domain(*integer_bounds(low, high, step), step=step))


def _floats(name: str, variation: RangeSpec, low: Number, high: Number, scalar: Scalar) -> Domain:
    flags: Mapping[str, bool] = {key: getattr(variation, key) for key in SPECIAL_VALUES}
    least, greatest = float_bounds(low, high, scalar, variation.subnormal)
    return _unless_empty(name, variation, Domain(least, greatest, scalar, 1, (), **flags))


def _unless_empty(name: str, variation: RangeSpec, domain: Domain) -> Domain:
    if domain.low <= domain.high:
        return domain
    what = f"multiple of {domain.step}" if domain.step > 1 else "value"
    title = f"`{name}` can have no {what} from {variation.min} to {variation.max}"
    raise EmptyDomain(Finding("spec", title, variation.at, mend="Widen the range."))


def _refuse_specials(variation: RangeSpec, reason: str, mend: str) -> None:
    for key in SPECIAL_VALUES:
        if getattr(variation, key):
            raise mistake(f"`{key}` is for floats, and {reason}", variation.where(key), mend)
