"""Integer arithmetic, with and without the carry flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I32, I64, Value, integer
from specrun.devices.cpu.isa.arithmetic.packed import each_component, greatest, is_signed, least, split
from specrun.devices.cpu.lowering.table import instruction
from specrun.devices.cpu.runtime.exits import warn
from specrun.devices.cpu.runtime.state import SITE_SHIFT, Hazard

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

INTEGERS = "u16|s16|u32|s32|u64|s64"
WORDS = "u32|s32|u64|s64"


@instruction(f"add.{INTEGERS}|u16x2|s16x2")
def add(op: Op) -> None:
    op.write(0, each_component(op.type, Value.__add__, op.read(1), op.read(2)))


@instruction(f"sub.{INTEGERS}")
def subtract(op: Op) -> None:
    op.write(0, op.read(1) - op.read(2))


@instruction("add|sub.sat.s32")
def add_saturating(op: Op) -> None:
    op.write(0, op.read(1).intrinsic(f"s{op.opcode}.sat", op.read(2)))


def _product(op: Op) -> Value:
    a, b = op.read(1), op.read(2)
    if op.has("lo"):
        return a * b
    wide, signed = integer(2 * a.type.bits), is_signed(op.type)
    product = a.resize(wide, signed) * b.resize(wide, signed)
    return product if op.has("wide") else (product >> a.type.bits).resize(a.type)


def _product_24(op: Op) -> Value:
    a, b = (op.read(place).resize(integer(24)).resize(I64, is_signed(op.type)) for place in (1, 2))
    return (a * b >> 16 * op.has("hi")).resize(I32)


@instruction(f"mul.lo|hi.{INTEGERS}", "mul.wide.u16|s16|u32|s32", "mul24.lo|hi.u32|s32")
def multiply(op: Op) -> None:
    op.write(0, _product(op) if op.opcode == "mul" else _product_24(op))


@instruction(
    f"mad.lo|hi.{INTEGERS}", "mad.wide.u16|s16|u32|s32", "mad24.lo|hi.u32|s32", "mad|mad24.hi.sat.s32"
)
def multiply_add(op: Op) -> None:
    product = _product(op) if op.opcode == "mad" else _product_24(op)
    addend = op.read(3, f"{op.type[0]}{product.type.bits}")
    op.write(0, product.intrinsic("sadd.sat", addend) if op.has("sat") else product + addend)


@instruction(f"div|rem.{INTEGERS}")
def divide(op: Op) -> None:
    a, b = op.read(1), op.read(2)
    by_zero = b.eq(0)
    with op.code.when(by_zero, rarely=True):
        op.frame.call(warn, Hazard.DIVISION_BY_ZERO, op.site << SITE_SHIFT, 0, 0)
    if is_signed(op.type):
        overflows = a.eq(1 << a.type.bits - 1) & b.eq(-1)
        divisor = (by_zero | overflows).select(1, b)
        result = a.sdiv(divisor) if op.opcode == "div" else a.srem(divisor)
    else:
        divisor = greatest(b, 1)
        result = a // divisor if op.opcode == "div" else a % divisor
    op.write(0, by_zero.select(-1, result))


@instruction("abs|neg.s16|s32|s64")
def change_sign(op: Op) -> None:
    a = op.read(1)
    op.write(0, -a if op.opcode == "neg" else greatest(a, -a, signed=True))


@instruction(f"min|max.{INTEGERS}|u16x2|s16x2", "min|max.relu.s32|s16x2")
def extreme(op: Op) -> None:
    def choose(a: Value, b: Value) -> Value:
        chosen = (least if op.opcode == "min" else greatest)(a, b, is_signed(op.type))
        return greatest(chosen, 0, signed=True) if op.has("relu") else chosen

    op.write(0, each_component(op.type, choose, op.read(1), op.read(2)))


@instruction(f"sad.{INTEGERS}")
def add_distance(op: Op) -> None:
    a, b, signed = op.read(1), op.read(2), is_signed(op.type)
    op.write(0, greatest(a, b, signed) - least(a, b, signed) + op.read(3))


@instruction("dp4a.u32|s32.u32|s32", "dp2a.lo|hi.u32|s32.u32|s32")
def dot_product(op: Op) -> None:
    left = split(op.read(1), 8 if op.opcode == "dp4a" else 16)
    right = split(op.read(2), 8)[2 * op.has("hi") :][: len(left)]
    signed_left, signed_right = map(is_signed, op.types)
    products = (
        a.resize(I32, signed_left) * b.resize(I32, signed_right) for a, b in zip(left, right, strict=True)
    )
    op.write(0, sum(products, op.read(3)))


@instruction(
    f"add|sub.cc.{WORDS}", f"addc|subc.cc?.{WORDS}", f"mad.lo|hi.cc.{WORDS}", f"madc.lo|hi.cc?.{WORDS}"
)
def add_with_carry(op: Op) -> None:
    """Add or subtract with the carry flag.

    The GPU subtracts by adding the complement, so a set flag means no borrow.
    """
    subtracts = op.opcode.startswith("sub")
    a, b = (_product(op), op.read(3)) if op.opcode.startswith("mad") else (op.read(1), op.read(2))
    wide = integer(2 * a.type.bits)
    carry = op.carry.get().resize(wide) if op.opcode.endswith("c") else int(subtracts)
    total = a.resize(wide) + (~b if subtracts else b).resize(wide) + carry
    if op.has("cc"):
        op.carry.set((total >> a.type.bits).ne(0))
    op.write(0, total.resize(a.type))
