"""Turn what the runtime stopped at into a finding."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from specrun.devices.cpu.diagnostics.locations import FREED, LaunchContext, MemoryLocation, ThreadId
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check.memory import ABSENT_LANE, REGISTER
from specrun.devices.cpu.runtime.sched.barriers import COUNT_SHIFT, NAME
from specrun.devices.cpu.runtime.state import (
    GLOBAL_ONLY,
    IS_ATOMIC,
    LANE_SHIFT,
    SITE_SHIFT,
    SIZE,
    TICK_SHIFT,
    UPDATES,
    WRITES,
    AccessEvent,
    ExitReason,
    Machine,
    Warp,
)
from specrun.results import Finding, Kind, Note, counted
from specrun.target import WARP_SIZE

_NULL_REACH = 1 << 32


def found(
    scene: LaunchContext, event: AccessEvent, kind: Kind, title: str, detail: str = "", mend: str = ""
) -> Finding:
    """`{who}` in the detail stands for the thread."""
    who = scene.who(event.thread, event.block)
    detail = (
        (detail or "It happened in {who}.").replace("{who}", who.text).replace("{Who}", who.text.capitalize())
    )
    position, label = scene.position_of(event), scene.launch.label
    return Finding(kind, title, position, detail, mend, launch=label, thread=who.thread, block=who.block)


def _at(finding: Finding, spot: MemoryLocation | None) -> Finding:
    return replace(finding, buffer=spot.name, first_index=spot.index) if spot else finding


def _verb(access: int) -> str:
    verb = "updates" if access & UPDATES else "writes" if access & WRITES else "reads"
    return f"atomically {verb}" if access & IS_ATOMIC else verb


def _noun(access: int) -> str:
    return "write" if access & (WRITES | UPDATES) else "read"


def _out_of_bounds(scene: LaunchContext, machine: Machine) -> Finding:
    event = machine.event
    spot, size, noun = scene.spot(event), event.access & SIZE, _noun(event.access)
    if event.access & GLOBAL_ONLY and event.place >> NUMBER_SHIFT in (SHARED, LOCAL):
        title = f"a {noun} of global memory is given a pointer to shared or local memory"
        return found(scene, event, "out_of_bounds", title)
    if not spot:
        through = "a null pointer" if abs(event.place) < _NULL_REACH else "a pointer to no buffer or array"
        detail = f"{{Who}} {_verb(event.access)} {counted(size, 'byte')} at {event.place % (1 << 64):#x}."
        return found(scene, event, "out_of_bounds", f"a {noun} through {through}", detail)
    first_outside = replace(spot, offset=max(spot.offset, spot.size)) if spot.offset >= 0 else spot
    side = "before the start" if spot.offset < 0 else "past the end"
    extent = counted(spot.size // spot.unit, "element")
    extent = extent if spot.item else f"{counted(spot.size, 'byte')}, or {extent} of this size"
    detail = f"{{Who}} {_verb(event.access)} {first_outside.element}, but it has {extent}."
    mend = "Check the index against the length first, or make it larger."
    if spot.is_shared and not spot.size:
        mend = "Give the launch its dynamic shared memory, in bytes, with `shared`."
    elif spot.noun == FREED:
        return found(scene, event, "out_of_bounds", f"a {noun} of {FREED}")
    finding = found(scene, event, "out_of_bounds", f"a {noun} {side} of {spot.noun}", detail, mend)
    return _at(finding, first_outside)


def _misaligned(scene: LaunchContext, machine: Machine) -> Finding:
    event = machine.event
    spot, size = scene.spot(event), event.access & SIZE
    assert spot
    title = f"a misaligned {_noun(event.access)} of {spot.noun}"
    detail = f"{{Who}} {_verb(event.access)} {size} bytes from byte {spot.offset:,}, at {spot.element}."
    mend = f"An access of {size} bytes must start at a multiple of {size}."
    return _at(found(scene, event, "misaligned", title, detail, mend), spot)


def _constant(scene: LaunchContext, machine: Machine) -> Finding:
    spot = scene.spot(machine.event)
    assert spot
    title = f"a write to {spot.noun}, which a kernel can only read"
    return _at(found(scene, machine.event, "out_of_bounds", title), spot)


def earlier_stamp(machine: Machine) -> int:
    """That of the earlier side of a race, or of the first owner."""
    return machine.detail >> 32 & 0xFFFFFFFF


def _other_thread(scene: LaunchContext, machine: Machine) -> ThreadId:
    stamp = earlier_stamp(machine)
    block, warp = divmod(machine.ticks[stamp >> TICK_SHIFT], WARP_SIZE)
    return scene.who(warp * WARP_SIZE + (stamp >> LANE_SHIFT) % WARP_SIZE, block)


def _race(scene: LaunchContext, machine: Machine) -> Finding:
    event, other = machine.event, _other_thread(scene, machine)
    spot = scene.spot(event)
    assert spot
    detail = (
        f"{{Who}} {_verb(event.access)} {spot.element}, which {other.text} {_verb(machine.detail & WRITES)}."
        " Nothing makes one wait for the other, so on a GPU either may come first."
    )
    if other.block == scene.who(event.thread, event.block).block:
        mend = "Put `__syncthreads()` between the two, or make both atomic."
    else:
        mend = "Blocks do not wait for each other: make both atomic, or split the work into two launches."
    return _at(found(scene, event, "race", f"two threads race on {spot.noun}", detail, mend), spot)


def _ownership(scene: LaunchContext, machine: Machine) -> Finding:
    spot = scene.spot(machine.event)
    assert spot
    owner = getattr(spot.item, "owner", "")
    title = f"{spot.element} is written by two different {owner}s"
    detail = f"{{Who}} writes it after {_other_thread(scene, machine).text}, but it has `owner: {owner}`."
    return _at(found(scene, machine.event, "ownership", title, detail), spot)


def with_other_side(finding: Finding, scene: LaunchContext, witness: AccessEvent) -> Finding:
    text = f"{scene.who(witness.thread, witness.block).text} {_verb(witness.access)} it here"
    return replace(finding, notes=(Note(text, scene.position_of(witness)),))


def _first_lane(lanes: int) -> int:
    return (lanes & -lanes).bit_length() - 1


def _split_barrier(scene: LaunchContext, machine: Machine) -> Finding:
    warp = machine.paused.warp
    other = scene.who(warp.threads.after(_first_lane(warp.barred)).index, machine.event.block)
    caller, site = divmod(warp.barrier_site, 1 << 32)
    finding = found(
        scene,
        machine.event,
        "barrier",
        "the threads of one warp wait at two different barriers",
        f"{{Who}} waits here, and {other.text} at another one.",
        "Move the barrier out of the branch, so that all threads reach the same one.",
    )
    return replace(finding, notes=(Note(f"{other.text} waits here", scene.position(site, caller)),))


def _not_in_mask(scene: LaunchContext, machine: Machine) -> Finding:
    title = "a thread takes part in a warp operation whose mask leaves it out"
    detail = f"{{Who}} is lane {machine.paused.lane}, and the mask is {machine.detail:#010x}."
    mend = "The mask must name every lane that makes the call."
    return found(scene, machine.event, "barrier", title, detail, mend)


def _waits(scene: LaunchContext, warp: Warp, block: int) -> list[tuple[ThreadId, Note]]:
    """The first thread of a warp at each place where some of them wait."""
    waits = {}
    for lane in reversed(range(WARP_SIZE)):
        thread = warp.threads.after(lane)
        if warp.at_collective >> lane & 1:
            what, position = f"the lanes {thread.mask:#010x}", scene.position(thread.site, thread.caller)
        elif warp.barred >> lane & 1:
            what, position = "a barrier", scene.position(warp.barrier_site % (1 << 32), thread.caller)
            if warp.request >> COUNT_SHIFT or warp.request & NAME:
                what = f"{warp.request >> COUNT_SHIFT or 'all'} threads at barrier {warp.request & NAME}"
        else:
            continue
        who = scene.who(thread.index, block)
        waits[what, position] = who, Note(f"{who.text} waits here for {what}", position)
    return sorted(waits.values(), key=lambda wait: wait[0].thread[::-1])


def _deadlock(scene: LaunchContext, machine: Machine) -> Finding:
    block = machine.running
    warps = sorted(
        (block.warps.after(place) for place in range(machine.warp_count)),
        key=lambda warp: not warp.at_collective,
    )
    waits: dict[object, tuple[ThreadId, Note]] = {}
    for warp in warps:
        for who, note in _waits(scene, warp, block.number):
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
        launch=scene.launch.label,
        thread=who.thread,
        block=who.block,
    )


def _stack(scene: LaunchContext, machine: Machine) -> Finding:
    mend = "Check that the recursion ends, and that `alloca` asks for little."
    return found(scene, machine.event, "trap", "a thread's stack overflows", mend=mend)


def _stated(scene: LaunchContext, machine: Machine) -> Finding:
    finding = found(scene, machine.event, *scene.kernel.facts.stated_faults[machine.detail])
    if spot := scene.spot(machine.event):
        return replace(
            finding, buffer=spot.name, detail=f"{finding.detail.removesuffix('.')}, with {spot.noun}."
        )
    return finding


FAULTS: Mapping[int, Callable[[LaunchContext, Machine], Finding]] = {
    ExitReason.OUT_OF_BOUNDS: _out_of_bounds,
    ExitReason.MISALIGNED: _misaligned,
    ExitReason.CONSTANT: _constant,
    ExitReason.RACE: _race,
    ExitReason.OWNERSHIP: _ownership,
    ExitReason.SPLIT_BARRIER: _split_barrier,
    ExitReason.NOT_IN_MASK: _not_in_mask,
    ExitReason.DEADLOCK: _deadlock,
    ExitReason.STACK: _stack,
    ExitReason.STATED: _stated,
}


def timeout(scene: LaunchContext, machine: Machine) -> Finding:
    launch = scene.launch
    title = f"`{launch.kernel.name}` did not end within {launch.timeout:g} s"
    mend = "If it is only slow, give the launch a longer `timeout`."
    event = machine.event if machine.paused else machine.busy
    if event.access >> SITE_SHIFT:
        return found(scene, event, "timeout", title, "{Who} was still in this loop.", mend)
    return Finding("timeout", title, launch.position, mend=mend, launch=launch.label)


def unset_load(scene: LaunchContext, event: AccessEvent) -> Finding:
    if event.place == REGISTER:
        title = "a variable is used before anything has set it"
        detail, mend = (
            "{Who} uses it here, and the result depends on it.",
            "Give it a value where it is declared.",
        )
        return found(scene, event, "uninitialized", title, detail, mend)
    if event.place == ABSENT_LANE:
        title = "a shuffle reads from a lane that takes no part in it"
        detail = "{Who} gets a value that CUDA leaves undefined, and the result depends on it."
        return found(
            scene, event, "uninitialized", title, detail, "Use the value only if its lane is active."
        )
    spot = scene.spot(event)
    assert spot
    detail = f"{{Who}} reads {spot.element} before anything has written it, and the result depends on it."
    mend = "Set it before it is read."
    if spot.item:
        mend = f"Set it before it is read, or give {spot.noun} initial contents, such as `fill: 0`."
    title = f"a value of {spot.noun} is used but was never written"
    return _at(found(scene, event, "uninitialized", title, detail, mend), spot)


def modified(scene: LaunchContext, event: AccessEvent) -> Finding:
    spot = scene.spot(event)
    assert spot
    title = f"{spot.noun} is read-only, but the kernel changes it"
    mend = f"If the kernel is meant to write {spot.noun}, give it `access: write`."
    return _at(found(scene, event, "modified", title, f"{{Who}} writes {spot.element}.", mend), spot)
