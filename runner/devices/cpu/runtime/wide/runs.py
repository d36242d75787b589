"""Check a warp's accesses in runs: lanes that follow each other and access bytes that follow each other."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import U8Array, inlined, native
from specrun.devices.cpu.codegen.primitives import compare_and_swap, lowest_bit, lshr, rarely, ult
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED, SHARED_BASE, SHARED_SHIFT
from specrun.devices.cpu.runtime.check.memory import touches_gap
from specrun.devices.cpu.runtime.check.rules import is_initialized, store_will_record
from specrun.devices.cpu.runtime.state import (
    ATOMIC,
    GLOBAL_ONLY,
    HAS_SECOND,
    IS_ASYNC,
    LANE_SHIFT,
    NON_COHERENT,
    SIZE,
    WRITES,
    Allocation,
)
from specrun.devices.cpu.runtime.wide.cores import (
    AFTER_LOAD,
    COMPLETES_COPY,
    IN_ORDER,
    KIND_SHIFT,
    Core,
    Line,
    Region,
    give_up,
)
from specrun.devices.cpu.runtime.wide.records import (
    LINE_SHIFT,
    add_reads,
    line_at,
    reads_of,
    stamp_cells,
    unordered,
    writes_of,
)
from specrun.target import WARP_SIZE

# With this ratio of cells to lanes, every cell of a run gets the same stamp.
_ONE_STAMP = 31


@inlined
def shared_region(core: Core, address: int) -> Region:
    """Return the array in whose slot a shared address is, or an empty region."""
    slot = lshr(address, SHARED_SHIFT) - 1
    return core.shared.after(slot if ult(slot, core.shared_count) else core.shared_count)


@inlined
def global_region(core: Core, address: int) -> Region:
    return core.grid.regions.after(min(lshr(address, NUMBER_SHIFT), core.grid.region_count))


@inlined
def region_of(core: Core, address: int, length: int, access: int) -> Region:
    """Return the region that contains some bytes, after checking their bounds and alignment."""
    is_shared = lshr(address, NUMBER_SHIFT) == SHARED and not access & GLOBAL_ONLY
    region = shared_region(core, address - SHARED_BASE) if is_shared else global_region(core, address)
    offset = address - region.start
    if rarely(not ult(offset, region.size) or offset + length > region.size or address & (access & SIZE) - 1):
        give_up(core)
    if rarely(region.runs) and touches_gap(region.runs, offset, length):
        give_up(core)
    return region


@native
def _was_initialized(allocation: Allocation, offset: int, length: int) -> bool:
    """Whether earlier launches have written some bytes of an allocation."""
    shift = allocation.cell_shift
    for cell in range(lshr(offset, shift), lshr(offset + length - 1, shift) + 1):
        if not is_initialized(allocation, allocation.writes[cell]):
            return False
    return True


@native
def _require_initialized(core: Core, region: Region, line: Line, cells: int) -> None:
    """Check cells that the block reads but has not written."""
    while cells:
        cell = (line.number << LINE_SHIFT) + lowest_bit(cells) - region.cell_base
        cells &= cells - 1
        offset = (cell << region.cell_shift) - region.start
        length = min(1 << region.cell_shift, region.size - offset)
        if not region.allocation or not _was_initialized(region.allocation, offset, length):
            give_up(core)


@native
def _require_earlier_warp(core: Core, line: Line, cells: int) -> None:
    """Check cells that a store finds with its own bytes. That must not be by luck of this engine's order.

    Warps take their turns as in the one-thread engine's first order, and lanes do not.
    """
    while cells:
        if core.grid.launch.order or writes_of(line)[lowest_bit(cells)] >= core.turn_start:
            give_up(core)
        cells &= cells - 1


@native
def is_equal(first: int, second: int, length: int) -> bool:
    differences = 0
    for index in range(length):
        differences |= U8Array(first)[index] ^ U8Array(second)[index]
    return not differences


@inlined
def check_run(core: Core, address: int, lane: int, count: int, is_repeated: int, access: int) -> int:
    """Check and record the access of `count` lanes from `lane` on, and return the host address of its bytes.

    With `is_repeated`, `count` is 1, and other lanes make the same access. The caller moves the bytes.
    """
    size = access & SIZE
    region = region_of(core, address, count * size, access)
    host, shift = region.data + address - region.start, region.cell_shift
    if not region.is_writable:
        is_read = not access & WRITES and (
            region.is_initialized or _was_initialized(region.allocation, address - region.start, count * size)
        )
        if rarely(not is_read):
            give_up(core)
        return host
    ratio = lowest_bit(size) - shift
    if rarely(ratio < 0 and access & WRITES) or rarely(access & (IS_ASYNC | WRITES) == IS_ASYNC):
        give_up(core)
    stamp = core.stamp + (lane << LANE_SHIFT)
    if is_repeated or ratio < 0:
        stamp, ratio = stamp | HAS_SECOND if is_repeated or count > 1 else stamp, _ONE_STAMP
    cell = region.cell_base + lshr(address, shift)
    first, end = cell, region.cell_base + lshr(address + count * size - 1, shift) + 1
    while cell < end:
        line, start = line_at(core, lshr(cell, LINE_SHIFT)), cell & -WARP_SIZE
        cells = (1 << min(end - start, WARP_SIZE)) - (1 << cell - start)
        if rarely(cells & (line.in_flight | line.updated)):
            _check_unusual(core, line, cells, access)
        if not access & WRITES:
            _read(core, region, line, cells, stamp, first - start, ratio, access)
        elif rarely(_write(core, line, cells, stamp, first - start, ratio, access)) and (
            access & (AFTER_LOAD | IS_ASYNC) or not is_equal(host, core.values + lane * size, count * size)
        ):
            give_up(core)
        cell = start + WARP_SIZE
    return host


@native
def _check_unusual(core: Core, line: Line, cells: int, access: int) -> None:
    """Check a plain access to cells that a copy is writing, or that atomics have updated."""
    if access & COMPLETES_COPY:
        line.in_flight &= ~cells
    elif cells & line.in_flight:
        give_up(core)
    while cells:
        earlier = writes_of(line)[lowest_bit(cells)]
        cells &= cells - 1
        if earlier & ATOMIC and earlier >= core.last_barrier:
            give_up(core)


@inlined
def _read(
    core: Core, region: Region, line: Line, cells: int, stamp: int, first: int, ratio: int, access: int
) -> None:
    changed = cells & (line.written | line.updated)
    if changed != cells and rarely(not region.is_initialized):
        _require_initialized(core, region, line, cells & ~changed)
    if changed and rarely(
        access & NON_COHERENT
        or unordered(core, writes_of(line), changed, stamp, first, ratio, core.last_ordered)
    ):
        give_up(core)
    if not store_will_record(access):
        add_reads(core, line, cells, stamp, first, ratio)


@inlined
def _write(core: Core, line: Line, cells: int, stamp: int, first: int, ratio: int, access: int) -> int:
    """Record a write. Return the cells that an earlier warp has written, which it must leave as they are."""
    if rarely(unordered(core, reads_of(line), cells & line.read, stamp, first, ratio, core.last_sync)):
        give_up(core)
    # A load that this store stands for may not rely on the order that only WMMA gives.
    sync = core.last_ordered if access & AFTER_LOAD else core.last_sync
    contested = unordered(core, writes_of(line), cells & line.written, stamp, first, ratio, sync)
    if rarely(contested):
        _require_earlier_warp(core, line, contested)
    stamp_cells(writes_of(line), cells & ~contested, stamp, first, ratio)
    line.written |= cells
    if access & IS_ASYNC:
        line.in_flight |= cells
    return contested


@native
def _claim_kind(core: Core, region: Region, place: int, kind: int) -> None:
    compare_and_swap(region.update_kinds.address + 8 * place, 0, kind)
    if region.update_kinds[place] != kind:
        give_up(core)


@native
def check_update(core: Core, lane: int, access: int) -> int:
    """Check and record one lane's atomic update, whose result is unused. Return its host address.

    The updates of a cell must all be of one kind. Those that are `IN_ORDER` must also come in the order in
    which the one-thread engine makes them: lane by lane, between synchronizations.
    """
    address, size, kind = core.addresses[lane], access & SIZE, lshr(access, KIND_SHIFT)
    region = region_of(core, address, size, access)
    if not region.is_writable or size < 1 << region.cell_shift:
        give_up(core)
    first, stamp = (
        region.cell_base + lshr(address, region.cell_shift),
        core.stamp + (lane << LANE_SHIFT) | ATOMIC,
    )
    for cell in range(first, first + lshr(size, region.cell_shift)):
        line, place = line_at(core, lshr(cell, LINE_SHIFT)), cell & WARP_SIZE - 1
        bit, earlier = 1 << place, writes_of(line)[place]
        if rarely(region.update_kinds[place] != kind):
            _claim_kind(core, region, place, kind)
        if not bit & (line.written | line.updated):
            if not region.is_initialized:
                _require_initialized(core, region, line, bit)
        elif earlier >= core.last_barrier and (
            not earlier & ATOMIC or (access & IN_ORDER and earlier > stamp)
        ):
            give_up(core)
        if bit & line.in_flight or (bit & line.read and reads_of(line)[place] >= core.last_barrier):
            give_up(core)
        writes_of(line)[place] = stamp
        line.updated |= bit
    core.has_ordered_update |= access & IN_ORDER
    return region.data + address - region.start
