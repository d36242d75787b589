"""Findings about two accesses that conflict, with advice that follows from what the two are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from specrun.devices.cpu.diagnostics.findings import WAIT_FOR_COPY, at_event, at_location, verb_for
from specrun.devices.cpu.diagnostics.locations import LaunchContext, MemoryLocation, ThreadId
from specrun.devices.cpu.runtime.state import (
    FIELD,
    IS_ASYNC,
    IS_ATOMIC,
    LANE_SHIFT,
    SCOPE_SHIFT,
    SITE_SHIFT,
    TICK_SHIFT,
    UPDATES,
    WARPS_PER_BLOCK,
    WRITES,
    AccessEvent,
    ExitReason,
    ThreadScope,
    WorkerState,
)
from specrun.results import Finding, Kind, Note, Position
from specrun.target import WARP_SIZE


@dataclass(frozen=True)
class Access:
    """One side of a conflict. `notes` point to its line and its callers, if it is the earlier side."""

    who: ThreadId
    flags: int
    position: Position | None = None
    mnemonic: str = ""
    notes: tuple[Note, ...] = ()

    @property
    def writes(self) -> bool:
        return bool(self.flags & (WRITES | UPDATES))

    @property
    def is_atomic(self) -> bool:
        return bool(self.flags & IS_ATOMIC)

    @property
    def is_async(self) -> bool:
        return bool(self.flags & IS_ASYNC)

    @property
    def scope(self) -> ThreadScope:
        return ThreadScope(ThreadScope.SYSTEM - (self.flags >> SCOPE_SHIFT & FIELD))


def access_of(context: LaunchContext, event: AccessEvent) -> Access:
    who, position = context.thread_id(event.thread, event.block), context.position_of(event)
    notes = (
        Note(f"{who.text} {verb_for(event.access)} it here", position),
        *context.callers(event, "and that is called from here"),
    )
    mnemonic = context.kernel.metadata.sites[event.access >> SITE_SHIFT].mnemonic
    return Access(who, event.access, position, mnemonic, notes)


def earlier_stamp(worker: WorkerState) -> int:
    """Return the stamp of a race's earlier access, or of the write that gave an element its owner."""
    return worker.detail >> 32 & 0xFFFFFFFF


def _from_stamp(context: LaunchContext, worker: WorkerState) -> Access:
    """Return what shadow memory alone says about the earlier access."""
    stamp = earlier_stamp(worker)
    block, warp = divmod(worker.detector.ticks[stamp >> TICK_SHIFT], WARPS_PER_BLOCK)
    thread = warp % WARP_SIZE * WARP_SIZE + (stamp >> LANE_SHIFT) % WARP_SIZE
    return Access(context.thread_id(thread, block), worker.detail & WRITES)


@dataclass(frozen=True)
class _Conflict:
    """An access that the runtime stopped at, and the earlier one that it conflicts with."""

    context: LaunchContext
    event: AccessEvent
    location: MemoryLocation
    later: Access
    earlier: Access

    @property
    def both(self) -> str:
        """A sentence that names both accesses."""
        return (
            f"{{Who}} {verb_for(self.later.flags)} {self.location.element}, "
            f"which {self.earlier.who.text} {verb_for(self.earlier.flags)}."
        )

    def finding(self, kind: Kind, title: str, detail: str, fix: str = "") -> Finding:
        finding = at_event(self.context, self.event, kind, title, detail, fix)
        return at_location(replace(finding, notes=(*finding.notes, *self.earlier.notes)), self.location)


def _race(conflict: _Conflict) -> Finding:
    later, earlier, noun = conflict.later, conflict.earlier, conflict.location.noun
    if later.is_async or earlier.is_async:
        title = f"{noun} is accessed while an asynchronous operation may be using it"
        detail = (
            f"{conflict.both} Such an operation goes on until it is waited for, so either may come first."
        )
        return conflict.finding("race", title, detail, _fix_in_flight(later, earlier))
    if later.is_atomic and earlier.is_atomic:
        scope = min(later.scope, earlier.scope).name.lower()
        detail = f"{conflict.both} One of the two has {scope} scope, so it is atomic only within its {scope}."
        fix = "Use device scope on both sides: `atomicAdd`, not `atomicAdd_block`, or `thread_scope_device`."
        return conflict.finding("race", f"the scope of an atomic on {noun} is too narrow", detail, fix)
    detail = f"{conflict.both} Nothing makes one wait for the other, so on a GPU either may come first."
    return conflict.finding("race", f"two threads race on {noun}", detail, _fix_race(conflict))


