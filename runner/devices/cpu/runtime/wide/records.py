"""The records of what a block has accessed, which are checked and updated 32 cells at a time.

Within a block, an access must be ordered after every earlier one that it conflicts with, by the rule that
the one-thread engine uses. Lanes that run in step have different stamps, so they are not ordered by that.
When a block ends it claims its cells, and no two blocks may have conflicting claims, in whatever order and
on whichever cores they ran.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.builder import FunctionBuilder
from specrun.devices.cpu.codegen.ir import I32, PTR, Value
from specrun.devices.cpu.codegen.native import U32Array, inlined, native
from specrun.devices.cpu.codegen.primitives import (
    Primitive,
    atomic_or,
    compare_and_swap,
    fill,
    lowest_bit,
    lshr,
    rarely,
)
from specrun.devices.cpu.runtime.check.rules import is_ordered
from specrun.devices.cpu.runtime.state import FLAGS, HAS_SECOND, LANE_SHIFT, TICK
from specrun.devices.cpu.runtime.wide.cores import ALL_LANES, Core, Line
from specrun.target import WARP_SIZE

LINE_SHIFT = 5
_STAMPS_SIZE = 4 * WARP_SIZE
_HEADER_SIZE = 64
LINE_SIZE = _HEADER_SIZE + 2 * _STAMPS_SIZE
FIRST_DIRECTORY_BITS, _SPREAD = 10, 0x9E3779B1
# Stamps stay below this, because vectors compare signed 32-bit numbers fastest.
LAST_WIDE_STAMP = (1 << 31) - (TICK << 8)


@inlined
def writes_of(line: Line) -> U32Array:
    return U32Array(line.address + _HEADER_SIZE)


@inlined
def reads_of(line: Line) -> U32Array:
    return U32Array(line.address + _HEADER_SIZE + _STAMPS_SIZE)


@inlined
def _nth_line(core: Core, index: int) -> Line:
    return Line(core.lines + index * LINE_SIZE)


@inlined
def _bucket_of(core: Core, number: int) -> int:
    """Hash a line's number. Neighbours stay close, and a stride that is a power of two is spread out."""
    return number + lshr(number, core.directory_bits) * _SPREAD & (1 << core.directory_bits) - 1


@inlined
def _enter(core: Core, line: Line) -> None:
    bucket = _bucket_of(core, line.number)
    line.next, core.directory[bucket] = Line(core.directory[bucket]), line.address


@native
def _grow_directory(core: Core) -> None:
    fill(core.directory, 0, 8 << core.directory_bits)
    core.directory_bits += 1
    for index in range(core.line_count):
        _enter(core, _nth_line(core, index))


@inlined
def line_at(core: Core, number: int) -> Line:
    """Return the block's record of a line, or start one. Any old stamps in a new one predate the block."""
    line = Line(core.directory[_bucket_of(core, number)])
    while line:
        if line.number == number:
            return line
        line = line.next
    if rarely(lshr(core.line_count, core.directory_bits)):
        _grow_directory(core)
    line = _nth_line(core, core.line_count)
    core.line_count += 1
    line.number = number
    line.written = line.read = line.updated = line.in_flight = 0
    _enter(core, line)
    return line


@inlined
def _stamp_of(cell: int, stamp: int, first_cell: int, ratio: int) -> int:
    """Return a cell's stamp in a run of lanes, each with `1 << ratio` cells, that starts at `first_cell`."""
    return stamp + (lshr(cell - first_cell, ratio) << LANE_SHIFT)


@inlined
def _is_before(earlier: int, stamp: int, last_barrier: int, turn_start: int, last_sync: int) -> bool:
    """Whether an access happens before another. A stamp with a flag stands for several lanes."""
    is_same_lane = not (earlier ^ stamp) & TICK - 1 | stamp & FLAGS
    return is_ordered(earlier, True, earlier >= turn_start, is_same_lane, last_barrier, last_sync)


@inlined
def _with_read(earlier: int, stamp: int, last_barrier: int, turn_start: int, last_sync: int) -> int:
    """Return a stamp that happens before only what both a cell's earlier reads and a new one do."""
    both = earlier if earlier < turn_start else stamp | HAS_SECOND
    return stamp if _is_before(earlier, stamp, last_barrier, turn_start, last_sync) else both


def _stamps(code: FunctionBuilder, *run: Value) -> Value:
    from specrun.devices.cpu.codegen.wide_expressions import evaluate

    return evaluate(_stamp_of, code.by_lane(I32, range(WARP_SIZE)), *(each.resize(I32) for each in run))


