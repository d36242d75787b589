"""`wgmma`. One thread reads and decodes A and B for the warpgroup, and each computes its part of D."""

from __future__ import annotations

from dataclasses import dataclass

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import I32, I64, PTR, Value
from specrun.devices.cpu.isa.matrix.fragments import shape_of
from specrun.devices.cpu.isa.matrix.lines import TERM_SIZE, LineProduct, line_product
from specrun.devices.cpu.isa.matrix.products import BYTE_FLOATS
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import in_flight
from specrun.devices.cpu.runtime.sched import warpgroups
from specrun.devices.cpu.runtime.state import WARPGROUP_SIZE, Thread, Warpgroup
from specrun.ptx.syntax import Vector

_ROWS, _MOST_COLUMNS = 64, 256
# A warpgroup's scratch memory has the bytes of A and B, the metadata by thread and by row, and the terms.
_A, _B = 0, 32 * _ROWS
_METADATA = _B + 64 * _MOST_COLUMNS
_ROW_METADATA = _METADATA + 4 * WARPGROUP_SIZE
_A_TERMS = _ROW_METADATA + 8 * _ROWS
_B_TERMS = _A_TERMS + _B * TERM_SIZE
SCRATCH_SIZE = _B_TERMS + 64 * _MOST_COLUMNS * TERM_SIZE


@dataclass(frozen=True)
class _Settings:
    """The constant operands of a `wgmma`."""

    columns: int
    selector: int
    negates: tuple[bool, bool]
    transposes: tuple[bool, bool]


def _settings(op: Op, product: LineProduct, a_in_registers: bool) -> _Settings:
    first = 6 if product.is_sparse else 4
    numbers = [op.constant(place) for place in range(first, op.count)]
    a_scale, b_scale, *transposes = numbers or (1, 1)
    a_transposed, b_transposed = (*[0] * a_in_registers, *transposes, 0, 0)[:2]
    selector = op.constant(4) if product.is_sparse else 0
    return _Settings(
        shape_of(op)[1], selector, (a_scale < 0, b_scale < 0), (a_transposed > 0, b_transposed > 0)
    )


@shared
def _decode(product: LineProduct, settings: _Settings, scratch: Value) -> tuple[Value, ...]:
    a, b = product.dense.a.type, product.dense.b.type
    product.decode(a, scratch.at(_A), _ROWS * product.row_size, scratch.at(_A_TERMS), settings.negates[0])
    size = settings.columns * product.column_size
    product.decode(b, scratch.at(_B), size, scratch.at(_B_TERMS), settings.negates[1])
    if product.is_sparse:
        with scratch.code.repeat(_ROWS) as row:
            of_warp = scratch.at(_METADATA).at((row >> 4) * 128)
            word = product.metadata(lambda lane: of_warp.at(lane * 4).load(I32), row & 15, settings.selector)
            scratch.at(_ROW_METADATA).at(row * 8).store(word)
    return ()


