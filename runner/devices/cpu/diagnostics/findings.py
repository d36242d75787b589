"""Turn each fault that the runtime reports into a finding."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from specrun.devices.cpu.diagnostics.locations import FREED, LaunchContext, MemoryLocation, ThreadId
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.memory import INACTIVE_LANE, REGISTER
from specrun.devices.cpu.runtime.sched.barriers import BARRIER_ID, COUNT_SHIFT
from specrun.devices.cpu.runtime.state import (
    GLOBAL_ONLY,
    IS_ATOMIC,
    LANE_SHIFT,
    SITE_SHIFT,
    SIZE,
    TICK_SHIFT,
    UPDATES,
    WARPS_PER_BLOCK,
    WRITES,
    AccessEvent,
    ExitReason,
    Warp,
    WorkerState,
)
from specrun.results import Finding, Kind, Note, counted
from specrun.target import WARP_SIZE

_NULL_RANGE = 1 << 32


def at_event(
    context: LaunchContext, event: AccessEvent, kind: Kind, title: str, detail: str = "", fix: str = ""
) -> Finding:
    """Make a finding at an event's line and thread.

    `{who}` or `{Who}` in `detail` is replaced by the thread.
    """
    who = context.thread_id(event.thread, event.block)
    detail = (
        (detail or "It happened in {who}.").replace("{who}", who.text).replace("{Who}", who.text.capitalize())
    )
    position, label = context.position_of(event), context.launch.label
    return Finding(kind, title, position, detail, fix, launch=label, thread=who.thread, block=who.block)


def _at(finding: Finding, location: MemoryLocation | None) -> Finding:
    return replace(finding, buffer=location.name, first_index=location.index) if location else finding


def _verb(access: int) -> str:
    verb = "updates" if access & UPDATES else "writes" if access & WRITES else "reads"
    return f"atomically {verb}" if access & IS_ATOMIC else verb


def _noun(access: int) -> str:
    return "write" if access & (WRITES | UPDATES) else "read"


def _out_of_bounds(context: LaunchContext, worker: WorkerState) -> Finding:
    event = worker.event
    location, size, noun = context.locate(event), event.access & SIZE, _noun(event.access)
    if event.access & GLOBAL_ONLY and event.device_address >> NUMBER_SHIFT in (SHARED, LOCAL):
        title = f"a {noun} of global memory is given a pointer to shared or local memory"
        return at_event(context, event, "out_of_bounds", title)
    if not location:
        through = (
            "a null pointer" if abs(event.device_address) < _NULL_RANGE else "a pointer to no buffer or array"
        )
        detail = (
            f"{{Who}} {_verb(event.access)} {counted(size, 'byte')} at {event.device_address % (1 << 64):#x}."
        )
        return at_event(context, event, "out_of_bounds", f"a {noun} through {through}", detail)
    first_outside = (
        replace(location, offset=max(location.offset, location.size)) if location.offset >= 0 else location
    )
    side = "before the start" if location.offset < 0 else "past the end"
    extent = counted(location.size // location.unit, "element")
    extent = extent if location.item else f"{counted(location.size, 'byte')}, or {extent} of this size"
    detail = f"{{Who}} {_verb(event.access)} {first_outside.element}, but it has {extent}."
    fix = "Check the index against the length first, or make it larger."
    if location.is_shared and not location.size:
        fix = "Give the launch its dynamic shared memory, in bytes, with `shared`."
    elif location.noun == FREED:
        return at_event(context, event, "out_of_bounds", f"a {noun} of {FREED}")
    finding = at_event(context, event, "out_of_bounds", f"a {noun} {side} of {location.noun}", detail, fix)
    return _at(finding, first_outside)


def _misaligned(context: LaunchContext, worker: WorkerState) -> Finding:
    event = worker.event
    location, size = context.locate(event), event.access & SIZE
    assert location
    title = f"a misaligned {_noun(event.access)} of {location.noun}"
    detail = (
        f"{{Who}} {_verb(event.access)} {size} bytes from byte {location.offset:,}, at {location.element}."
    )
    fix = f"An access of {size} bytes must start at a multiple of {size}."
    return _at(at_event(context, event, "misaligned", title, detail, fix), location)


def _constant(context: LaunchContext, worker: WorkerState) -> Finding:
    location = context.locate(worker.event)
    assert location
    title = f"a write to {location.noun}, which a kernel can only read"
    return _at(at_event(context, worker.event, "out_of_bounds", title), location)


def earlier_stamp(worker: WorkerState) -> int:
    """Return the stamp of a race's earlier access, or of the write that gave an element its owner."""
    return worker.detail >> 32 & 0xFFFFFFFF


