"""The floating-point formats, and conversions between them in each rounding mode.

As in registers, an f32 or f64 is an IR float, and a value of any narrower format is its bits.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import F32, F64, I16, I32, I64, Type, Value, integer
from specrun.devices.cpu.isa.arithmetic.packed import greatest, least

ROUNDINGS = ("rn", "rz", "rm", "rp")


@dataclass(frozen=True)
class FloatFormat:
    """A binary floating-point format, given by the bits of its exponent and its fraction."""

    exponent: int
    fraction: int
    has_infinity: bool = True

    @property
    def bits(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def type(self) -> Type:
        return {32: F32, 64: F64}.get(self.bits) or integer(self.bits)

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def nan(self) -> int:
        """The canonical NaN, which the GPU's arithmetic returns in every format except f64."""
        return self.sign - 1

    @property
    def largest(self) -> int:
        return self.nan - (1 << self.fraction if self.has_infinity else 1)

    @property
    def infinity(self) -> int:
        return self.largest + 1

    @property
    def one(self) -> int:
        return self.bias << self.fraction

    def is_nan(self, value: Value) -> Value:
        if value.type.is_float:
            return value.compare("uno", value)
        return value & self.nan > self.largest + self.has_infinity

    def is_negative(self, value: Value) -> Value:
        return value.bits.slt(0)

    def from_bits(self, model: Value, bits: int) -> Value:
        return model.code.constant(integer(self.bits), bits).bitcast(self.type)

    def canonical(self, value: Value) -> Value:
        result = self.is_nan(value).select(self.from_bits(value, self.nan), value)
        result.any_nan = value
        return result

    def flush(self, value: Value) -> Value:
        """`.ftz`: a subnormal becomes a zero of its sign."""
        bits = value.bits
        return (bits & self.infinity).eq(0).select(bits & self.sign, bits).bitcast(self.type)

    def saturate(self, value: Value) -> Value:
        """Apply `.sat`: clamp to [0, 1], and turn NaN into 0."""
        bits = value.bits
        return (bits > self.infinity).select(0, least(bits, self.one)).bitcast(self.type)

    def relu(self, value: Value) -> Value:
        return self.is_nan(value).select(self.nan, greatest(value, 0, signed=True))


HALF, BRAIN, SINGLE, DOUBLE = FloatFormat(5, 10), FloatFormat(8, 7), FloatFormat(8, 23), FloatFormat(11, 52)
TENSOR = FloatFormat(8, 10)
FORMATS = {
    **{"f16": HALF, "bf16": BRAIN, "tf32": TENSOR, "f32": SINGLE, "f64": DOUBLE},
    **{"e4m3": FloatFormat(4, 3, has_infinity=False), "e5m2": FloatFormat(5, 2)},
}


def format_of(type: str) -> FloatFormat:
    """The format of a type, or of each half of a packed one."""
    return FORMATS[type.removesuffix("x2")]


def to_single(value: Value, source: FloatFormat) -> Value:
    """Widen any format of at most 32 bits to f32, exactly. A NaN keeps its payload."""
    if source == SINGLE:
        return value
    if source == BRAIN:
        return (value.resize(I32) << 16).bitcast(F32)
    magnitude = (value & source.nan).resize(I32)
    moved = magnitude << SINGLE.fraction - source.fraction
    normal = moved + (SINGLE.bias - source.bias << SINGLE.fraction)
    subnormal = magnitude.cast("sitofp", F32) * math.ldexp(1, 1 - source.bias - source.fraction)
    finite = (magnitude < 1 << source.fraction).select(subnormal.bits, normal)
    unsigned = (magnitude > source.largest).select(moved | SINGLE.infinity, finite)
    return (unsigned | value.resize(I32, signed=True) & SINGLE.sign).bitcast(F32)


def to_double(value: Value, source: FloatFormat) -> Value:
    return value if source == DOUBLE else to_single(value, source).cast("fpext", F64)


def narrow(value: Value, target: FloatFormat, rounding: str = "rn", finite: bool = False) -> Value:
    """Round an f64 to a narrower format. With `finite`, an overflow saturates to the largest number."""
    if target == SINGLE and rounding == "rn":
        return target.canonical(value.cast("fptrunc", F32))
    if target == SINGLE:
        return target.canonical(_directed_single(value, rounding))
    return _narrow(value, target, rounding, finite).resize(integer(target.bits)).bitcast(target.type)


def _directed_single(value: Value, rounding: str) -> Value:
    """Round to f32 in a directed mode: the nearest f32, or its neighbour if that is on the wrong side."""
    nearest = value.cast("fptrunc", F32)
    back = nearest.cast("fpext", F64)
    if rounding == "rz":
        step = (back.intrinsic("fabs") > value.intrinsic("fabs")).resize(I32, signed=True)
    else:
        upward = nearest.bits.sar(31) | 1
        step = (back < value).select(upward, 0) if rounding == "rp" else (back > value).select(-upward, 0)
    return (nearest.bits + step).bitcast(F32)


def shorten(value: Value, target: FloatFormat) -> Value:
    """Round an f32 to the nearest f16 or bf16, in fewer steps than `narrow` takes."""
    magnitude, dropped = value.bits & SINGLE.nan, SINGLE.fraction - target.fraction
    nearest = magnitude + (1 << dropped - 1) - 1 + (magnitude >> dropped & 1) >> dropped
    if target == HALF:
        # At this magnitude, one unit in the last place of an f32 equals the smallest f16.
        anchor = value.like(0.5)
        subnormal = (magnitude.bitcast(F32) + anchor).bits - anchor.bits
        rebias = SINGLE.bias - HALF.bias
        normal = least(nearest - (rebias << HALF.fraction), HALF.infinity)
        nearest = (magnitude < rebias + 1 << SINGLE.fraction).select(subnormal, normal)
    return SINGLE.is_nan(value).select(target.nan, nearest | value.bits >> 16 & target.sign).resize(I16)


@shared
def _narrow(value: Value, target: FloatFormat, rounding: str, finite: bool) -> Value:
    is_negative = DOUBLE.is_negative(value)
    # A power of two past every target stands in for what is larger still, infinities and NaNs included.
    magnitude = least(value.bits & DOUBLE.nan, DOUBLE.bias + 200 << DOUBLE.fraction)
    lowest = DOUBLE.bias + 1 - target.bias
    exponent = greatest(magnitude >> DOUBLE.fraction, lowest)
    scale = (2 * DOUBLE.bias + target.fraction - exponent << DOUBLE.fraction).bitcast(F64)
    units = magnitude.bitcast(F64) * scale
    is_infinite = (value.bits & DOUBLE.nan).eq(DOUBLE.infinity)
    if rounding == "rn":
        whole, may_overflow = units.intrinsic("rint"), None
    elif rounding == "rz":
        whole, may_overflow = units, is_infinite
    else:
        away = is_negative if rounding == "rm" else ~is_negative
        whole, may_overflow = away.select(units.intrinsic("ceil"), units), away | is_infinite
    bits = (exponent - lowest << target.fraction) + whole.cast("fptosi", I64)
    most = bits.like(target.largest if finite else target.infinity)
    if may_overflow is not None:
        most = may_overflow.select(most, target.largest)
    signed = least(bits, most) | is_negative.select(bits.like(target.sign), 0)
    return DOUBLE.is_nan(value).select(target.nan, signed)
