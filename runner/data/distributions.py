"""Builds a recipe from the settings under a spec's `random` key."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from specrun.data.conversion import ConversionTarget, single_number
from specrun.data.random_data import (
    Normal,
    Permutation,
    UniformFloats,
    UniformIntegers,
    drawn_type,
    stream_key,
)
from specrun.data.recipes import Recipe, StructRecipe
from specrun.dtypes import Scalar, Struct, base_type
from specrun.formula.evaluation.evaluate import evaluate_integer
from specrun.results import mistake
from specrun.values import float_range

if TYPE_CHECKING:
    from specrun.formula.scope import Scope
    from specrun.spec.models.data import DataSourceSpec, RandomSpec


def random_recipe(source: DataSourceSpec, target: ConversionTarget, scope: Scope) -> Recipe:
    shape, base, settings = target.needed_shape("`random`"), base_type(target.type), source.random
    assert settings is not None
    if isinstance(base, Struct):
        inner = replace(target, shape=shape + target.type.storage.shape)
        parts = {
            part.name: replace(inner, name=f"{target.name}.{part.name}", type=part.type)
            for part in base.fields
        }
        fields = {name: random_recipe(source, part, scope) for name, part in parts.items()}
        return StructRecipe(target.name, target.type, shape, target.position, fields)
    if base.kind == "ptr":
        raise mistake(
            f"`{target.name}` holds pointers, which cannot be random", target.position, "Use `pointers`."
        )
    seed = evaluate_integer(source.random_seed, scope, "`seed`") if source.random_seed else 0
    head = (target.name, target.type, shape, target.position, stream_key(target.name, seed))
    if settings.permutation:
        _check_permutation(base, math.prod(shape + target.type.storage.shape), target)
        return Permutation(*head)
    scalar = drawn_type(base)
    if settings.std:
        return Normal(*head, *_range_in_floats(scalar), *_normal_parameters(settings, scope))
    low, high = _range(settings, scalar, scope)
    if scalar.is_float:
        return UniformFloats(*head, *_uniform_parameters(scalar, float(low), float(high), settings))
    return UniformIntegers(*head, int(low), int(high))


def _setting(settings: RandomSpec, key: str, scope: Scope) -> Any:
    return single_number(getattr(settings, key), scope, f"`{key}`")


def _normal_parameters(settings: RandomSpec, scope: Scope) -> tuple[float, float]:
    mean, std = _setting(settings, "mean", scope), _setting(settings, "std", scope)
    if std < 0:
        raise mistake(
            f"`std` is {std}, but a spread cannot be negative", settings.where("std"), "Remove the minus."
        )
    return float(mean), float(std)


def _range(settings: RandomSpec, scalar: Scalar, scope: Scope) -> tuple[Any, Any]:
    ends = {key: _setting(settings, key, scope) for key in ("min", "max")}
    least, greatest = _range_in_floats(scalar) if scalar.is_float else scalar.bounds
    for key, value in ends.items():
        if not least <= value <= greatest:
            mend = f"Keep it within {least} to {greatest}{'' if scalar.is_float else ' (`max` is included)'}."
            raise mistake(f"`{key}` is {value}, which does not fit {scalar.name}", settings.where(key), mend)
        if not scalar.is_float and value % 1:
            title = f"`{key}` is {value}, but {scalar.name} holds whole numbers"
            raise mistake(title, settings.where(key), "Write a whole number, or use a float type.")
    if ends["min"] > ends["max"]:
        raise mistake(
            f"`min` is {ends['min']}, above `max`, which is {ends['max']}", settings.at, "Swap them."
        )
    return ends["min"], ends["max"]


def _uniform_parameters(
    scalar: Scalar, low: float, high: float, settings: RandomSpec
) -> tuple[float, float, float, float]:
    """The least value, greatest value, middle and step of a uniform distribution over [low, high)."""
    if low == high:
        return low, high, low, 0.0
    least, greatest = -round_down(scalar, -low), round_down(scalar, math.nextafter(high, -math.inf))
    if least > greatest:
        title = f"no {scalar.name} value lies between {low} and {high}"
        raise mistake(title, settings.at, "Widen the range, or use a finer type.")
    # Halved first, so that the widest range does not overflow.
    step = (high / 2 - low / 2) * 2.0 ** (-52 if scalar.size == 8 else -31)
    return least + 0.0, greatest + 0.0, low / 2 + high / 2, step


def round_down(scalar: Scalar, value: float) -> float:
    """The greatest value of a float type that is not above this one."""
    exponent = max(math.frexp(value)[1] - 1, scalar.min_exponent) - scalar.mantissa
    if value < 0 and math.ldexp(value, -exponent) == 0:
        return -math.ldexp(1, exponent)
    return math.ldexp(math.floor(math.ldexp(value, -exponent)), exponent)


@lru_cache
def _range_in_floats(scalar: Scalar) -> tuple[float, float]:
    """The least and greatest finite values that both the type and f64 can represent."""
    if not scalar.is_float:
        low, high = scalar.bounds
        return float(low), float(high) if high < 2**53 else float(np.nextafter(float(high), 0))
    return float_range(scalar)


def _check_permutation(scalar: Scalar, count: int, target: ConversionTarget) -> None:
    last = 2 ** (scalar.mantissa + 1) if scalar.is_float else scalar.bounds[1]
    if scalar.kind == "complex" or count - 1 > last:
        title = f"{scalar.name} cannot hold a permutation of 0 to {count - 1:,}"
        raise mistake(title, target.position, "Use a type such as `i32`.")
