"""The `bar` and `barrier` instructions, which synchronize the threads of a block."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I32, I64, Value
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import instruction
from specrun.devices.cpu.runtime.sched import waits
from specrun.devices.cpu.runtime.sched.barriers import BARRIER_ID, COUNT_SHIFT, IS_ALIGNED, ONLY_ARRIVES
from specrun.devices.cpu.runtime.state import Warp
from specrun.target import WARP_SIZE


def _wait(op: Op, first: int, has_count: bool, vote: Value | int) -> None:
    request = (op.read(first, "u32") & BARRIER_ID).resize(I64)
    request |= ONLY_ARRIVES * op.has("arrive") | IS_ALIGNED * (op.opcode == "bar" or op.has("aligned"))
    if has_count:
        op.frame.kernel.interleaves = True
        count = op.read(first + 1, "u32")
        op.fault((count % WARP_SIZE).ne(0), "barrier", "a barrier's count of threads is not a multiple of 32")
        request |= count.resize(I64) << COUNT_SHIFT
    op.run(waits.barrier, request, vote, op.site)


@instruction("bar.cta?.sync|arrive", "barrier.cta?.sync|arrive.aligned?")
def barrier(op: Op) -> None:
    _wait(op, 0, op.count > 1 or op.has("arrive"), 0)


@instruction(
    "bar.cta?.red.popc.u32",
    "bar.cta?.red.and|or.pred",
    "barrier.cta?.red.popc.aligned?.u32",
    "barrier.cta?.red.and|or.aligned?.pred",
)
def reducing_barrier(op: Op) -> None:
    _wait(op, 1, op.count > 3, op.read(op.count - 1, "pred"))
    votes, voters = (op.frame.field(Warp, name).get() for name in ("votes", "voters"))
    results = {"popc": votes.resize(I32), "and": votes.eq(voters), "or": votes.ne(0)}
    op.write(0, results[op.pick(*results)])
