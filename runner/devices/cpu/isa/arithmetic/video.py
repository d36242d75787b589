"""The video instructions, which work on parts of words with a few bits to spare.

For an H100, ptxas builds them from other instructions. Where its code departs from the PTX manual (in
saturating to unsigned or to a part of a word, in `.h1`, and in unsigned `vmad`), this follows its code.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I32, I64, Value, integer
from specrun.devices.cpu.isa.arithmetic.comparisons import SIGNED_TESTS
from specrun.devices.cpu.isa.arithmetic.packed import (
    greatest,
    is_signed,
    join,
    least,
    limits,
    saturate,
    split,
)
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.ptx.syntax import Name

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

_OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "add": Value.__add__,
    "sub": Value.__sub__,
    "absdiff": lambda a, b: greatest(a - b, b - a, signed=True),
    "min": lambda a, b: least(a, b, signed=True),
    "max": lambda a, b: greatest(a, b, signed=True),
    "avrg": lambda a, b: (a + b + (a + b).sge(0).resize(a.type)).sar(1),
}
_SIGN = "u32|s32"
_TESTS = "|".join(SIGNED_TESTS)
_PART_BITS = {"b": 8, "h": 16}


def _selector(op: Op, place: int, pattern: str) -> str:
    operand = op.operand(place)
    selector = operand.name.partition(".")[2] if isinstance(operand, Name) else ""
    if selector and not re.fullmatch(pattern, selector):
        raise Unsupported(f"It cannot select `.{selector}` of a register.")
    return selector


def _part(op: Op, place: int) -> tuple[int, int]:
    """The width and the number of the part of a word that an operand names."""
    selector = _selector(op, place, "b[0-3]|h[01]")
    return (_PART_BITS[selector[0]], int(selector[1])) if selector else (32, 0)


def _sources(op: Op) -> list[Value]:
    parts = {place: _part(op, place) for place in (1, 2)}
    return [
        split(op.read(place), bits)[number].resize(I64, is_signed(op.types[place - 3]))
        for place, (bits, number) in parts.items()
    ]


def _operate(op: Op, a: Value, b: Value) -> Value:
    name = op.opcode[1:].rstrip("24")
    if name == "set":
        return a.compare(SIGNED_TESTS[op.pick(*SIGNED_TESTS)], b).resize(a.type)
    if name in ("shl", "shr"):
        count = least(b, 32) if op.has("clamp") else b & 31
        return a << count if name == "shl" else a.sar(count)
    return _OPERATIONS[name](a, b)


def _low_word(value: Value) -> Value:
    return value.resize(I32).resize(I64, signed=True)


def _fitted(op: Op, result: Value, bits: int, signed: bool) -> Value:
    """The result of the first operation, as the secondary operation receives it."""
    if op.opcode in ("vshl", "vshr"):
        kept = result.resize(integer(34)).resize(I64, signed=True)
        return _low_word(saturate(kept, 32, signed)) if op.has("sat") else result
    if op.has("sat") and bits < 32:
        result = least(result, limits(bits, signed)[1])
    elif op.has("sat"):
        result = saturate(result, 32, signed) if signed else greatest(result, 0, signed=True)
    return _low_word(result) if op.opcode in ("vadd", "vsub") else result


@instruction(
    f"vadd|vsub|vabsdiff|vmin|vmax.{_SIGN}.{_SIGN}.{_SIGN}.sat?.add|min|max?",
    f"vshl|vshr.{_SIGN}.{_SIGN}.u32.sat?.clamp|wrap.add|min|max?",
    f"vset.{_SIGN}.{_SIGN}.{_TESTS}.add|min|max?",
)
def scalar(op: Op) -> None:
    (bits, number), signed = _part(op, 0), is_signed(op.types[0])
    result = _fitted(op, _operate(op, *_sources(op)), bits, signed)
    if op.has("add"):
        result += op.read(3).resize(I64)
    elif op.has("min", "max"):
        result = (least if op.has("min") else greatest)(result, op.read(3).resize(I64, signed), signed)
    elif bits < 32:
        parts = split(op.read(3), bits)
        parts[number] = split(result, bits)[number if bits == 16 else 0]
        result = join(parts)
    op.write(0, result.resize(I32))


def _is_negated(op: Op, place: int) -> bool:
    operand = op.operand(place)
    return isinstance(operand, Name) and operand.negated


@instruction(f"vmad.{_SIGN}.{_SIGN}.{_SIGN}.po?.sat?.shr7|shr15?")
def multiply_add(op: Op) -> None:
    a, b = map(_low_word, _sources(op))
    negates_product, negates_addend = _is_negated(op, 1) != _is_negated(op, 2), _is_negated(op, 3)
    signed = any(map(is_signed, op.types[1:])) or negates_product or negates_addend
    addend = op.read(3).resize(I64, signed=True)
    result = (-(a * b) if negates_product else a * b) + (-addend if negates_addend else addend) + op.has("po")
    count = int(op.pick("shr7", "shr15", default="shr0").removeprefix("shr"))
    result = result.sar(count) if signed else result >> count
    op.write(0, (saturate(result, 32, signed) if op.has("sat") else result).resize(I32))


def _lanes(op: Op, place: int, count: int, default: range) -> list[int]:
    """The lanes that an operand selects, lowest first."""
    selector = _selector(op, place, {2: "h[0-3]{1,2}", 4: "b[0-7]{1,4}"}[count])
    return [int(digit) for digit in reversed(selector[1:])] or list(default)


@instruction(
    *(
        form
        for count in (2, 4)
        for form in (
            f"{'|'.join(f'v{name}{count}' for name in _OPERATIONS)}.{_SIGN}.{_SIGN}.{_SIGN}.sat|add?",
            f"vset{count}.{_SIGN}.{_SIGN}.{_TESTS}.add?",
        )
    )
)
def packed(op: Op) -> None:
    count = int(op.opcode[-1])
    bits = 32 // count
    pool, third = split(op.read(1), bits) + split(op.read(2), bits), op.read(3)
    a, b = (
        [pool[lane].resize(I32, is_signed(op.types[place - 3])) for lane in _lanes(op, place, count, default)]
        for place, default in ((1, range(count)), (2, range(count, 2 * count)))
    )
    written = _lanes(op, 0, count, range(count))
    if not len(a) == len(b) == count > max(written):
        raise Unsupported(f"Its selectors do not fit {count} lanes.")
    results = {lane: _operate(op, a[lane], b[lane]) for lane in written}
    if op.has("add"):
        op.write(0, sum(results.values(), third))
        return
    parts = split(third, bits)
    for lane, result in results.items():
        parts[lane] = (saturate(result, bits, is_signed(op.types[0])) if op.has("sat") else result).resize(
            integer(bits)
        )
    op.write(0, join(parts))