def _fix_in_flight(later: Access, earlier: Access) -> str:
    operation, other = (later, earlier) if later.is_async else (earlier, later)
    if any(side.mnemonic.startswith("wgmma") for side in (later, earlier)):
        return (
            "A `wgmma` reads its tiles until `wgmma.wait_group` has waited for it: release or refill a "
            "stage only after that wait, and start the `wgmma` only after the wait for the stage's data."
        )
    if not operation.writes and "bulk_group" in operation.mnemonic:
        return (
            "Synchronize between writing a tile and starting its store. Before writing it again, commit the "
            "store, wait for it with `cp.async.bulk.wait_group.read`, and synchronize."
        )
    if other.is_async and operation.writes and other.writes:
        return "Give each copy its own target, or wait for the first before the second starts."
    if not other.writes and not other.is_async and operation is earlier:
        return WAIT_FOR_COPY
    if operation is later and later.writes:
        return (
            "If the other access is for the old contents, put `__syncthreads()` before the copy starts. "
            "If it is for the new ones, wait for the copy and then synchronize before it."
        )
    return (
        "Write there only after the operation has been waited for, or else before it starts, "
        "with a barrier in between if another thread starts it."
    )


def _fix_race(conflict: _Conflict) -> str:
    later, earlier = conflict.later, conflict.earlier
    look, update = (earlier, later) if later.writes else (later, earlier)
    if not look.writes and look.position and {"min", "max", "cas", "or"} & set(update.mnemonic.split(".")):
        return (
            "If this is a plain look before an atomic, as in `if (v > *best) atomicMax(best, v)`, and an old "
            f"value does no harm, add `allow: [{{kind: race, line: {look.position.line}}}]` to the spec. "
            "Otherwise read it after a barrier, or in a later launch."
        )
    is_one_block = later.who.block == earlier.who.block
    if later.position == earlier.position and not later.is_atomic and not earlier.is_atomic:
        if later.writes and earlier.writes:
            return (
                "Both compute the same index at this line. If each should have an element of its own, check "
                "the stride, and that the index uses every coordinate of the thread and the block."
            )
        return (
            "If each thread should have its own element, check the index and its stride. If they add to "
            "one element, use `atomicAdd`. If one reads a neighbour's, write the results to another array"
            + (", or put `__syncthreads()` between the read and the write." if is_one_block else ".")
        )
    if is_one_block:
        return "Put `__syncthreads()` between the two, or make both atomic."
    if conflict.location.is_shared:
        return (
            "Call `sync()` on the cluster between the two. `__syncthreads()`, and an mbarrier or a fence "
            "that is not given `.cluster` scope, order only the threads of one block."
        )
    if conflict.context.kernel.metadata.has_narrow_acquires:
        return (
            "A fence or an acquire of block scope, such as `__threadfence_block()`, orders nothing between "
            "blocks: use `__threadfence()` on both sides, or split the work into two launches."
        )
    return "Blocks do not wait for each other: make both atomic, or split the work into two launches."


def _mixed_sizes(conflict: _Conflict) -> Finding:
    title = f"atomics of different sizes race on {conflict.location.noun}"
    detail = f"{conflict.both} Two accesses are atomic with respect to each other only if they have one size."
    return conflict.finding("race", title, detail, "Use the same type for every atomic on these bytes.")


def _stale_read(conflict: _Conflict) -> Finding:
    noun = conflict.location.noun
    title = f"{noun} is read through the read-only cache after this launch has written it"
    detail = (
        f"{conflict.both} `__ldg`, textures and `const __restrict__` pointers read through a cache that does "
        "not see the launch's writes, even after a barrier."
    )
    fix = "Read it through a plain pointer, with no `__ldg` or `__restrict__`, or in a later launch."
    if len(names := conflict.context.arguments_for(conflict.location.name)) > 1:
        detail += f" The launch passes {noun} as {' and '.join(names)}."
        fix = f"Pass different buffers as {' and '.join(names)}. Or: {fix[0].lower()}{fix[1:]}"
    return conflict.finding("race", title, detail, fix)


def _no_proxy_fence(conflict: _Conflict) -> Finding:
    title = f"`fence.proxy.async` is missing between a store to {conflict.location.noun} and its use"
    detail = f"{conflict.both} Without that fence, bulk copies and `wgmma` may not see an ordinary store."
    fix = (
        "Put `fence.proxy.async` after the stores in each thread that makes them, and then a barrier such as "
        "`__syncthreads()`."
    )
    return conflict.finding("race", title, detail, fix)


def _ownership(conflict: _Conflict) -> Finding:
    owner = getattr(conflict.location.item, "owner", "")
    title = f"{conflict.location.element} is written by two different {owner}s"
    detail = f"{{Who}} writes it after {conflict.earlier.who.text}, but it has `owner: {owner}`."
    return conflict.finding("ownership", title, detail)


CONFLICTS: Mapping[int, Callable[[_Conflict], Finding]] = {
    ExitReason.RACE: _race,
    ExitReason.MIXED_SIZES: _mixed_sizes,
    ExitReason.STALE_READ: _stale_read,
    ExitReason.NO_PROXY_FENCE: _no_proxy_fence,
    ExitReason.OWNERSHIP: _ownership,
}


def conflict_finding(context: LaunchContext, worker: WorkerState, earlier: Access | None) -> Finding:
    """Describe the conflict at which a worker has stopped. `earlier` is its other side, if known."""
    location = context.locate(worker.event)
    assert location
    sides = access_of(context, worker.event), earlier or _from_stamp(context, worker)
    return CONFLICTS[worker.exit_reason](_Conflict(context, worker.event, location, *sides))