@shared
def _accumulate(
    product: LineProduct, columns: int, scratch: Value, member: Value, keeps: Value, held: Value
) -> tuple[Value, ...]:
    """Update a thread's elements of D, which are at `held`. Unless it `keeps` them, they start as zeros."""
    type = type_of(product.dense.d.type)
    with scratch.code.repeat(columns // 2) as number:
        row = _row_of(member, number >> 1 & 1)
        column = (number >> 2) * 8 + (member & 3) * 2 + (number & 1)
        row_terms = scratch.at(_A_TERMS).at(row * (product.terms_in(product.row_size) * TERM_SIZE))
        column_terms = scratch.at(_B_TERMS).at(column * (product.terms_in(product.column_size) * TERM_SIZE))
        place, metadata = held.at(number * (type.bits // 8)), scratch.at(_ROW_METADATA).at(row * 8).load(I64)
        place.store(product.element(row_terms, column_terms, metadata, keeps.select(place.load(type), 0)))
    return ()


def _row_of(member: Value, half: Value | int) -> Value:
    """One of the two rows of A and D of which a thread of the warpgroup has elements."""
    return (member >> 5) * 16 + (member >> 2 & 7) + half * 8


def _forms(start: str, scale: int) -> list[str]:
    return [
        f"{start}.m64nNk{16 * scale}.f16|f32.f16.f16",
        f"{start}.m64nNk{16 * scale}.f32.bf16.bf16",
        f"{start}.m64nNk{8 * scale}.f32.tf32.tf32",
        f"{start}.m64nNk{32 * scale}.f16|f32.{BYTE_FLOATS}.{BYTE_FLOATS}",
        f"{start}.m64nNk{32 * scale}.satfinite?.s32.s8|u8.s8|u8",
    ]


@instruction(
    *_forms("wgmma.mma_async.sync.aligned", 1),
    *_forms("wgmma.mma_async.sp.sync.aligned", 2),
    "wgmma.mma_async.sync.aligned.m64nNk256.s32.b1.b1.and.popc",
)
def multiply(op: Op) -> None:
    frame, code, product = op.frame, op.code, line_product(op)
    a_in_registers = isinstance(op.operand(1), Vector)
    settings, accumulators = _settings(op, product, a_in_registers), op.items(0)
    if settings.columns > _MOST_COLUMNS or len(accumulators) * 64 != settings.columns * product.dense.d.bits:
        raise Unsupported("Its accumulators do not fit its shape.")
    frame.kernel.warpgroup_scratch = SCRATCH_SIZE
    group = frame.call(warpgroups.warpgroup_of)
    address = python_subset.field(group, Warpgroup, "scratch", in_kernel=False).get()
    scratch = address.cast("inttoptr", PTR)
    member = (frame.field(Thread, "index").get() % WARPGROUP_SIZE).resize(I32)
    for number, word in enumerate(op.read_vector(1, "b32") if a_in_registers else ()):
        scratch.at(_A + number // 2 * 16).at(_row_of(member, number % 2) * 32 + (member & 3) * 4).store(word)
    if product.is_sparse:
        scratch.at(_METADATA).at(member * 4).store(op.read(3, "b32"))

    def read(which: int, lines: int, size: int, into: int) -> None:
        descriptor, is_transposed = op.read(which, "b64"), settings.transposes[which - 1]
        frame.call(
            warpgroups.read_matrix,
            descriptor,
            lines,
            size,
            is_transposed,
            which == 1,
            address + into,
            op.site,
        )

    with code.when(op.run(warpgroups.synchronize, _collective(op), op.site).ne(0)):
        frame.call(warpgroups.begin_product, op.site)
        if not a_in_registers:
            read(1, _ROWS, product.row_size, _A)
        read(2, settings.columns, product.column_size, _B)
        op.run(warpgroups.end_product)
        _decode(product, settings, scratch)
    keeps, held = op.read(5 if product.is_sparse else 3, "pred"), frame.accumulators.scratch()
    with code.when(keeps):
        for number, register in enumerate(accumulators):
            held.at(4 * number).store(op.read(register, "b32"))
    _accumulate(product, settings.columns, scratch, member, keeps, held)
    op.write_vector(0, [held.at(4 * number).load(I32) for number in range(len(accumulators))])


def _collective(op: Op) -> int:
    return op.frame.kernel.collective(op.instruction.mnemonic, 0, False)


@instruction("wgmma.fence.sync.aligned")
def fence(op: Op) -> None:
    op.run(warpgroups.fence)


@instruction("wgmma.commit_group.sync.aligned")
def commit(op: Op) -> None:
    op.run(in_flight.commit, in_flight.PRODUCTS)


@instruction("wgmma.wait_group.sync.aligned")
def wait(op: Op) -> None:
    op.run(warpgroups.wait_for_products, op.constant(0), _collective(op), op.site)