def _other_thread(context: LaunchContext, worker: WorkerState) -> ThreadId:
    stamp = earlier_stamp(worker)
    block, warp = divmod(worker.detector.ticks[stamp >> TICK_SHIFT], WARPS_PER_BLOCK)
    return context.thread_id(warp * WARP_SIZE + (stamp >> LANE_SHIFT) % WARP_SIZE, block)


def _race(context: LaunchContext, worker: WorkerState) -> Finding:
    event, other = worker.event, _other_thread(context, worker)
    location = context.locate(event)
    assert location
    detail = (
        f"{{Who}} {_verb(event.access)} {location.element}, which {other.text} "
        f"{_verb(worker.detail & WRITES)}."
        " Nothing makes one wait for the other, so on a GPU either may come first."
    )
    if other.block == context.thread_id(event.thread, event.block).block:
        fix = "Put `__syncthreads()` between the two, or make both atomic."
    else:
        fix = "Blocks do not wait for each other: make both atomic, or split the work into two launches."
    return _at(
        at_event(context, event, "race", f"two threads race on {location.noun}", detail, fix), location
    )


def _ownership(context: LaunchContext, worker: WorkerState) -> Finding:
    location = context.locate(worker.event)
    assert location
    owner = getattr(location.item, "owner", "")
    title = f"{location.element} is written by two different {owner}s"
    detail = f"{{Who}} writes it after {_other_thread(context, worker).text}, but it has `owner: {owner}`."
    return _at(at_event(context, worker.event, "ownership", title, detail), location)


def with_earlier_access(finding: Finding, context: LaunchContext, witness: AccessEvent) -> Finding:
    text = f"{context.thread_id(witness.thread, witness.block).text} {_verb(witness.access)} it here"
    return replace(finding, notes=(Note(text, context.position_of(witness)),))


def _first_lane(lanes: int) -> int:
    return (lanes & -lanes).bit_length() - 1


def _split_barrier(context: LaunchContext, worker: WorkerState) -> Finding:
    warp = worker.paused.warp
    other = context.thread_id(warp.threads.after(_first_lane(warp.at_barrier)).index, worker.event.block)
    caller, site = divmod(warp.barrier_site, 1 << 32)
    finding = at_event(
        context,
        worker.event,
        "barrier",
        "the threads of one warp wait at two different barriers",
        f"{{Who}} waits here, and {other.text} at another one.",
        "Move the barrier out of the branch, so that all threads reach the same one.",
    )
    return replace(finding, notes=(Note(f"{other.text} waits here", context.position(site, caller)),))


def _not_in_mask(context: LaunchContext, worker: WorkerState) -> Finding:
    title = "a thread takes part in a warp operation whose mask leaves it out"
    detail = f"{{Who}} is lane {worker.paused.lane}, and the mask is {worker.detail:#010x}."
    fix = "The mask must name every lane that makes the call."
    return at_event(context, worker.event, "barrier", title, detail, fix)


def _waits(context: LaunchContext, warp: Warp, block: int) -> list[tuple[ThreadId, Note]]:
    """List the first thread of a warp at each instruction where some of its threads wait."""
    waits = {}
    for lane in reversed(range(WARP_SIZE)):
        thread = warp.threads.after(lane)
        if warp.at_collective >> lane & 1:
            what, position = f"the lanes {thread.mask:#010x}", context.position(thread.site, thread.caller)
        elif warp.at_barrier >> lane & 1:
            what, position = "a barrier", context.position(warp.barrier_site % (1 << 32), thread.caller)
            if warp.request >> COUNT_SHIFT or warp.request & BARRIER_ID:
                what = (
                    f"{warp.request >> COUNT_SHIFT or 'all'} threads at barrier {warp.request & BARRIER_ID}"
                )
        else:
            continue
        who = context.thread_id(thread.index, block)
        waits[what, position] = who, Note(f"{who.text} waits here for {what}", position)
    return sorted(waits.values(), key=lambda wait: wait[0].thread[::-1])


