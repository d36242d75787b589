"""`mma` and `wmma.mma`. The lanes exchange A and B, and each lane computes its own elements of D."""

from __future__ import annotations

from dataclasses import dataclass

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import I16, I64, Type, Value
from specrun.devices.cpu.isa.arithmetic.floats import ROUND
from specrun.devices.cpu.isa.arithmetic.formats import (
    FORMATS,
    HALF,
    ROUNDINGS,
    SINGLE,
    narrow,
    to_double,
    to_single,
)
from specrun.devices.cpu.isa.matrix import dots
from specrun.devices.cpu.isa.matrix.fragments import LAYOUT, WMMA_SHAPES, Fragment, shape_of
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import convert, type_of
from specrun.devices.cpu.lowering.table import instruction
from specrun.target import WARP_SIZE

# Before ISA 6.3, `wmma` has no `.aligned`.
_MMA, _WMMA = "mma.sync.aligned", "wmma.mma.sync.aligned?"
BYTE_FLOATS = "e4m3|e5m2"


@dataclass(frozen=True)
class MatrixProduct:
    """The matrix product D = A * B + C of one instruction, with the layout of each operand."""

    d: Fragment
    a: Fragment
    b: Fragment
    c: Fragment
    modifiers: frozenset[str]

    @property
    def elements_in_a_term(self) -> int:
        return 1 if self.a.type in FORMATS else self.a.per_register

    @property
    def depth(self) -> int:
        """How many terms a row or a column has."""
        return self.a.shape[2] // self.elements_in_a_term

    def places(self, fragment: Fragment, first_item: int) -> list[int]:
        """For each row of A or column of B, where its terms are among the values that the lanes exchanged."""
        found = {}
        for lane in range(WARP_SIZE):
            for item, element in enumerate(range(0, fragment.count, self.elements_in_a_term), first_item):
                row, column = fragment.position(lane, element)
                found[(row, column) if fragment.role == "a" else (column, row)] = item * WARP_SIZE + lane
        return [found[key] for key in sorted(found)]

    def dot(self, pairs: dots.Pairs, addend: Value) -> Value:
        if self.a.type == "b1":
            return dots.bit_dot(pairs, addend, "and" if "and" in self.modifiers else "xor")
        if self.c.type == "s32":
            return dots.integer_dot(pairs, addend, (self.a.type, self.b.type), "satfinite" in self.modifiers)
        if self.c.type == "f64":
            return dots.double_dot(pairs, addend, next(iter(self.modifiers & {*ROUNDINGS}), "rn"))
        if self.a.bits == 8 and "mma_async" in self.modifiers:
            return dots.warpgroup_byte_float_dot(pairs, addend, FORMATS[self.c.type])
        if self.a.bits == 8:
            return dots.byte_float_dot(pairs, addend, FORMATS[self.c.type])
        if self.c.type == self.d.type == "f16" and not self.a.is_fourfold:
            return dots.tensor_dot(pairs, addend, HALF, self.depth)
        total = self._single_dot(pairs, to_single(addend, FORMATS[self.c.type]))
        return total if self.d.type == "f32" else narrow(to_double(total, SINGLE), HALF)

    def _single_dot(self, pairs: dots.Pairs, addend: Value) -> Value:
        if self.a.is_fourfold:
            return dots.single_dot(pairs, addend, FORMATS[self.d.type])
        in_halves = self.a.is_wmma and self.a.type == "tf32"
        return dots.tensor_dot(pairs, addend, SINGLE, self.depth // 2 if in_halves else self.depth)


@shared
def _terms(fragment: Fragment, *registers: Value) -> tuple[Value, ...]:
    if fragment.type == "f64" or fragment.type not in FORMATS:
        return registers
    return tuple(dots.decode(element, FORMATS[fragment.type]) for element in fragment.elements(registers))


def _line(
    product: MatrixProduct, role: str, term: Type, inbox: Value, lane: Value, number: Value
) -> list[Value]:
    """The terms of the row of A, or the column of B, that a lane's element of D needs.

    The place of each among the exchanged values is the sum of a part for the lane, and a part for the element
    and the term.
    """
    depth, first_item = product.depth, product.a.count // product.elements_in_a_term
    lines = product.places(product.a, 0) if role == "a" else product.places(product.b, first_item)

    def place(lane: int, element: int, k: int) -> int:
        return lines[product.d.position(lane, element)[role == "b"] * depth + k]

    by_lane = [place(lane, 0, 0) for lane in range(WARP_SIZE)]
    by_term = [place(0, element, k) - by_lane[0] for element in range(product.d.count) for k in range(depth)]
    first = inbox.code.table(I16, by_term).at(number * (2 * depth))
    starts = (inbox.at(first.at(2 * k).load(I16).resize(I64, signed=True) * 8) for k in range(depth))
    if lane.type.is_wide:
        found = (start.load_by_lane(I64, by_lane) for start in starts)
    else:
        own = inbox.code.table(I16, by_lane).at(lane * 2).load(I16).resize(I64) * 8
        found = (start.at(own).load(I64) for start in starts)
    return [convert(bits, term) for bits in found]


@shared
def _results(product: MatrixProduct, term: Type, inbox: Value, lane: Value, *c: Value) -> tuple[Value, ...]:
    addends, code = product.c.elements(c), lane.code
    given, results = (
        code.cells(addends[0].type, len(addends)),
        code.cells(type_of(product.d.type), len(addends)),
    )
    for element, addend in enumerate(addends):
        given[element].set(addend)
    with code.repeat(len(addends)) as number:
        left, right = (_line(product, role, term, inbox, lane, number) for role in "ab")
        results[number].set(product.dot(list(zip(left, right, strict=True)), given[number].get()))
    return tuple(product.d.packed([results[element].get() for element in range(len(addends))]))


def _product_of(op: Op) -> MatrixProduct:
    types = op.types if len(op.types) == 4 else (op.types[0], "f16", "f16", op.types[1])
    shape = shape_of(op)
    is_fourfold = shape == (8, 8, 4) and types[1] == "f16"
    a_major, b_major = (is_fourfold and word == "col" for word in op.modifiers if word in ("row", "col"))
    d, a, b, c = (
        Fragment(role, type, shape, op.opcode == "wmma", major, is_fourfold)
        for role, type, major in zip("cabc", types, (False, a_major, b_major, False), strict=True)
    )
    return MatrixProduct(d, a, b, c, frozenset(op.modifiers) - {"row", "col"})


@instruction(
    f"{_MMA}.m16n8k8|m16n8k16.row.col.f16.f16.f16.f16",
    f"{_MMA}.m16n8k8|m16n8k16.row.col.f32.f16.f16.f32",
    f"{_MMA}.m16n8k8|m16n8k16.row.col.f32.bf16.bf16.f32",
    f"{_MMA}.m8n8k4.{LAYOUT}.{LAYOUT}.f16.f16.f16.f16",
    f"{_MMA}.m8n8k4.{LAYOUT}.{LAYOUT}.f32.f16.f16.f32",
    f"{_MMA}.m16n8k4|m16n8k8.row.col.f32.tf32.tf32.f32",
    f"{_MMA}.m8n8k4|m16n8k4|m16n8k8|m16n8k16.row.col.{ROUND}?.f64.f64.f64.f64",
    f"{_MMA}.m16n8k16|m16n8k32.row.col.f32.{BYTE_FLOATS}.{BYTE_FLOATS}.f32",
    f"{_MMA}.m16n8k16|m16n8k32.row.col.f16.{BYTE_FLOATS}.{BYTE_FLOATS}.f16",
    f"{_MMA}.m8n8k16|m16n8k16|m16n8k32.row.col.satfinite?.s32.s8|u8.s8|u8.s32",
    f"{_MMA}.m8n8k32|m16n8k32|m16n8k64.row.col.satfinite?.s32.s4|u4.s4|u4.s32",
    f"{_MMA}.m8n8k128|m16n8k128|m16n8k256.row.col.s32.b1.b1.s32.and|xor.popc",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.{WMMA_SHAPES}.f16|f32.f16|f32",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.{WMMA_SHAPES}.f32.bf16.bf16.f32",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.{WMMA_SHAPES}.s32.s8.s8.s32.satfinite?",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.{WMMA_SHAPES}.s32.u8.u8.s32.satfinite?",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.m16n16k8.f32.tf32.tf32.f32",
    f"{_WMMA}.{LAYOUT}.{LAYOUT}.m8n8k4.{ROUND}?.f64.f64.f64.f64",
    f"{_WMMA}.row.col.m8n8k32.s32.s4.s4.s32.satfinite?",
    f"{_WMMA}.row.col.m8n8k32.s32.u4.u4.s32.satfinite?",
    f"{_WMMA}.and|xor.popc.row.col.m8n8k128.s32.b1.b1.s32",
)
def multiply(op: Op) -> None:
    product = _product_of(op)
    terms = [*_terms(product.a, *product.a.read(op, 1)), *_terms(product.b, *product.b.read(op, 2))]
    addends = product.c.read(op, 3)
    exchange = op.exchange_in_whole_warp(terms)
    op.write_vector(0, _results(product, terms[0].type, exchange.inbox, op.lane, *addends))
