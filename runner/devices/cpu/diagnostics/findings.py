"""Turn each fault that the runtime reports into a finding."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from specrun.data.layouts import MemoryLayout
from specrun.devices.cpu.diagnostics.locations import FREED, LaunchContext, MemoryLocation, ThreadId
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.memory import INACTIVE_LANE, REGISTER
from specrun.devices.cpu.runtime.sched.barriers import BARRIER_ID, COUNT_SHIFT
from specrun.devices.cpu.runtime.state import (
    GLOBAL_ONLY,
    IS_ASYNC,
    IS_ATOMIC,
    IS_VOLATILE,
    SITE_SHIFT,
    SIZE,
    UPDATES,
    WRITES,
    AccessEvent,
    ExitReason,
    Warp,
    WorkerState,
)
from specrun.dtypes import is_packed
from specrun.results import Finding, Kind, Note, counted
from specrun.target import WARP_SIZE

_OVERFLOW_FIX = (
    "An index this far out is usually an overflow: an `int` wraps at 2,147,483,648, and an "
    "`unsigned` wraps below 0. Compute it in `long long`, and cast before the arithmetic."
)
_NULL_RANGE = 1 << 32
WAIT_FOR_COPY = (
    "Wait for the copy first, at its barrier or with a wait such as `__pipeline_wait_prior`: "
    "`__syncthreads()` does not wait for copies. If another thread waits for it, synchronize after that wait."
)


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
    notes = context.callers(event)
    return Finding(
        kind, title, position, detail, fix, notes, launch=label, thread=who.thread, block=who.block
    )


def at_location(finding: Finding, location: MemoryLocation | None) -> Finding:
    return replace(finding, buffer=location.name, first_index=location.index) if location else finding


def verb_for(access: int) -> str:
    verb = "updates" if access & UPDATES else "writes" if access & WRITES else "reads"
    if access & IS_ASYNC:
        return f"asynchronously {verb}"
    return f"atomically {verb}" if access & (IS_ATOMIC | IS_VOLATILE) == IS_ATOMIC else verb


def noun_for(access: int) -> str:
    return "write" if access & (WRITES | UPDATES) else "read"


def _has_wrapped(location: MemoryLocation) -> bool:
    """Whether an index is so far outside its array that 32-bit arithmetic has probably overflowed."""
    return location.offset < -(1 << 30) or location.offset - location.size >= (1 << 31) * location.unit


def _out_of_bounds(context: LaunchContext, worker: WorkerState) -> Finding:
    event = worker.event
    location, size, noun = context.locate(event), event.access & SIZE, noun_for(event.access)
    if event.access & GLOBAL_ONLY and event.device_address >> NUMBER_SHIFT in (SHARED, LOCAL):
        title = f"a {noun} of global memory is given a pointer to shared or local memory"
        return at_event(context, event, "out_of_bounds", title)
    if not location:
        through = (
            "a null pointer" if abs(event.device_address) < _NULL_RANGE else "a pointer to no buffer or array"
        )
        address = event.device_address % (1 << 64)
        detail = f"{{Who}} {verb_for(event.access)} {counted(size, 'byte')} at {address:#x}."
        return at_event(context, event, "out_of_bounds", f"a {noun} through {through}", detail)
    if location.layout:
        return _outside_layout(context, event, location, location.layout)
    first_outside = (
        replace(location, offset=max(location.offset, location.size)) if location.offset >= 0 else location
    )
    side = "before the start" if location.offset < 0 else "past the end"
    extent = counted(location.size // location.unit, "element")
    extent = extent if location.item else f"{counted(location.size, 'byte')}, or {extent} of this size"
    detail = f"{{Who}} {verb_for(event.access)} {first_outside.element}, but it has {extent}."
    fix = "Check the index against the length first, or make it larger."
    if location.is_shared and not location.size:
        fix = "Give the launch its dynamic shared memory, in bytes, with `shared`."
    elif _has_wrapped(location):
        fix = _OVERFLOW_FIX
    elif location.noun == FREED:
        return at_event(context, event, "out_of_bounds", f"a {noun} of {FREED}")
    finding = at_event(context, event, "out_of_bounds", f"a {noun} {side} of {location.noun}", detail, fix)
    return at_location(finding, first_outside)


def _outside_layout(
    context: LaunchContext, event: AccessEvent, location: MemoryLocation, layout: MemoryLayout
) -> Finding:
    """The finding for an access that leaves the elements of a buffer that has a layout."""
    touched = range(location.offset, location.offset + max(event.access & SIZE, 1))
    byte = next((each for each in touched if not layout.contains(each)), location.offset)
    side, place = layout.describe_outside(str(location.name), byte)
    detail = f"{{Who}} {verb_for(event.access)} {place}. {layout.describe(str(location.name))}"
    fix = _OVERFLOW_FIX if _has_wrapped(location) else layout.advice(str(location.name))
    title = f"a {noun_for(event.access)} {side} of {location.noun}"
    return at_location(
        at_event(context, event, "out_of_bounds", title, detail, fix), replace(location, offset=byte)
    )


def _misaligned(context: LaunchContext, worker: WorkerState) -> Finding:
    event = worker.event
    location, size = context.locate(event), event.access & SIZE
    assert location
    title = f"a misaligned {noun_for(event.access)} of {location.noun}"
    detail = (
        f"{{Who}} {verb_for(event.access)} {size} bytes from byte {location.offset:,}, at {location.element}."
    )
    fix = f"An access of {size} bytes must start at a multiple of {size}."
    if location.layout and not is_packed(location.layout.type):
        fix += f" {location.layout.describe(str(location.name))} Test the address before a wide access."
    if location.is_shared and (start := (event.device_address - location.offset) % size):
        fix += (
            f" The GPU places this array {counted(start, 'byte')} past such a multiple: "
            f"declare it with `__align__({size})`."
        )
    return at_location(at_event(context, event, "misaligned", title, detail, fix), location)


def _foreign_local(context: LaunchContext, worker: WorkerState) -> Finding:
    title = f"a {noun_for(worker.event.access)} through a pointer into another thread's local memory"
    detail = "{Who} uses the address of another thread's variable, and on a GPU would reach its own."
    fix = "Put what several threads use in `__shared__` or global memory."
    return at_event(context, worker.event, "out_of_bounds", title, detail, fix)


def _constant(context: LaunchContext, worker: WorkerState) -> Finding:
    location = context.locate(worker.event)
    assert location
    title = f"a write to {location.noun}, which a kernel can only read"
    return at_location(at_event(context, worker.event, "out_of_bounds", title), location)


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
    return replace(
        finding, notes=(*finding.notes, Note(f"{other.text} waits here", context.position(site, caller)))
    )


def _not_in_mask(context: LaunchContext, worker: WorkerState) -> Finding:
    title = "a thread takes part in a warp operation whose mask leaves it out"
    detail = f"{{Who}} is lane {worker.paused.lane}, and the mask is {worker.detail:#010x}."
    fix = "The mask must name every lane that makes the call."
    return at_event(context, worker.event, "barrier", title, detail, fix)


def waits_in(context: LaunchContext, warp: Warp, block: int) -> list[tuple[ThreadId, Note]]:
    """List the first thread of a warp at each instruction where some of its threads wait."""
    waits = {}
    for lane in reversed(range(WARP_SIZE)):
        thread = warp.threads.after(lane)
        if warp.at_collective >> lane & 1:
            what, position = f"the lanes {thread.mask:#010x}", context.position(thread.site, thread.caller)
        elif warp.at_warpgroup >> lane & 1:
            what, position = "all 128 threads of its warpgroup", context.position(thread.site, thread.caller)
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
        key=lambda warp: (not warp.at_collective, not warp.at_warpgroup),
    )
    waits: dict[object, tuple[ThreadId, Note]] = {}
    for warp in warps:
        for who, note in waits_in(context, warp, block.number):
            waits.setdefault((note.position, note.text.partition(" for ")[2]), (who, note))
    (who, first), *others = waits.values()
    what = "warp operation" if warps[0].at_collective else "`wgmma`" if warps[0].at_warpgroup else "barrier"
    return Finding(
        "barrier",
        f"threads wait at a {what} that the others can never reach",
        first.position,
        f"{first.text[0].upper()}{first.text[1:]}.",
        "A `wgmma` needs four whole warps, the first of which starts at a multiple of 128 threads."
        if what == "`wgmma`"
        else "Every thread that it waits for must reach it, or have returned.",
        notes=tuple(note for _, note in others[:3]),
        launch=context.launch.label,
        thread=who.thread,
        block=who.block,
    )


def _stack(context: LaunchContext, worker: WorkerState) -> Finding:
    title, fix = (
        "a thread's stack overflows",
        "Check that the recursion ends, and that `alloca` asks for little.",
    )
    if not worker.detail:
        detail = "{Who} goes deeper than the cpu device can follow."
        return at_event(context, worker.event, "trap", title, detail, fix)
    detail = (
        f"{{Who}} needs at least {worker.detail:,} bytes here, and its stack has {context.launch.stack:,}."
    )
    fix += " If it needs that much, give the launch a larger `stack`, as in `stack: 16KiB`."
    return at_event(context, worker.event, "trap", title, detail, fix)


def _instruction_fault(context: LaunchContext, worker: WorkerState) -> Finding:
    finding = at_event(context, worker.event, *context.kernel.metadata.instruction_faults[worker.detail])
    if finding.kind == "trap" and context.kernel.metadata.syncs_grid and not context.launch.cooperative:
        return replace(finding, mend="A kernel that calls `sync()` on its grid needs `cooperative: true`.")
    if context.kernel.metadata.sites[worker.event.access >> SITE_SHIFT].mnemonic == "trap":
        fix = (
            "If the source has no `__trap()` here, the compiler put it in place of something undefined, such "
            "as a write to `__constant__` memory or an atomic on a local variable."
        )
        return replace(finding, mend=fix)
    if location := context.locate(worker.event):
        return replace(
            finding, buffer=location.name, detail=f"{finding.detail.removesuffix('.')}, with {location.noun}."
        )
    return finding


FAULTS: Mapping[int, Callable[[LaunchContext, WorkerState], Finding]] = {
    ExitReason.OUT_OF_BOUNDS: _out_of_bounds,
    ExitReason.MISALIGNED: _misaligned,
    ExitReason.WRITE_TO_CONSTANT: _constant,
    ExitReason.FOREIGN_LOCAL: _foreign_local,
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
    if not event.other_site:
        return at_location(at_event(context, event, "uninitialized", title, detail, fix), location)
    title = f"a value of {location.noun} is used before its copy has been waited for"
    detail = (
        f"{{Who}} reads {location.element} while a copy to it is in flight, and the result depends on it."
    )
    finding = at_event(context, event, "uninitialized", title, detail, WAIT_FOR_COPY)
    copy = Note("the copy starts here", context.position(event.other_site, event.other_caller))
    return at_location(replace(finding, notes=(*finding.notes, copy)), location)


def modified(context: LaunchContext, event: AccessEvent) -> Finding:
    location = context.locate(event)
    assert location
    title = f"{location.noun} is read-only, but the kernel changes it"
    fix = f"If the kernel is meant to write {location.noun}, give it `access: write`."
    return at_location(
        at_event(context, event, "modified", title, f"{{Who}} writes {location.element}.", fix), location
    )