def _deadlock(context: LaunchContext, worker: WorkerState) -> Finding:
    block = worker.running
    warps = sorted(
        (block.warps.after(index) for index in range(worker.launch.warp_count)),
        key=lambda warp: not warp.at_collective,
    )
    waits: dict[object, tuple[ThreadId, Note]] = {}
    for warp in warps:
        for who, note in _waits(context, warp, block.number):
            waits.setdefault((note.position, note.text.partition(" for ")[2]), (who, note))
    (who, first), *others = waits.values()
    what = "warp operation" if warps[0].at_collective else "barrier"
    return Finding(
        "barrier",
        f"threads wait at a {what} that the others can never reach",
        first.position,
        f"{first.text[0].upper()}{first.text[1:]}.",
        "Every thread that it waits for must reach it, or have returned.",
        notes=tuple(note for _, note in others[:3]),
        launch=context.launch.label,
        thread=who.thread,
        block=who.block,
    )


def _stack(context: LaunchContext, worker: WorkerState) -> Finding:
    fix = "Check that the recursion ends, and that `alloca` asks for little."
    return at_event(context, worker.event, "trap", "a thread's stack overflows", fix=fix)


def _instruction_fault(context: LaunchContext, worker: WorkerState) -> Finding:
    finding = at_event(context, worker.event, *context.kernel.metadata.instruction_faults[worker.detail])
    if location := context.locate(worker.event):
        return replace(
            finding, buffer=location.name, detail=f"{finding.detail.removesuffix('.')}, with {location.noun}."
        )
    return finding


FAULTS: Mapping[int, Callable[[LaunchContext, WorkerState], Finding]] = {
    ExitReason.OUT_OF_BOUNDS: _out_of_bounds,
    ExitReason.MISALIGNED: _misaligned,
    ExitReason.WRITE_TO_CONSTANT: _constant,
    ExitReason.RACE: _race,
    ExitReason.OWNERSHIP: _ownership,
    ExitReason.SPLIT_BARRIER: _split_barrier,
    ExitReason.NOT_IN_MASK: _not_in_mask,
    ExitReason.DEADLOCK: _deadlock,
    ExitReason.STACK_OVERFLOW: _stack,
    ExitReason.INSTRUCTION_FAULT: _instruction_fault,
}


def timeout(context: LaunchContext, worker: WorkerState) -> Finding:
    launch = context.launch
    title = f"`{launch.kernel.name}` did not end within {launch.timeout:g} s"
    fix = "If it is only slow, give the launch a longer `timeout`."
    event = worker.event if worker.paused else worker.last_yield
    if event.access >> SITE_SHIFT:
        return at_event(context, event, "timeout", title, "{Who} was still in this loop.", fix)
    return Finding("timeout", title, launch.position, mend=fix, launch=launch.label)


def uninitialized_load(context: LaunchContext, event: AccessEvent) -> Finding:
    if event.device_address == REGISTER:
        title = "a variable is used before anything has set it"
        detail, fix = (
            "{Who} uses it here, and the result depends on it.",
            "Give it a value where it is declared.",
        )
        return at_event(context, event, "uninitialized", title, detail, fix)
    if event.device_address == INACTIVE_LANE:
        title = "a shuffle reads from a lane that takes no part in it"
        detail = "{Who} gets a value that CUDA leaves undefined, and the result depends on it."
        return at_event(
            context, event, "uninitialized", title, detail, "Use the value only if its lane is active."
        )
    location = context.locate(event)
    assert location
    detail = f"{{Who}} reads {location.element} before anything has written it, and the result depends on it."
    fix = "Set it before it is read."
    if location.item:
        fix = f"Set it before it is read, or give {location.noun} initial contents, such as `fill: 0`."
    title = f"a value of {location.noun} is used but was never written"
    return _at(at_event(context, event, "uninitialized", title, detail, fix), location)


def modified(context: LaunchContext, event: AccessEvent) -> Finding:
    location = context.locate(event)
    assert location
    title = f"{location.noun} is read-only, but the kernel changes it"
    fix = f"If the kernel is meant to write {location.noun}, give it `access: write`."
    return _at(
        at_event(context, event, "modified", title, f"{{Who}} writes {location.element}.", fix), location
    )
