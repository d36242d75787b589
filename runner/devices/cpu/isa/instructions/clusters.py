"""A cluster's barrier, and the addresses of its distributed shared memory."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I1, I32
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import instruction
from specrun.devices.cpu.runtime.check import distributed
from specrun.devices.cpu.runtime.sched import cluster_barrier
from specrun.devices.cpu.runtime.state import ThreadScope


@instruction("barrier.cluster.arrive.release|relaxed?.aligned?", "barrier.cluster.wait.acquire?.aligned?")
def barrier(op: Op) -> None:
    """The lanes synchronize, and the first of them arrives or waits for the warp."""
    members = op.exchange([], orders_memory=True).members
    with op.code.when(members.intrinsic("cttz", op.code.constant(I1, 0)).eq(op.lane)):
        if op.has("arrive"):
            op.run(
                cluster_barrier.arrive,
                ThreadScope.THREAD if op.has("relaxed") else ThreadScope.CLUSTER,
                op.site,
            )
        else:
            op.run(cluster_barrier.wait, op.site)
    op.exchange([], orders_memory=True)


@instruction("mapa.shared::cluster?.u32|u64")
def map_address(op: Op) -> None:
    op.write(0, op.frame.call(distributed.with_rank, op.read(1), op.read(2, "u32")).resize(type_of(op.type)))


@instruction("getctarank.shared::cluster?.u32|u64")
def rank_of_address(op: Op) -> None:
    op.write(0, op.frame.call(distributed.rank_of, op.read(1)).resize(I32))
