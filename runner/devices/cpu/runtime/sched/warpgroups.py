"""`wgmma`, which four warps start together as one asynchronous operation.

On Hopper a `wgmma` does not start before all four warps have reached it, and a wait in any of them covers
all that it reads. CUTLASS relies on both. So the last thread to arrive acts for the whole warpgroup.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, U16Array, inlined, native
from specrun.devices.cpu.codegen.primitives import lshr, udiv, urem
from specrun.devices.cpu.runtime.addresses import DESCRIPTOR_REACH, swizzled
from specrun.devices.cpu.runtime.check import in_flight, proxies
from specrun.devices.cpu.runtime.check.clocks import ensure_capacity, join, snapshot
from specrun.devices.cpu.runtime.check.fences import copy_clocks
from specrun.devices.cpu.runtime.exits import misuse
from specrun.devices.cpu.runtime.sched.scheduler import wait
from specrun.devices.cpu.runtime.sched.warp_sync import order_lanes
from specrun.devices.cpu.runtime.state import (
    IS_ASYNC,
    SITE_SHIFT,
    WARPGROUP_SIZE,
    Misuse,
    Thread,
    VectorClock,
    Warpgroup,
)
from specrun.target import WARP_SIZE

_WARPS = WARPGROUP_SIZE // WARP_SIZE
_ROWS_OF_A_WARP = 16
# A descriptor has 14 bits for each of its addresses and offsets, which count chunks of 16 bytes.
_CHUNK = 16
_FIELD = (1 << 14) - 1


@inlined
def warpgroup_of(thread: Thread) -> Warpgroup:
    return thread.block.warpgroups.after(udiv(thread.index, WARPGROUP_SIZE))


@inlined
def _first_of(thread: Thread, warp: int) -> Thread:
    """Return lane 0 of one of the warps of a thread's warpgroup."""
    return thread.after(warp * WARP_SIZE - urem(thread.index, WARPGROUP_SIZE))


@native
def synchronize(thread: Thread, collective: int, site: int) -> bool:
    """Wait for the warpgroup. The last thread to arrive gets True, and runs before the others go on."""
    group = warpgroup_of(thread)
    if not group.arrived:
        group.collective, group.site = collective, thread.caller << 32 | site
    elif group.collective != collective:
        misuse(thread, Misuse.SPLIT_WARPGROUP, site << SITE_SHIFT, 0, group.site)
    group.arrived += 1
    if group.arrived < WARPGROUP_SIZE:
        thread.site = site
        thread.warp.at_warpgroup |= 1 << thread.lane
        wait(thread)
        return False
    ensure_capacity(thread)
    group.arrived, thread.block.worker.progress = 0, True
    for index in range(_WARPS):
        first = _first_of(thread, index)
        order_lanes(first.warp, first, first.warp.live, True)
        first.warp.ready, first.warp.at_warpgroup = first.warp.ready | first.warp.at_warpgroup, 0
    return True


@native
def fence(thread: Thread) -> None:
    thread.queues.has_fenced_registers = True


@native
def begin_product(thread: Thread, site: int) -> None:
    """Start the operation, after all that happens before any of the four warps."""
    group, joined = warpgroup_of(thread), VectorClock(0)
    for index in range(_WARPS):
        if not _first_of(thread, index).queues.has_fenced_registers:
            misuse(thread, Misuse.NO_WGMMA_FENCE, site << SITE_SHIFT, 0, 0)
    in_flight.begin(thread)
    for index in range(_WARPS):
        joined = join(thread.detector, joined, snapshot(_first_of(thread, index), 0))
    group.has_products, thread.block.worker.starting.clock = True, joined


@native
def end_product(thread: Thread) -> None:
    in_flight.enqueue_for(thread, _first_of(thread, 0), in_flight.PRODUCTS)


@inlined
def _start_of(thread: Thread, descriptor: int, access: int) -> int:
    """Return the generic address in a descriptor, which keeps only the low bits of a shared address."""
    low, found = (descriptor & _FIELD) * _CHUNK, 0
    for slot in range(thread.launch.shared_count):
        start = thread.block.shared_arrays.after(slot).start
        if urem(start, DESCRIPTOR_REACH) <= low and (
            not found or urem(start, DESCRIPTOR_REACH) > urem(found, DESCRIPTOR_REACH)
        ):
            found = start
    if not found:
        misuse(thread, Misuse.BAD_DESCRIPTOR, access, 0, 0)
    return found - urem(found, DESCRIPTOR_REACH) + low


@inlined
def _offset(descriptor: int, width: int, is_transposed: int, line: int, chunk: int) -> int:
    """Return where a chunk of a line is, before the swizzle of this width. Transposed, a line has one k."""
    leading, stride = (lshr(descriptor, 16) & _FIELD) * _CHUNK, (lshr(descriptor, 32) & _FIELD) * _CHUNK
    between_lines, between_chunks = stride, leading
    if is_transposed and width == _CHUNK:
        between_lines, between_chunks = leading, stride
    along = udiv(chunk * _CHUNK, width) * between_chunks + urem(chunk * _CHUNK, width)
    return udiv(line, 8) * between_lines + urem(line, 8) * width + along


@native
def read_matrix(
    thread: Thread,
    descriptor: int,
    lines: int,
    size: int,
    is_transposed: int,
    is_a: int,
    into: int,
    site: int,
) -> None:
    """Gather the rows of A or the columns of B, of `size` bytes each, at the host address `into`."""
    access, mode = site << SITE_SHIFT | IS_ASYNC | _CHUNK, lshr(descriptor, 62)
    start, width = _start_of(thread, descriptor, access), lshr(256, mode) if mode else _CHUNK
    base, chunks = lshr(descriptor, 49) & 7, udiv(lines, 8) if is_transposed else udiv(size, _CHUNK)
    own_clock, thread.clock = thread.clock, thread.block.worker.starting.clock
    for index in range(udiv(lines * size, _CHUNK)):
        line, chunk = udiv(index, chunks), urem(index, chunks)
        address = swizzled(start + _offset(descriptor, width, is_transposed, line, chunk), width, base)
        data = in_flight.read(thread, address, access)
        if is_transposed:
            for element in range(8):
                U16Array(into + (8 * chunk + element) * size)[line] = U16Array(data)[element]
        else:
            I64Array(into)[2 * index], I64Array(into)[2 * index + 1] = I64Array(data)[0], I64Array(data)[1]
        if proxies.has_stores(thread, address, access):
            # Each warp must itself be ordered after the stores to what it multiplies.
            joined, thread.clock = thread.clock, own_clock
            for warp in range(_WARPS):
                if not is_a or warp == udiv(8 * chunk if is_transposed else line, _ROWS_OF_A_WARP):
                    proxies.check(thread, _first_of(thread, warp), address, access)
            thread.clock = joined
    thread.clock = own_clock


@native
def wait_for_products(thread: Thread, groups_left: int, collective: int, site: int) -> None:
    queues = thread.queues
    end_group = queues.groups[in_flight.PRODUCTS] - groups_left
    if end_group <= queues.completed_products:
        return
    queues.completed_products = end_group
    if warpgroup_of(thread).has_products and synchronize(thread, collective, site):
        done = in_flight.complete_products(_first_of(thread, 0), end_group)
        for index in range(_WARPS):
            first = _first_of(thread, index)
            first.clock = join(thread.detector, first.clock, done)
            copy_clocks(first, first.warp, first.warp.live)
        thread.block.has_new_clocks = True
