"""Moving matrices between memory and the registers of a warp.

These wait for the whole warp, so for the race check they order its accesses as `__syncwarp` does.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from specrun.devices.cpu.codegen.ir import I16, I32, I64, I128, Type, Value, integer
from specrun.devices.cpu.isa.arithmetic.packed import join, split
from specrun.devices.cpu.isa.matrix.fragments import LAYOUT, WMMA_SHAPES, Fragment, shape_of
from specrun.devices.cpu.lowering.op import Op, WarpExchange
from specrun.devices.cpu.lowering.table import Unsupported, instruction

_SPACE = "global|shared|shared::cta?"
_TILES = "sync.aligned.m8n8.x1|x2|x4.trans?.shared|shared::cta?.b16"
_ROW_ALIGNMENT = 16


def _synchronise(op: Op) -> None:
    op.exchange_in_whole_warp([], orders_memory=True)


def _tile_count(op: Op) -> int:
    return int(op.pick("x1", "x2", "x4")[1])


def _half(word: Value, which: Value) -> Value:
    return (word >> (which & 1) * 16).resize(I16)


def _from_fragment(exchange: WarpExchange, tile: Value | int, row: Value, column: Value) -> Value:
    """An element of an 8 by 8 tile, to which each lane contributed two adjacent elements."""
    return _half(exchange.value(tile, row * 4 + (column >> 1)), column)


@instruction(f"ldmatrix.{_TILES}")
def load_tiles(op: Op) -> None:
    address, row = op.address(1), op.code.cell(I128, 0)
    _synchronise(op)
    with op.code.when(op.lane < 8 * _tile_count(op)):
        row.set(op.load(address, I128))
    exchange = op.exchange_in_whole_warp(split(row.get(), 32), orders_memory=True)
    group, member = op.lane >> 2, op.lane & 3

    def register(first: int) -> Value:
        if op.has("trans"):
            return join([_half(exchange.value(group >> 1, member * 2 + first + n), group) for n in (0, 1)])
        return exchange.value(member, group + first)

    op.write_vector(0, [register(8 * tile) for tile in range(_tile_count(op))])


@instruction(f"stmatrix.{_TILES}")
def store_tiles(op: Op) -> None:
    address, registers = op.address(0), op.read_vector(1, "b32")
    if len(registers) != _tile_count(op):
        raise Unsupported("It needs one register for each matrix.")
    exchange = op.exchange_in_whole_warp(registers, orders_memory=True)
    with op.code.when(op.lane < 8 * len(registers)):
        places = [(op.lane & 7, op.code.constant(I32, column)) for column in range(8)]
        step = -1 if op.has("trans") else 1
        op.store(address, join([_from_fragment(exchange, op.lane >> 3, *place[::step]) for place in places]))
    _synchronise(op)


@instruction("movmatrix.sync.aligned.m8n8.trans.b16")
def transpose(op: Op) -> None:
    exchange = op.exchange_in_whole_warp([op.read(1, "b32")])
    op.write(0, join([_from_fragment(exchange, 0, (op.lane & 3) * 2 + n, op.lane >> 2) for n in (0, 1)]))


def _fragment_of(op: Op) -> Fragment:
    return Fragment(op.pick("a", "b", default="c"), op.type, shape_of(op), is_wmma=True)


def _pieces(fragment: Fragment) -> tuple[Type, int]:
    """The type and the number of the pieces in which a lane moves its elements."""
    piece = integer(max(8, fragment.bits))
    return piece, fragment.count * fragment.bits // piece.bits


@contextmanager
def _each_piece(op: Op, fragment: Fragment, place: int) -> Iterator[tuple[Value, Value]]:
    """Loop over a lane's elements, or their bytes, and yield the address and the number of each."""
    length = fragment.extent[op.has("row")]
    start = op.address(place)
    stride = (op.read(2, "u32") if op.count > 2 else op.code.constant(I32, length)).resize(I64)
    alignment = min(_ROW_ALIGNMENT, length * fragment.bits // 8)
    op.fault(
        ((start | stride * fragment.bits >> 3) & alignment - 1).ne(0),
        "misaligned",
        f"each row or column of a `wmma` matrix must start at a multiple of {alignment} bytes",
    )
    piece, count = _pieces(fragment)
    _synchronise(op)
    with op.code.repeat(count) as number:
        row, column = (
            at.resize(I64) for at in fragment.locate(op.lane, number * (piece.bits // fragment.bits))
        )
        index = row * stride + column if op.has("row") else column * stride + row
        yield start + (index * fragment.bits >> 3), number
    _synchronise(op)


def _accumulator_forms(opcode: str) -> list[str]:
    kinds = {WMMA_SHAPES: "f16|f32|s32", "m16n16k8": "f32", "m8n8k4": "f64", "m8n8k32|m8n8k128": "s32"}
    return [f"{opcode}.sync.aligned?.{LAYOUT}.{shapes}.{_SPACE}.{types}" for shapes, types in kinds.items()]


@instruction(
    *(
        f"wmma.load.{operand}.sync.aligned?.{shapes}.{_SPACE}.{types}"
        for operands, shapes, types in (
            ([f"a|b.{LAYOUT}"], WMMA_SHAPES, "f16|bf16|s8|u8"),
            ([f"a|b.{LAYOUT}"], "m16n16k8", "tf32"),
            ([f"a|b.{LAYOUT}"], "m8n8k4", "f64"),
            (["a.row", "b.col"], "m8n8k32", "s4|u4"),
            (["a.row", "b.col"], "m8n8k128", "b1"),
        )
        for operand in operands
    ),
    *_accumulator_forms("wmma.load.c"),
)
def load_fragment(op: Op) -> None:
    fragment = _fragment_of(op)
    piece, count = _pieces(fragment)
    held, step = op.code.cells(piece, count), max(32 // piece.bits, 1)
    with _each_piece(op, fragment, 1) as (address, number):
        held[number].set(op.load(address, piece))
    registers = [join([held[start + n].get() for n in range(step)]) for start in range(0, count, step)]
    op.write_vector(0, [registers[n % len(registers)] for n in range(fragment.registers)])


@instruction(*_accumulator_forms("wmma.store.d"))
def store_fragment(op: Op) -> None:
    fragment = _fragment_of(op)
    piece, count = _pieces(fragment)
    held = op.code.cells(piece, count)
    for n, part in enumerate(part for each in fragment.read(op, 1) for part in split(each.bits, piece.bits)):
        held[n].set(part)
    with _each_piece(op, fragment, 0) as (address, number):
        op.store(address, held[number].get())
