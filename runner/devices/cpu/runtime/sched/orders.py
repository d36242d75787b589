"""Other orders of threads, for kernels whose results could depend on the order.

Order 0 runs blocks, warps and lanes upward, and needs none of this. `REVERSED` runs them downward. The later
orders keep several blocks resident and choose at random, seeded by their number, and switch threads after
atomic and volatile accesses: `ALWAYS_SWITCHES` after each, and the rest after about half.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import lowest_bit, lshr, udiv, urem
from specrun.devices.cpu.runtime.state import WorkerState
from specrun.target import WARP_SIZE

REVERSED = 1
ALWAYS_SWITCHES = 2
INTERLEAVED_BLOCKS = 4
# A prime above the size of any grid that can be run here, so its multiples visit every block.
_STRIDE = 2_654_435_761


@inlined
def random_below(worker: WorkerState, limit: int) -> int:
    worker.random = worker.random * 6364136223846793005 + 1442695040888963407
    return urem(lshr(worker.random, 33), limit)


@native
def choose_lane(worker: WorkerState, ready: int) -> int:
    if worker.launch.order == REVERSED:
        while ready & ready - 1:
            ready &= ready - 1
        return lowest_bit(ready)
    above = ready & -(1 << random_below(worker, WARP_SIZE))
    return lowest_bit(above if above else ready)


@native
def take_cluster(worker: WorkerState, is_awaited: int) -> int:
    """Return the number of the next cluster to start. With no cluster launch, each block is one.

    If the resident blocks wait for another, that is the lowest one. GPUs start blocks roughly upward, and
    a scan that waits for the block before its own counts on no more than that.
    """
    launch = worker.launch
    count = udiv(launch.grid_x * launch.grid_y * launch.grid_z, launch.cluster_size)
    while True:
        if is_awaited:
            number = worker.lowest_unstarted
            worker.lowest_unstarted += 1
        else:
            worker.block_cursor += 1
            number = count - worker.block_cursor
            if launch.order != REVERSED:
                number = urem((number + launch.order) * _STRIDE, count)
        if not launch.is_started[number]:
            launch.is_started[number] = True
            return number
