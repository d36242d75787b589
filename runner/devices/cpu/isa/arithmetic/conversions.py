"""The `cvt` instruction, which converts between number types."""

from __future__ import annotations

from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import F64, I32, I64, I128, Value, integer
from specrun.devices.cpu.isa.arithmetic.floats import ROUND
from specrun.devices.cpu.isa.arithmetic.formats import (
    BRAIN,
    DOUBLE,
    ROUNDINGS,
    SINGLE,
    TENSOR,
    FloatFormat,
    format_of,
    narrow,
    shorten,
    to_double,
    to_single,
)
from specrun.devices.cpu.isa.arithmetic.packed import each_component, is_signed, join, limits, saturate
from specrun.devices.cpu.isa.arithmetic.rounding import in_mode, unless_tiny, with_double_nans
from specrun.devices.cpu.lowering.table import instruction
from specrun.ptx.syntax import TYPE_BITS

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

_WHOLE_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WHOLE = "|".join(_WHOLE_ROUNDINGS)
_WIDE_INTEGERS = "u16|s16|u32|s32|u64|s64"
_INTEGERS = f"u8|s8|{_WIDE_INTEGERS}"


def _flushed(op: Op, value: Value, form: FloatFormat) -> Value:
    """Apply `.ftz`.

    In a conversion it affects only f32 values, and the GPU ignores it when converting to f16.
    """
    if op.has("ftz") and form == SINGLE and op.types[0] != "f16":
        return form.flush(value if op.type == "f64" else form.canonical(value))
    return value


def _finished(op: Op, value: Value, form: FloatFormat) -> Value:
    value = _flushed(op, value, form)
    if op.has("sat"):
        return form.saturate(value)
    return form.relu(value) if op.has("relu") else value


def _whole(op: Op, value: Value) -> Value:
    rounding = op.pick(*_WHOLE_ROUNDINGS)
    return value.intrinsic(_WHOLE_ROUNDINGS[rounding]) if rounding else value


def _narrower_than(source: str) -> str:
    """The integer types that cannot represent every value of this one."""
    low, high = limits(TYPE_BITS[source], is_signed(source))
    ranges = {type: limits(TYPE_BITS[type], is_signed(type)) for type in _INTEGERS.split("|")}
    return "|".join(type for type, (least, most) in ranges.items() if least > low or most < high)


@instruction(
    f"cvt.{_INTEGERS}.{_INTEGERS}",
    *(f"cvt.sat.{_narrower_than(source)}.{source}" for source in _INTEGERS.split("|")),
)
def integer_to_integer(op: Op) -> None:
    target, source = op.types
    value, bits = op.read(1), TYPE_BITS[target]
    if op.has("sat"):
        value = saturate(value.resize(I128, is_signed(source)), bits, is_signed(target))
    op.write(0, value.resize(integer(bits), is_signed(source)), is_signed(target))


def _sticky_double(value: Value, signed: bool) -> Value:
    """Convert an integer to f64, with any bits that do not fit folded into a sticky bit."""
    if value.type == I64:
        is_long = value + (1 << 53) > 1 << 54 if signed else value > 1 << 53
        value = is_long.select((value | (value & 0x7FF) + 0x7FF) & ~0x7FF, value)
    return value.cast("sitofp" if signed else "uitofp", F64)


def _directed_double(value: Value, signed: bool, rounding: str) -> Value:
    """Convert an integer to f64 in a rounding mode. Its halves convert exactly, so only their sum rounds."""
    high = (value & -(1 << 32)).cast("sitofp" if signed else "uitofp", F64)
    return in_mode(rounding, Value.__add__, high, value.resize(I32).cast("uitofp", F64))


@instruction(
    f"cvt.{ROUND}.sat?.f16|f32|f64.{_INTEGERS}",
    f"cvt.{ROUND}.ftz.sat?.f32.{_INTEGERS}",
    f"cvt.{ROUND}.bf16.{_WIDE_INTEGERS}",
)
def integer_to_float(op: Op) -> None:
    value, signed = op.read(1), is_signed(op.type)
    form, rounding = format_of(op.types[0]), op.pick(*ROUNDINGS)
    if form.type.is_float and (rounding == "rn" or value.type.bits <= form.fraction):
        result = value.cast("sitofp" if signed else "uitofp", form.type)
    elif form == DOUBLE:
        result = _directed_double(value, signed, rounding)
    else:
        result = narrow(_sticky_double(value, signed), form, rounding)
    op.write(0, _finished(op, result, form))


@instruction(
    f"cvt.{_WHOLE}.sat?.{_INTEGERS}.f16|f32|f64",
    f"cvt.{_WHOLE}.ftz.sat?.{_INTEGERS}.f32",
    f"cvt.{_WHOLE}.{_WIDE_INTEGERS}.bf16",
)
def float_to_integer(op: Op) -> None:
    target, form = op.types[0], format_of(op.type)
    value = _flushed(op, op.read(1), form)
    value = value if form == DOUBLE else to_single(value, form)
    type, signed = integer(TYPE_BITS[target]).wide(value.type.is_wide), is_signed(target)
    name = f"llvm.fpto{'s' if signed else 'u'}i.sat.{type.suffix}.{value.type.suffix}"
    result = op.code.call(name, type, value if op.has("rzi") else _whole(op, value))
    if form == DOUBLE or type == I64:
        result = value.compare("uno", value).select(1 << type.bits - 1, result)
    op.write(0, result, signed)


