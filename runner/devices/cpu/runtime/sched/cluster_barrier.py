"""The barrier of a cluster, `barrier.cluster`. As in the hardware, it counts whole warps."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import udiv, urem
from specrun.devices.cpu.runtime.check.clocks import ensure_capacity, snapshot
from specrun.devices.cpu.runtime.check.phases import acquire_phase, clocks_of, end_phase, publish_arrival
from specrun.devices.cpu.runtime.exits import misuse
from specrun.devices.cpu.runtime.sched.waits import wait_in_vain
from specrun.devices.cpu.runtime.state import SITE_SHIFT, Block, Misuse, Thread, ThreadScope


@inlined
def _has_ended(thread: Thread, phase: int) -> bool:
    """Whether a phase of the cluster's barrier is over. It ends once every live warp has arrived."""
    cluster, launch = thread.block.cluster, thread.launch
    if cluster.phase == phase:
        for index in range(launch.cluster_size * launch.warp_count):
            block = Block(cluster.blocks[udiv(index, launch.warp_count)])
            warp = block.warps.after(urem(index, launch.warp_count))
            if warp.live and warp.cluster_arrivals <= phase:
                return False
        end_phase(thread.detector, cluster.clocks, phase)
        cluster.phase += 1
    return True


@native
def arrive(thread: Thread, scope: int, site: int) -> None:
    """Count the arrival of a warp, whose lanes have just synchronized. It releases to `scope`."""
    ensure_capacity(thread)
    warp, cluster = thread.warp, thread.block.cluster
    if warp.cluster_arrivals != warp.cluster_waits:
        misuse(thread, Misuse.ARRIVES_TWICE, site << SITE_SHIFT, 0, 0)
    clocks = clocks_of(thread.detector, cluster.clocks, warp.cluster_arrivals)
    publish_arrival(thread, clocks, snapshot(thread, 0), scope, ThreadScope.CLUSTER)
    warp.cluster_arrivals += 1
    thread.block.worker.progress = True


@native
def wait(thread: Thread, site: int) -> None:
    """Wait for the cluster on behalf of a warp, whose lanes synchronize afterwards."""
    warp = thread.warp
    if warp.cluster_arrivals == warp.cluster_waits:
        misuse(thread, Misuse.WAITS_WITHOUT_ARRIVING, site << SITE_SHIFT, 0, 0)
    warp.cluster_site = thread.caller << 32 | site
    while not _has_ended(thread, warp.cluster_waits):
        wait_in_vain(thread, site)
    ensure_capacity(thread)
    clocks = clocks_of(thread.detector, thread.block.cluster.clocks, warp.cluster_waits)
    acquire_phase(thread, clocks, ThreadScope.CLUSTER, site)
    warp.cluster_waits += 1
    warp.cluster_site = thread.last_poll = 0
    warp.known_ranks, thread.block.worker.progress = -1, True
