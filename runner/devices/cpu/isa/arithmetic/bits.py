"""Logic, shifts and bit fields."""

from __future__ import annotations

from functools import reduce
from operator import and_, or_, xor
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import I1, I8, I32, I64, Type, Value
from specrun.devices.cpu.isa.arithmetic.packed import is_signed, join, least
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.ptx.syntax import Integer

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

LOGIC = {"and": and_, "or": or_, "xor": xor}

# For each mode of `prmt`, the plain selector that each value of the two low bits stands for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def shift_left(value: Value, count: Value) -> Value:
    """Shift left by PTX's rule: a count larger than the width is clamped to the width."""
    return (count < value.type.bits).select(value << count.resize(value.type), 0)


def shift_right(value: Value, count: Value, signed: bool = False) -> Value:
    if signed:
        return value.sar(least(count, value.type.bits - 1).resize(value.type))
    return (count < value.type.bits).select(value >> count.resize(value.type), 0)


def _low_bits(type: Type, count: Value) -> Value:
    return ~shift_left(count.code.constant(type, -1), count)


def _count(op: Op, place: int) -> Value:
    count = op.read(place, "u32")
    return least(count, 32) if op.has("clamp") else count & 31


def _leading_zeros(value: Value) -> Value:
    return value.intrinsic("ctlz", value.code.constant(I1, 0)).resize(I32)


@instruction("and|or|xor.pred|b16|b32|b64")
def logic(op: Op) -> None:
    op.write(0, LOGIC[op.opcode](op.read(1), op.read(2)))


@instruction("not.pred|b16|b32|b64")
def complement(op: Op) -> None:
    op.write(0, ~op.read(1))


@instruction("cnot.b16|b32|b64")
def is_zero(op: Op) -> None:
    a = op.read(1)
    op.write(0, a.eq(0).resize(a.type))


@instruction("lop3.and|or?.b32")
def logic_by_table(op: Op) -> None:
    table = op.operand(4)
    if not isinstance(table, Integer):
        raise Unsupported("Its truth table must be a constant.")
    a, b, c = ((~value, value) for value in (op.read(1), op.read(2), op.read(3)))
    terms = (a[row >> 2] & b[row >> 1 & 1] & c[row & 1] for row in range(8) if table.value >> row & 1)
    result = reduce(or_, terms, op.code.constant(I32, 0))
    if combine := op.pick(*LOGIC):
        op.write_second(0, LOGIC[combine](result.ne(0), op.read(5, "pred")))
    op.write(0, result)


@instruction("shl.b16|b32|b64", "shr.b16|b32|b64|u16|u32|u64|s16|s32|s64")
def shift(op: Op) -> None:
    a, count = op.read(1), op.read(2, "u32")
    op.write(0, shift_left(a, count) if op.opcode == "shl" else shift_right(a, count, is_signed(op.type)))


@instruction("shf.l|r.clamp|wrap.b32")
def funnel_shift(op: Op) -> None:
    both, count = join([op.read(1), op.read(2)]), _count(op, 3).resize(I64)
    op.write(0, (both << count >> 32 if op.has("l") else both >> count).resize(I32))


@instruction("popc|clz.b32|b64")
def count_bits(op: Op) -> None:
    a = op.read(1)
    op.write(0, a.intrinsic("ctpop").resize(I32) if op.opcode == "popc" else _leading_zeros(a))


@instruction("brev.b32|b64")
def reverse(op: Op) -> None:
    op.write(0, op.read(1).intrinsic("bitreverse"))


@instruction("bfind.shiftamt?.u32|s32|u64|s64")
def find_highest(op: Op) -> None:
    a = op.read(1)
    top = a.type.bits - 1
    if is_signed(op.type):
        a ^= a.sar(top)
    zeros = _leading_zeros(a)
    op.write(0, a.eq(0).select(-1, zeros if op.has("shiftamt") else top - zeros))


@shared
def _nth_set_bit(mask: Value, base: Value, offset: Value) -> Value:
    code, backwards = mask.code, offset.slt(0)
    found, left = code.cell(I32, -1), code.cell(I32, backwards.select(-offset, offset))
    with code.repeat(32) as step:
        place = base + backwards.select(-step, step)
        with code.when((shift_right(mask, place) & 1).ne(0)):
            left.set(left.get() - 1)
            found.set((left.get().eq(0) | offset.eq(0) & step.eq(0)).select(place, found.get()))
    return found.get()


@instruction("fns.b32")
def find_nth(op: Op) -> None:
    op.write(0, _nth_set_bit(op.read(1), op.read(2), op.read(3)))


def _field(op: Op, place: int) -> tuple[Value, Value]:
    """The start and length of a bit field. Only the 32-bit instructions ignore their high bits."""
    start, length = op.read(place, "u32"), op.read(place + 1, "u32")
    return (start & 255, length & 255) if op.type.endswith("32") else (start, length)


@instruction("bfe.u32|s32|u64|s64")
def extract_field(op: Op) -> None:
    a, signed = op.read(1), is_signed(op.type)
    start, length = _field(op, 2)
    moved, mask = shift_right(a, start, signed), _low_bits(a.type, length)
    field = moved & mask
    if signed:
        is_negative = (shift_right(moved, length - 1, signed) & 1).ne(0) & length.ne(0)
        field = is_negative.select(field | ~mask, field)
    op.write(0, field)


@instruction("bfi.b32|b64")
def insert_field(op: Op) -> None:
    field, base = op.read(1), op.read(2)
    start, length = _field(op, 3)
    mask = shift_left(_low_bits(base.type, length), start)
    op.write(0, base & ~mask | shift_left(field, start) & mask)


@instruction("szext.clamp|wrap.u32|s32")
def extend_field(op: Op) -> None:
    spare = 32 - _count(op, 2)
    op.write(0, shift_right(shift_left(op.read(1), spare), spare, is_signed(op.type)))


@instruction("bmsk.clamp|wrap.b32")
def make_mask(op: Op) -> None:
    op.write(0, shift_left(_low_bits(I32, _count(op, 2)), _count(op, 1)))


@instruction(f"prmt.b32.{'|'.join(_PERMUTATIONS)}?")
def permute(op: Op) -> None:
    both, selector = join([op.read(1), op.read(2)]), op.read(3).resize(I64)
    if mode := op.pick(*_PERMUTATIONS):
        selector = sum(plain << 16 * n for n, plain in enumerate(_PERMUTATIONS[mode])) >> (selector & 3) * 16
    picked = []
    for place in range(4):
        choice = selector >> 4 * place
        byte = (both >> (choice & 7) * 8).resize(I8)
        picked.append((choice & 8).ne(0).select(byte.sar(7), byte))
    op.write(0, join(picked))
