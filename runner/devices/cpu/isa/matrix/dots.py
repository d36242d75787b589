"""The dot product of a row and a column as an H100 computes it, for each element type.

Each function takes the pairs of terms in the order of k, and the element of C.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from specrun.devices.cpu.codegen.ir import F32, F64, I32, I64, Value
from specrun.devices.cpu.isa.arithmetic.floats import OPERATIONS, rounded
from specrun.devices.cpu.isa.arithmetic.formats import (
    DOUBLE,
    HALF,
    SINGLE,
    TENSOR,
    FloatFormat,
    narrow,
    to_single,
)
from specrun.devices.cpu.isa.arithmetic.packed import greatest, is_signed, join, split
from specrun.ptx.syntax import TYPE_BITS

Pairs = Sequence[tuple[Value, Value]]

_KEPT_BITS = 25
_KEPT_BITS_OF_BYTE_FLOATS = 13
_EXPONENT_OF_ZERO = -400


def decode(element: Value, form: FloatFormat, widens: bool = True) -> Value:
    """Decode an element to a term: its f32 value, with the exponent that the tensor core aligns it by above
    it. `mma` first `widens` an f8 to an f16, in which fewer values are subnormal.
    """
    if form == TENSOR:
        bits = element & -(1 << SINGLE.fraction - TENSOR.fraction)
    else:
        bits = to_single(element, form).bits
    magnitude = bits & SINGLE.nan
    lowest = 1 - (max(form.bias, HALF.bias) if widens else form.bias)
    exponent = greatest((magnitude >> SINGLE.fraction) - SINGLE.bias, lowest, signed=True)
    return join([bits, magnitude.eq(0).select(_EXPONENT_OF_ZERO, exponent)])


def _number(term: Value) -> Value:
    return term.resize(I32).bitcast(F32)


def _exponent(term: Value) -> Value:
    return (term >> 32).resize(I32)


def _block_sum(pairs: Pairs, addend: Value, form: FloatFormat, kept_bits: int = _KEPT_BITS) -> Value:
    """One tensor core step: exact products are truncated relative to the largest exponent, and summed at
    once.
    """
    last = decode(addend, form)
    numbers = [_number(a).cast("fpext", F64) * _number(b).cast("fpext", F64) for a, b in pairs]
    numbers.append(_number(last).cast("fpext", F64))
    exponents = (_exponent(a) + _exponent(b) for a, b in pairs)
    top = reduce(lambda high, exponent: greatest(high, exponent, signed=True), exponents, _exponent(last))
    scale = ((DOUBLE.bias + kept_bits - top).resize(I64) << DOUBLE.fraction).bitcast(F64)
    total = sum(((number * scale).intrinsic("trunc") for number in numbers), scale.like(0.0)) / scale
    if form == HALF:
        return narrow(total, form)
    overflows = total.intrinsic("fabs") >= 2.0 ** (SINGLE.bias + 1)
    return overflows.select(total.cast("fptrunc", F32), narrow(total, form, "rz"))


def tensor_dot(pairs: Pairs, addend: Value, form: FloatFormat, block: int) -> Value:
    for start in range(0, len(pairs), block):
        addend = _block_sum(pairs[start : start + block], addend, form)
    return addend


def byte_float_dot(pairs: Pairs, addend: Value, form: FloatFormat) -> Value:
    """The f8 dot product.

    It runs as f16 on the registers' low halves, then on the high halves, and then adds C.
    """
    total = form.from_bits(addend, 0)
    for half in (0, 1):
        total = _block_sum([pair for k, pair in enumerate(pairs) if k // 2 % 2 == half], total, form)
    return rounded(OPERATIONS["add"], form, "rn", addend, total)


def warpgroup_byte_float_dot(pairs: Pairs, addend: Value, form: FloatFormat) -> Value:
    """The f8 dot product of `wgmma`, which is one step with fewer bits, even in an f32 result."""
    total = _block_sum(pairs, addend, form, _KEPT_BITS_OF_BYTE_FLOATS)
    if form == HALF:
        return total
    return SINGLE.canonical((total.bits & -1 << SINGLE.fraction - _KEPT_BITS_OF_BYTE_FLOATS).bitcast(F32))


def single_dot(pairs: Pairs, addend: Value, form: FloatFormat) -> Value:
    """The dot product of the f16 `m8n8k4`, which uses ordinary f32 arithmetic.

    Its first step depends on the result's format.
    """
    total = addend.like(-0.0 if form == HALF else 0.0)
    for a, b in pairs:
        total = _number(a).intrinsic("fma", _number(b), total)
    return SINGLE.canonical(total + addend)


def double_dot(pairs: Pairs, addend: Value, rounding: str) -> Value:
    for a, b in pairs:
        addend = rounded(OPERATIONS["fma"], DOUBLE, rounding, a, b, addend)
    return addend


def integer_dot(pairs: Pairs, addend: Value, types: tuple[str, str], saturates: bool) -> Value:
    """The integer dot product. Each term is a whole register of packed elements."""
    total = addend.like(0)
    for pair in pairs:
        left, right = (
            [part.resize(I32, is_signed(type)) for part in split(word, TYPE_BITS[type])]
            for word, type in zip(pair, types, strict=True)
        )
        total = sum((a * b for a, b in zip(left, right, strict=True)), total)
    return total.intrinsic("sadd.sat", addend) if saturates else total + addend


def bit_dot(pairs: Pairs, addend: Value, combine: str) -> Value:
    return sum(((a & b if combine == "and" else a ^ b).intrinsic("ctpop") for a, b in pairs), addend)
