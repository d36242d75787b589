"""Clusters, whose blocks start together and keep their storage until all have ended."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined
from specrun.devices.cpu.codegen.primitives import udiv, urem
from specrun.devices.cpu.runtime.state import Block, ExitReason, LaunchState, WorkerState

# A cluster is stuck once this many waits at barriers have failed, and nothing else has happened in it.
_MOST_FAILED_WAITS = 1 << 18


@inlined
def block_number(launch: LaunchState, cluster: int, rank: int) -> int:
    """Return the number in the grid of a block of a cluster. Clusters and ranks both count x first."""
    if launch.cluster_size == 1:
        return cluster
    across, down = udiv(launch.grid_x, launch.cluster_x), udiv(launch.grid_y, launch.cluster_y)
    row, inner_row = udiv(cluster, across), udiv(rank, launch.cluster_x)
    x = urem(cluster, across) * launch.cluster_x + urem(rank, launch.cluster_x)
    y = urem(row, down) * launch.cluster_y + urem(inner_row, launch.cluster_y)
    z = udiv(row, down) * launch.cluster_z + udiv(inner_row, launch.cluster_y)
    return (z * launch.grid_y + y) * launch.grid_x + x


@inlined
def has_free_cluster(worker: WorkerState) -> bool:
    block, count = worker.free_blocks, 0
    while block and count < worker.launch.cluster_size:
        block, count = block.next, count + 1
    return count == worker.launch.cluster_size


@inlined
def retire(worker: WorkerState, block: Block) -> None:
    """End a block. The blocks of a cluster keep their storage until the last one has ended."""
    cluster = block.cluster
    block.has_ended, cluster.live_blocks = True, cluster.live_blocks - 1
    worker.resident_count -= 1
    worker.stalls = worker.yields = cluster.idle_turns = 0
    for rank in range(0 if cluster.live_blocks else worker.launch.cluster_size):
        ended = Block(cluster.blocks[rank])
        ended.next, worker.free_blocks = worker.free_blocks, ended


@inlined
def count_turn(worker: WorkerState, block: Block) -> None:
    """Count the turn of a block that spins. If it only waits at barriers, no new block can help it."""
    cluster = block.cluster
    cluster.idle_turns += 1
    if block.is_busy:
        worker.stalls, worker.yields = worker.stalls + 1, worker.yields + 1
    if worker.progress:
        worker.stalls = 0
    if worker.progress or block.is_busy:
        cluster.idle_turns = cluster.failed_waits = 0
    elif cluster.failed_waits > _MOST_FAILED_WAITS and cluster.idle_turns > 4 * worker.launch.cluster_size:
        worker.exit_reason = ExitReason.STUCK
    worker.progress = block.is_busy = False