def _apply(rule: object, records: Value, *numbers: Value) -> Value:
    """Apply a rule to a line's stamps. `numbers` are the last three arguments of `_stamp_of`, and its own."""
    from specrun.devices.cpu.codegen.wide_expressions import evaluate

    assert callable(rule)
    earlier, times = (
        records.cast("inttoptr", PTR).load(I32.wide()),
        (each.resize(I32) for each in numbers[3:]),
    )
    return evaluate(rule, earlier, _stamps(records.code, *numbers[:3]), *times)


def _store_in(records: Value, cells: Value, stamps: Value) -> None:
    code, pointer = records.code, records.cast("inttoptr", PTR)
    with code.when(cells.eq(ALL_LANES)):
        pointer.store(stamps)
    with code.when(cells.ne(ALL_LANES)):
        pointer.store(cells.resize(I32).lane_flags().select(stamps, pointer.load(stamps.type)))


@Primitive
def _ordered_in_line(code: FunctionBuilder, records: Value, *numbers: Value) -> Value:
    return _apply(_is_before, records, *numbers).lane_mask().resize(records.type)


@Primitive
def _read_in_line(code: FunctionBuilder, records: Value, cells: Value, *numbers: Value) -> None:
    _store_in(records, cells, _apply(_with_read, records, *numbers))


@Primitive
def _stamp_in_line(code: FunctionBuilder, records: Value, cells: Value, *run: Value) -> None:
    _store_in(records, cells, _stamps(code, *run))


@inlined
def _is_one(cells: int) -> bool:
    return not cells & cells - 1


@inlined
def unordered(
    core: Core, records: U32Array, cells: int, stamp: int, first: int, ratio: int, sync: int
) -> int:
    """Return those of some cells whose recorded access does not happen before a run of lanes' access."""
    if not cells:
        return 0
    if _is_one(cells):
        cell = lowest_bit(cells)
        own = _stamp_of(cell, stamp, first, ratio)
        return 0 if _is_before(records[cell], own, core.last_barrier, core.turn_start, sync) else cells
    return cells & ~_ordered_in_line(records, stamp, first, ratio, core.last_barrier, core.turn_start, sync)


@inlined
def stamp_cells(records: U32Array, cells: int, stamp: int, first: int, ratio: int) -> None:
    if cells and _is_one(cells):
        records[lowest_bit(cells)] = _stamp_of(lowest_bit(cells), stamp, first, ratio)
    else:
        _stamp_in_line(records, cells, stamp, first, ratio)


@inlined
def add_reads(core: Core, line: Line, cells: int, stamp: int, first: int, ratio: int) -> None:
    reads = reads_of(line)
    if not line.read & cells:
        stamp_cells(reads, cells, stamp, first, ratio)
    elif _is_one(cells):
        cell = lowest_bit(cells)
        own = _stamp_of(cell, stamp, first, ratio)
        reads[cell] = _with_read(reads[cell], own, core.last_barrier, core.turn_start, core.last_sync)
    else:
        _read_in_line(reads, cells, stamp, first, ratio, core.last_barrier, core.turn_start, core.last_sync)
    line.read |= cells


@inlined
def _either_half(claim: int) -> int:
    return (claim | lshr(claim, WARP_SIZE)) & ALL_LANES


@native
def claim_lines(core: Core) -> None:
    """Claim the cells of a block that has ended, and forget its lines.

    Two blocks may both read a cell, or both update it atomically, which is claimed as a read and a write.
    """
    grid = core.grid
    for index in range(core.line_count):
        line = _nth_line(core, index)
        core.directory[_bucket_of(core, line.number)] = 0
        if line.number < grid.shared_lines:
            continue
        written = line.written | line.updated & line.read
        claim = (written | line.updated) << WARP_SIZE | (line.read | line.updated) & ~written
        place = grid.claims.address + 8 * line.number
        # An atomic `or` reads first. On a fresh page that makes a second fault, which interrupts every core.
        if not compare_and_swap(place, 0, claim):
            continue
        earlier = atomic_or(place, claim)
        if rarely(_either_half(earlier) & _either_half(claim) & (written | _either_half(earlier ^ claim))):
            grid.has_given_up = True
    core.most_lines, core.line_count = max(core.most_lines, core.line_count), 0
    if rarely(core.stamp > lshr(LAST_WIDE_STAMP, 1)):
        fill(core.lines, 0, core.most_lines * LINE_SIZE)
        core.stamp = 0
