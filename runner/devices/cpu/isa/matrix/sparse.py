"""`mma.sp`, whose A has two zeros among every four elements of a row, and stores only the others."""

from __future__ import annotations

from dataclasses import replace

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import I32, Value
from specrun.devices.cpu.isa.matrix.lines import TERM_SIZE, LineProduct, line_product
from specrun.devices.cpu.isa.matrix.products import BYTE_FLOATS
from specrun.devices.cpu.lowering.op import Op, WarpExchange
from specrun.devices.cpu.lowering.table import instruction

_MMA = "mma.sp|sp::ordered_metadata.sync.aligned"


def _decoded(product: LineProduct, type: str, words: list[Value]) -> Value:
    code, size = words[0].code, 4 * len(words)
    line, terms = code.reserve(size), code.reserve(product.terms_in(size) * TERM_SIZE)
    for index, word in enumerate(words):
        line.at(4 * index).store(word)
    product.decode(type, line, size, terms)
    return terms


@shared
def _results(
    product: LineProduct, selector: int, inbox: Value, members: Value, lane: Value, *c: Value
) -> tuple[Value, ...]:
    """A lane's registers of D. The lanes have exchanged their metadata, then A, and then B."""
    dense, code = product.dense, lane.code
    exchange, addends = WarpExchange(members, (I32,), inbox), dense.c.elements(c)
    first_a = code.constant(I32, 1)
    first_b = first_a + dense.a.registers
    held = code.reserve(4 * len(addends))
    for element, addend in enumerate(addends):
        held.at(4 * element).store(addend)
    with code.repeat(len(addends)) as number:
        row, column = dense.d.locate(lane, number)
        a_words = [
            exchange.value(first_a + word // 4 * 2 + (row >> 3), (row & 7) * 4 + word % 4)
            for word in range(product.row_size // 4)
        ]
        b_words = [
            exchange.value(first_b + word // 4, column * 4 + word % 4)
            for word in range(product.column_size // 4)
        ]
        lines = _decoded(product, dense.a.type, a_words), _decoded(product, dense.b.type, b_words)
        metadata = product.metadata(lambda other: exchange.value(0, other), row, selector)
        place = held.at(number * 4)
        place.store(product.element(*lines, metadata, place.load(addends[0].type)))
    return tuple(
        dense.d.packed([held.at(4 * element).load(addends[0].type) for element in range(len(addends))])
    )


@instruction(
    f"{_MMA}.m16n8k16|m16n8k32.row.col.f16.f16.f16.f16",
    f"{_MMA}.m16n8k16|m16n8k32.row.col.f32.f16.f16.f32",
    f"{_MMA}.m16n8k16|m16n8k32.row.col.f32.bf16.bf16.f32",
    f"{_MMA}.m16n8k8|m16n8k16.row.col.f32.tf32.tf32.f32",
    f"{_MMA}.m16n8k64.row.col.f32.{BYTE_FLOATS}.{BYTE_FLOATS}.f32",
    f"{_MMA}.m16n8k32|m16n8k64.row.col.satfinite?.s32.s8|u8.s8|u8.s32",
    f"{_MMA}.m16n8k64|m16n8k128.row.col.satfinite?.s32.s4|u4.s4|u4.s32",
)
def multiply(op: Op) -> None:
    product = line_product(op)
    dense = product.dense
    whole_b = replace(dense.b, shape=(16, 8, 2 * dense.b.shape[2]))
    addends = dense.c.read(op, 3)
    exchange = op.exchange_in_whole_warp([op.read(4, "b32"), *dense.a.read(op, 1), *whole_b.read(op, 2)])
    op.write_vector(0, _results(product, op.constant(5), exchange.inbox, exchange.members, op.lane, *addends))
