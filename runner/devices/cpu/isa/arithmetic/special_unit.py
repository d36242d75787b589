"""The GPU's special function unit, which interpolates in tables. It flushes subnormals, except in `tanh`.

`python -m tests.conformance.fit` computes the coefficients in interpolation.csv from a GPU's results.
"""

from __future__ import annotations

import csv
import math
from functools import cache
from itertools import accumulate
from pathlib import Path

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import F32, F64, I32, I64, Value
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, SINGLE, FloatFormat
from specrun.devices.cpu.isa.arithmetic.packed import least

COEFFICIENTS = Path(__file__).with_name("interpolation.csv")
OFFSET_BITS = 17
SUM_BITS = 41
# How many parabolas `tanh` has between each power of two and the next.
TANH_SEGMENTS = (1, 1, 1, 2, 2, 4, 4, 4, 8, 16, 8)
TANH_FIRST_EXPONENT = -8

_FRACTION = (1 << SINGLE.fraction) - 1
_SQUARE_DROPS = 19
_LOGARITHM_BITS = 36


@cache
def _coefficients(function: str) -> list[int]:
    rows = csv.reader(COEFFICIENTS.read_text().splitlines())
    return [int(number) for name, *numbers in rows if name == function for number in numbers]


def square(offset: Value) -> Value:
    """Square a number as the hardware does, which omits the partial products of the low bits."""
    total = offset.like(0)
    for bit in range(_SQUARE_DROPS // 2 + 1, OFFSET_BITS):
        row = ((offset & (1 << bit) - 1) >> _SQUARE_DROPS - 1 - bit) + (1 << 2 * bit - _SQUARE_DROPS)
        total += (offset >> bit & 1) * row
    return total


def _interpolate(function: str, place: Value) -> Value:
    """Evaluate a table of parabolas. The high bits of `place` select one, and the low bits a point on it."""
    row = place.code.table(I64, _coefficients(function)).at((place >> OFFSET_BITS) * 24)
    constant, linear, quadratic = (row.at(8 * n).load(I64) for n in range(3))
    offset = place & (1 << OFFSET_BITS) - 1
    return constant + linear * offset + quadratic * square(offset)


def _scaled(total: Value, exponent: Value | int) -> Value:
    power = total.like(exponent) + DOUBLE.bias
    return total.cast("sitofp", F64) * 2.0**-SUM_BITS * (power << DOUBLE.fraction).bitcast(F64)


def _format(value: Value) -> FloatFormat:
    return DOUBLE if value.type == F64 else SINGLE


def _truncated(value: Value, form: FloatFormat = SINGLE) -> Value:
    kept = (value.bits & -(1 << DOUBLE.fraction - form.fraction)).bitcast(F64)
    is_tiny = kept.intrinsic("fabs") < math.ldexp(1, 1 - form.bias)
    return is_tiny.select(kept * 0.0, kept).cast("fptrunc", form.type)


def _parts(value: Value) -> tuple[Value, Value]:
    """The exponent, and as much of the fraction as an f32 has."""
    form, bits = _format(value), value.bits.resize(I64)
    exponent = ((bits & form.nan) >> form.fraction) - form.bias
    return exponent, bits >> form.fraction - SINGLE.fraction & _FRACTION


def _is_positive_normal(value: Value) -> Value:
    form = _format(value)
    return value.bits - (1 << form.fraction) < form.infinity - (1 << form.fraction)


def _fixed_point(value: Value, fraction_bits: int) -> Value:
    """The magnitude in fixed point, truncated. A value too large for an i64 is treated as a large integer."""
    magnitude = least(value.bits & SINGLE.nan, SINGLE.one + (30 << SINGLE.fraction)).bitcast(F32)
    return (magnitude * 2.0**fraction_bits).cast("fptosi", I64)


@shared
def reciprocal(value: Value) -> Value:
    form, (exponent, fraction) = _format(value), _parts(value)
    magnitude = _truncated(_scaled(_interpolate("rcp", fraction << 1), 1 - exponent) * 0.5, form)
    is_normal = _is_positive_normal(value.intrinsic("fabs"))
    return is_normal.select(magnitude.intrinsic("copysign", value), 1.0 / form.flush(value))


def _root(value: Value, inverse: bool) -> Value:
    form, (exponent, fraction) = _format(value), _parts(value)
    place = (exponent & 1) << SINGLE.fraction | fraction
    total = place.eq(0).select(1 << SUM_BITS, _interpolate("rsqrt" if inverse else "sqrt", place))
    result = _truncated(_scaled(total, -exponent.sar(1) if inverse else exponent.sar(1)), form)
    plain = form.flush(value).intrinsic("sqrt")
    return _is_positive_normal(value).select(result, 1.0 / plain if inverse else plain)


@shared
def root(value: Value) -> Value:
    return _root(value, inverse=False)


@shared
def inverse_root(value: Value) -> Value:
    return _root(value, inverse=True)


@shared
def logarithm(value: Value) -> Value:
    exponent, fraction = _parts(value)
    total = _interpolate("lg2", fraction) + (exponent << SUM_BITS)
    magnitude = (total ^ total.sar(63)) & -(1 << SUM_BITS - _LOGARITHM_BITS)
    result = _truncated(_scaled(total.slt(0).select(-magnitude, magnitude), 0))
    flushed = SINGLE.flush(value)
    plain = flushed.eq(0.0).select(-math.inf, (flushed > 0.0).select(flushed, math.nan))
    return _is_positive_normal(value).select(value.eq(1.0).select(0.0, result), plain)


@shared
def power_of_two(value: Value) -> Value:
    magnitude = least(_fixed_point(value, SINGLE.fraction), 256 << SINGLE.fraction)
    negated = (magnitude & _FRACTION).eq(0).select(-magnitude, ~magnitude)
    fixed = SINGLE.is_negative(value).select(negated, magnitude)
    result = _truncated(_scaled(_interpolate("ex2", fixed & _FRACTION), fixed.sar(SINGLE.fraction)))
    return SINGLE.is_nan(value).select(value, result)


@shared
def sine(turns: Value, quarters_ahead: int) -> Value:
    """The sine of an angle measured in full turns. A cosine is computed as a sine one quarter turn ahead."""
    fixed = _fixed_point(turns, SINGLE.fraction + 2)
    quarter = (fixed >> SINGLE.fraction) + quarters_ahead
    magnitude = _truncated(_scaled(_interpolate("sin", (fixed ^ -(quarter & 1)) & _FRACTION), 0))
    sign = (quarter << 30).resize(I32) ^ (0 if quarters_ahead else turns.bits)
    is_finite = turns.intrinsic("fabs") < math.inf
    return is_finite.select(magnitude.bits | sign & SINGLE.sign, SINGLE.nan).bitcast(F32)


@shared
def hyperbolic_tangent(value: Value) -> Value:
    exponent, fraction = _parts(value)
    binade = least(exponent - TANH_FIRST_EXPONENT, len(TANH_SEGMENTS) - 1)
    count = value.code.table(I64, TANH_SEGMENTS).at(binade * 8).load(I64)
    first = value.code.table(I64, [0, *accumulate(TANH_SEGMENTS)]).at(binade * 8).load(I64)
    place = (first << OFFSET_BITS) + (fraction * count >> SINGLE.fraction - OFFSET_BITS)
    inside = _truncated(_scaled(_interpolate("tanh", place), least(exponent, 0, signed=True)))
    magnitude = exponent.slt(TANH_FIRST_EXPONENT + len(TANH_SEGMENTS)).select(inside, 1.0)
    is_unchanged = exponent.slt(TANH_FIRST_EXPONENT) | SINGLE.is_nan(value)
    return is_unchanged.select(value, magnitude.intrinsic("copysign", value))
