"""mbarriers. The word in shared memory has only the index of an `MBarrier`, which contains the state.

A copy's bytes are counted when it starts. The phase that it completes stays hidden from the waiting threads
for as long as a GPU could hide it. So a wait for the wrong parity, or a test outside a loop, lets them
through too early, and their reads are reported.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import I64Array, inlined, native
from specrun.devices.cpu.codegen.primitives import has_bit, lshr, ult, urem
from specrun.devices.cpu.runtime.addresses import NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.clocks import ensure_capacity, join
from specrun.devices.cpu.runtime.check.distributed import owner_of, require_own
from specrun.devices.cpu.runtime.check.fences import end_interval
from specrun.devices.cpu.runtime.check.in_flight import attach, attach_copies, observe_phase
from specrun.devices.cpu.runtime.check.memory import load, locate, store
from specrun.devices.cpu.runtime.check.phases import acquire_phase, clocks_of, end_phase, publish_arrival
from specrun.devices.cpu.runtime.exits import log_thread, misuse
from specrun.devices.cpu.runtime.sched.waits import wait_in_vain
from specrun.devices.cpu.runtime.state import (
    BEFORE_STORE,
    IS_ASYNC,
    IS_ATOMIC,
    OPERATION_SHIFT,
    RESULT_UNUSED,
    SITE_SHIFT,
    WRITES,
    MBarrier,
    Misuse,
    Operation,
    Thread,
    ThreadScope,
)

# The largest count of arrivals or bytes. The state that an arrival returns has the phase above its count.
MAX_COUNT = (1 << 20) - 1
PHASE_SHIFT = 20
# What an arrival does besides.
DROPS, MUST_NOT_COMPLETE, AFTER_COPIES = 1, 2, 4

_MAGIC = 0x5BA221E2 << 32
_SIZE = 8
_USE = IS_ATOMIC | RESULT_UNUSED | Operation.BARRIER << OPERATION_SHIFT | _SIZE


@inlined
def _require_shared(thread: Thread, address: int, site: int) -> None:
    if lshr(address, NUMBER_SHIFT) != SHARED:
        misuse(thread, Misuse.MBARRIER_NOT_SHARED, site << SITE_SHIFT, 0, 0)


@native
def initialize(thread: Thread, address: int, count: int, site: int) -> None:
    block, access, index = thread.block, site << SITE_SHIFT | WRITES | _SIZE, 0
    _require_shared(thread, address, site)
    require_own(thread, address, access)
    if not ult(count - 1, MAX_COUNT):
        misuse(thread, Misuse.COUNT_OUT_OF_RANGE, access, 0, 0)
    while index < block.mbarrier_count and block.mbarriers.after(index).device_address != address:
        index += 1
    # A value that differs from the old one makes a second `init` race with the uses of the first.
    store(thread, address, access, _MAGIC + (urem(thread.stamp, 1 << 16) << 16) + index, 0)
    block.mbarrier_count = max(block.mbarrier_count, index + 1)
    barrier = block.mbarriers.after(index)
    barrier.block, barrier.device_address, barrier.init_site = block, address, thread.caller << 32 | site
    barrier.pending = barrier.expected = count
    barrier.phase = barrier.expected_bytes = barrier.arrived_bytes = barrier.in_flight = 0
    barrier.was_tested = barrier.expect_site = barrier.copy_site = 0
    barrier.clocks, barrier.waiter = block.phase_clocks.after(2 * index), block.waiters.after(index)
    barrier.clocks.generation = barrier.clocks.after(1).generation = barrier.waiter.access = 0


@native
def find(thread: Thread, address: int, site: int, flags: int) -> MBarrier:
    """Return the mbarrier at an address, after checking that the thread is ordered after its `init`."""
    ensure_capacity(thread)
    _require_shared(thread, address, site)
    access = site << SITE_SHIFT | _USE | flags
    allocation = locate(thread, address, access)
    block, word = owner_of(thread, address), I64Array(allocation.data + address - allocation.start)[0]
    barrier = block.mbarriers.after(urem(word, 1 << 16))
    is_valid = word & -(1 << 32) == _MAGIC and urem(word, 1 << 16) < block.mbarrier_count
    if not is_valid or barrier.device_address != address:
        misuse(thread, Misuse.MBARRIER_NOT_INITIALIZED, access, address, 0)
    # Later the search for the `init` would grow with the length of the pipeline, and find nothing new.
    if barrier.phase < 2:
        load(thread, address, access)
    return barrier


@inlined
def _complete_if_due(thread: Thread, barrier: MBarrier) -> None:
    thread.block.worker.progress = True
    if not barrier.pending and barrier.expected_bytes == barrier.arrived_bytes:
        end_phase(thread.detector, barrier.clocks, barrier.phase)
        barrier.phase, barrier.pending = barrier.phase + 1, barrier.expected
        barrier.expected_bytes = barrier.arrived_bytes = barrier.was_tested = barrier.waiter.access = 0


@inlined
def _is_hidden(barrier: MBarrier) -> bool:
    """Whether the last phase has ended only because copies were counted that are still in flight."""
    return has_bit(barrier.in_flight, barrier.phase - 1 & 1) != 0


@inlined
def _publish(thread: Thread, barrier: MBarrier, scope: int) -> None:
    needed = ThreadScope.BLOCK if barrier.block.address == thread.block.address else ThreadScope.CLUSTER
    clocks = clocks_of(thread.detector, barrier.clocks, barrier.phase)
    publish_arrival(thread, clocks, end_interval(thread), scope, needed)


@inlined
def _expect(thread: Thread, barrier: MBarrier, size: int, site: int) -> None:
    barrier.expected_bytes, barrier.expect_site = barrier.expected_bytes + size, thread.caller << 32 | site
    if barrier.expected_bytes - barrier.arrived_bytes > MAX_COUNT:
        misuse(thread, Misuse.COUNT_OUT_OF_RANGE, site << SITE_SHIFT, 0, 0)


@native
def count_bytes(thread: Thread, address: int, expected: int, arrived: int, site: int) -> None:
    """Perform `expect_tx` or `complete_tx`."""
    barrier = find(thread, address, site, 0)
    if expected:
        _expect(thread, barrier, expected, site)
    barrier.arrived_bytes += arrived
    if barrier.block.address != thread.block.address:
        _publish(thread, barrier, ThreadScope.THREAD)
    _complete_if_due(thread, barrier)


@native
def arrive(thread: Thread, address: int, count: int, size: int, scope: int, flags: int, site: int) -> int:
    """Expect `size` bytes and count arrivals, which release to `scope`. Return the state from before."""
    barrier, access = find(thread, address, site, 0), site << SITE_SHIFT | _SIZE
    phase, pending = barrier.phase, barrier.pending
    if count > pending:
        misuse(thread, Misuse.TOO_MANY_ARRIVALS, access, address, barrier.init_site)
    if count and _is_hidden(barrier):
        misuse(thread, Misuse.ARRIVAL_IN_FLIGHT, access, address, barrier.copy_site)
    if size:
        _expect(thread, barrier, size, site)
    _publish(thread, barrier, scope)
    if flags & AFTER_COPIES:
        attach_copies(thread, barrier)
        barrier.copy_site = thread.caller << 32 | site
    barrier.pending -= count
    barrier.expected -= count if flags & DROPS else 0
    _complete_if_due(thread, barrier)
    if flags & MUST_NOT_COMPLETE and barrier.phase != phase:
        misuse(thread, Misuse.COMPLETES_PHASE, access, address, 0)
    return phase << PHASE_SHIFT | pending


@native
def find_for_copy(thread: Thread, address: int, target: int, site: int) -> MBarrier:
    """Return the mbarrier at which a copy to the shared address `target` is to complete."""
    barrier = find(thread, address, site, IS_ASYNC | BEFORE_STORE)
    locate(thread, target, site << SITE_SHIFT | IS_ASYNC | WRITES | 1)
    if lshr(target, NUMBER_SHIFT) != SHARED or owner_of(thread, target).address != barrier.block.address:
        misuse(thread, Misuse.MBARRIER_ELSEWHERE, site << SITE_SHIFT, 0, 0)
    return barrier


@native
def complete_with(thread: Thread, barrier: MBarrier, size: int, site: int) -> None:
    """Let the operation that is being started complete at an mbarrier, and count its bytes."""
    attach(thread, barrier)
    barrier.arrived_bytes, barrier.copy_site = barrier.arrived_bytes + size, thread.caller << 32 | site
    _complete_if_due(thread, barrier)


@native
def test(thread: Thread, address: int, parity: int, scope: int, site: int) -> bool:
    """Whether the phase of this parity is over. If so, acquire it at `scope`, and if not, yield."""
    barrier, detector = find(thread, address, site, 0), thread.detector
    require_own(thread, address, site << SITE_SHIFT)
    is_over = (barrier.phase ^ parity) & 1
    if _is_hidden(barrier):
        if not is_over:
            is_over = True
        elif barrier.was_tested:
            landed = observe_phase(thread, barrier)
            for phase in range(2):
                clocks = clocks_of(detector, barrier.clocks, phase)
                clocks.in_block = join(detector, clocks.in_block, landed)
        else:
            barrier.was_tested, is_over = True, False
    if is_over:
        thread.last_poll = barrier.waiter.access = 0
        acquire_phase(thread, clocks_of(detector, barrier.clocks, parity), scope, site)
    else:
        if not barrier.waiter.access:
            log_thread(thread, barrier.waiter, site << SITE_SHIFT | _SIZE, address)
        wait_in_vain(thread, site)
    return is_over != 0