def _converted(op: Op, value: Value, target: FloatFormat, source: FloatFormat) -> Value:
    if target == source and target.type.is_float and not op.has(*_WHOLE_ROUNDINGS):
        return value
    if target == SINGLE and source == BRAIN:
        return to_single(value, source)
    if source == SINGLE and target.bits == 16 and op.has("rn") and not op.has("satfinite"):
        return shorten(value, target)
    wide = _whole(op, to_double(value, source))
    if target == DOUBLE:
        return with_double_nans(wide, value if source == DOUBLE else _nan_as_double(value, source))
    rounding = op.pick(*ROUNDINGS, default="rn")
    result = narrow(wide, target, rounding, finite=op.has("satfinite"))
    if source == DOUBLE and op.has("ftz"):
        result = unless_tiny(result, target, rounding, lambda: wide)
    if source == DOUBLE:
        return DOUBLE.is_nan(value).select(_nan_from_double(value, target), result)
    return result


def _nan_as_double(value: Value, source: FloatFormat) -> Value:
    """An f64 that is a NaN if `value` is, with the same sign and payload."""
    bits = value.bits.resize(I64)
    payload = bits << DOUBLE.fraction - source.fraction & DOUBLE.nan
    return (bits >> source.bits - 1 << 63 | payload | DOUBLE.infinity).bitcast(F64)


def _nan_from_double(value: Value, target: FloatFormat) -> Value:
    payload = value.bits >> DOUBLE.fraction - target.fraction & target.nan
    bits = value.bits >> 63 << target.bits - 1 | payload | target.infinity | 1 << target.fraction - 1
    return bits.resize(integer(target.bits)).bitcast(target.type)


@instruction(
    *(f"cvt.{_WHOLE}?.sat?.{type}.{type}" for type in ("f16", "f32", "f64")),
    f"cvt.{_WHOLE}?.ftz.sat?.f32.f32",
    f"cvt.{_WHOLE}?.bf16.bf16",
    "cvt.ftz?.sat?.f32.f16",
    "cvt.ftz?.sat?.f64.f32",
    "cvt.sat?.f64.f16",
    f"cvt.{ROUND}?.ftz?.f32.bf16",
    f"cvt.{ROUND}?.f64.bf16",
    f"cvt.{ROUND}.ftz?.sat?.f16.f32",
    f"cvt.{ROUND}.ftz?.sat?.f32.f64",
    f"cvt.{ROUND}.sat?.f16.f64",
    f"cvt.{ROUND}.ftz?.bf16.f32",
    f"cvt.{ROUND}.bf16.f64",
    f"cvt.{ROUND}?.bf16.f16",
    f"cvt.{ROUND}?.f16.bf16",
    "cvt.rn|rz.relu?.satfinite?.f16|bf16.f32",
    "cvt.rn.satfinite.relu?.e4m3x2|e5m2x2.f16x2",
    "cvt.rn.relu?.f16x2.e4m3x2|e5m2x2",
)
def float_to_float(op: Op) -> None:
    target, source = map(format_of, op.types)

    def convert(value: Value) -> Value:
        return _finished(op, _converted(op, _flushed(op, value, source), target, source), target)

    op.write(0, each_component(op.type, convert, op.read(1)))


@instruction("cvt.rn|rz.relu?.satfinite?.f16x2|bf16x2.f32", "cvt.rn.satfinite.relu?.e4m3x2|e5m2x2.f32")
def floats_to_pair(op: Op) -> None:
    target = format_of(op.types[0])
    op.write(
        0, join([_finished(op, _converted(op, op.read(place), target, SINGLE), target) for place in (2, 1)])
    )


@instruction("cvt.rn|rz.relu?.tf32.f32")
def to_tensor_float(op: Op) -> None:
    result = _finished(op, _converted(op, op.read(1), TENSOR, SINGLE), TENSOR)
    op.write(0, result.resize(I32) << SINGLE.fraction - TENSOR.fraction)


@instruction("cvt.rna.satfinite?.tf32.f32")
def to_tensor_float_away(op: Op) -> None:
    bits, unit = op.read(1).bits, 1 << SINGLE.fraction - TENSOR.fraction
    result = (bits & SINGLE.nan < SINGLE.infinity).select(bits + unit // 2, bits) & -unit
    if op.has("satfinite"):
        result = (result & SINGLE.nan >= SINGLE.infinity).select(result - unit, result)
    op.write(0, result)


@instruction("cvt.pack.sat.u16|s16.s32", "cvt.pack.sat.u8|s8|u4|s4|u2|s2.s32.b32")
def pack_integers(op: Op) -> None:
    bits, signed = TYPE_BITS[op.types[0]], is_signed(op.types[0])
    parts = [saturate(op.read(place, "s32"), bits, signed).resize(integer(bits)) for place in (2, 1)]
    packed = join(parts).resize(I32)
    op.write(0, packed if bits == 16 else op.read(3) << 2 * bits | packed)
