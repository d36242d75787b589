"""Operations on packed registers such as `f16x2`, and on signed or unsigned integers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from specrun.devices.cpu.codegen.ir import Like, Value, integer


def split(word: Value, bits: int) -> list[Value]:
    """The parts of a word, lowest first."""
    return [
        (word >> start if start else word).resize(integer(bits)) for start in range(0, word.type.bits, bits)
    ]


def join(parts: Sequence[Value]) -> Value:
    if len(parts) == 1:
        return parts[0]
    bits = parts[0].type.bits
    return reduce(or_, (part.resize(integer(bits * len(parts))) << bits * n for n, part in enumerate(parts)))


def each_component(type: str, work: Callable[..., Value], *operands: Value) -> Value:
    """Apply `work` to both halves of a packed type such as `f16x2`, or to the whole of any other type."""
    if not type.endswith("x2"):
        return work(*operands)
    halves = (split(operand, operand.type.bits // 2) for operand in operands)
    return join([work(*lane) for lane in zip(*halves, strict=True)])


def is_signed(type: str) -> bool:
    return type.startswith("s")


def limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def saturate(value: Value, bits: int, signed: bool) -> Value:
    """Clamp a wider signed value to the range of an integer type. It keeps its width."""
    low, high = limits(bits, signed)
    return value.intrinsic("smax", low).intrinsic("smin", high)


def least(a: Value, b: Like, signed: bool = False) -> Value:
    return a.intrinsic("smin" if signed else "umin", b)


def greatest(a: Value, b: Like, signed: bool = False) -> Value:
    return a.intrinsic("smax" if signed else "umax", b)
