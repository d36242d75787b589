"""Shuffles, votes, matches and reductions across a warp."""

from __future__ import annotations

import operator
from collections.abc import Callable

from specrun.devices.cpu.codegen.ir import I1, I32, Value
from specrun.devices.cpu.isa.arithmetic.bits import LOGIC
from specrun.devices.cpu.lowering.op import Op, WarpExchange
from specrun.devices.cpu.lowering.table import instruction
from specrun.devices.cpu.runtime.check import memory
from specrun.devices.cpu.runtime.sched import waits
from specrun.target import WARP_SIZE


def _active(op: Op) -> Value:
    op.frame.kernel.interleaves = True
    return op.run(waits.converge, op.site).resize(I32)


def _exchange(op: Op, value: Value) -> WarpExchange:
    """Exchange one value across the warp.

    The forms without `.sync`, from before Volta, use the active lanes.
    """
    return op.exchange([value], op.read(op.count - 1, "b32") if op.has("sync") else _active(op))


def _is_member(exchange: WarpExchange, lane: Value) -> Value:
    return (exchange.members >> lane).resize(I1)


def _lanes_where(op: Op, exchange: WarpExchange, predicate: Callable[[Value], Value]) -> Value:
    lanes = op.code.cell(I32, 0)
    with op.code.repeat(WARP_SIZE) as lane:
        lanes.set(lanes.get() | predicate(exchange.value(0, lane)).resize(I32) << lane)
    return lanes.get() & exchange.members


@instruction("activemask.b32")
def active_mask(op: Op) -> None:
    op.write(0, _active(op))


@instruction("bar.warp.sync")
def synchronize(op: Op) -> None:
    op.exchange([], op.read(0, "b32"), orders_memory=True)


@instruction("shfl.sync?.up|down|bfly|idx.b32")
def shuffle(op: Op) -> None:
    lane, step, control = op.lane, op.read(2) & 31, op.read(3)
    segment = control >> 8 & 31
    first = lane & segment
    last = first | control & 31 & ~segment
    sources = {"up": lane - step, "down": lane + step, "bfly": lane ^ step, "idx": first | step & ~segment}
    wanted = sources[op.pick(*sources)]
    is_inside = wanted.sge(last) if op.has("up") else wanted.sle(last)
    source = is_inside.select(wanted, lane)
    exchange = _exchange(op, op.read(1))
    result = op.code.cell(I32, exchange.value(0, source))
    with op.code.when(~_is_member(exchange, source), rarely=True):
        result.set(op.run(memory.inactive_lane_value, op.site).resize(I32))
    op.write(0, result.get())
    op.write_second(0, is_inside)


@instruction("vote.sync?.all|any|uni.pred", "vote.sync?.ballot.b32")
def vote(op: Op) -> None:
    exchange = _exchange(op, op.read(1, "pred").resize(I32))
    ballot = _lanes_where(op, exchange, lambda value: value.ne(0))
    everyone, anyone = ballot.eq(exchange.members), ballot.ne(0)
    results = {"ballot": ballot, "all": everyone, "any": anyone, "uni": everyone | ~anyone}
    op.write(0, results[op.pick(*results)])


@instruction("match.any|all.sync.b32|b64")
def match(op: Op) -> None:
    own = op.read(1)
    exchange = _exchange(op, own)
    alike = _lanes_where(op, exchange, own.eq)
    if op.has("any"):
        op.write(0, alike)
    else:
        op.write(0, alike.eq(exchange.members).select(alike, 0))
        op.write_second(0, alike.eq(exchange.members))


@instruction("redux.sync.add|min|max.u32|s32", "redux.sync.and|or|xor.b32")
def reduce(op: Op) -> None:
    own, name = op.read(1), op.pick("add", "min", "max", "and", "or", "xor")
    exchange, total = _exchange(op, own), op.code.cell(I32, own)
    with op.code.repeat(WARP_SIZE) as lane, op.code.when(_is_member(exchange, lane) & lane.ne(op.lane)):
        other = exchange.value(0, lane)
        if name in ("min", "max"):
            total.set(total.get().intrinsic(op.type[0] + name, other))
        else:
            total.set({"add": operator.add, **LOGIC}[name](total.get(), other))
    op.write(0, total.get())


@instruction("elect.sync")
def elect(op: Op) -> None:
    leader = op.exchange([], op.read(1, "b32")).members.intrinsic("cttz", op.code.constant(I1, 0))
    op.write(0, leader)
    op.write_second(0, leader.eq(op.lane))
