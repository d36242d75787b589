"""The finding for a cluster whose threads only wait, at mbarriers or at its barrier, for what never comes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from specrun.devices.cpu.diagnostics.findings import at_event, at_location, waits_in
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.runtime.state import Block, MBarrier, WorkerState
from specrun.results import Finding, Note, counted
from specrun.target import WARP_SIZE

_MOST_OTHER_WAITS = 3


def _likelihood(barrier: MBarrier) -> tuple[bool, bool, int]:
    """A sort key that puts first the barrier that most likely causes the other waits."""
    return barrier.expected_bytes == barrier.arrived_bytes, barrier.pending == barrier.expected, barrier.phase


def _at_mbarrier(context: LaunchContext, barrier: MBarrier) -> Finding:
    expected, arrived = barrier.expected_bytes, barrier.arrived_bytes
    arrivals = barrier.expected - barrier.pending
    waits = f"{{Who}} waits here for phase {barrier.phase:,}, counted from 0,"
    if expected != arrived and not barrier.pending:
        title = f"an mbarrier expects {counted(expected, 'byte')}, but {arrived:,} arrive"
        detail = f"{waits} which ends only when the two counts are equal."
        fix = "Give `expect_tx` the bytes of all the copies of a phase. A box counts whole, even at an edge."
        notes = context.notes_at(barrier.expect_site, "the bytes are expected here") if expected else ()
        notes += context.notes_at(barrier.copy_site, "the last copy starts here") if arrived else ()
    else:
        title = f"an mbarrier expects {counted(barrier.expected, 'arrival')}, but gets {arrivals:,}"
        detail = f"{waits} and every thread that could still arrive has ended or is waiting too."
        fix = "Initialize it with the number of arrivals in one phase, and check that each of them is made."
        if not arrivals and barrier.phase:
            fix = "Check the parity of the wait, which flips with each phase, and that each arrival is made."
        notes = context.notes_at(barrier.init_site, "it is initialized here")
    finding = at_event(context, barrier.waiter, "barrier", title, detail, fix)
    return at_location(replace(finding, notes=(*finding.notes, *notes)), context.locate(barrier.waiter))


def _cluster_waits(context: LaunchContext, worker: WorkerState, blocks: list[Block]) -> Iterator[Note]:
    for block in blocks:
        for index in range(worker.launch.warp_count):
            if site := block.warps.after(index).cluster_site:
                who = context.thread_id(index * WARP_SIZE, block.number).text
                yield context.notes_at(site, f"{who} waits here for its cluster")[0]


def stuck(context: LaunchContext, worker: WorkerState) -> Finding:
    cluster = worker.running.cluster
    blocks = [Block(cluster.blocks[rank]) for rank in range(worker.launch.cluster_size)]
    barriers = [block.mbarriers.after(index) for block in blocks for index in range(block.mbarrier_count)]
    awaited = sorted((barrier for barrier in barriers if barrier.waiter.access), key=_likelihood)
    notes = [
        Note(f"{context.thread_id(each.thread, each.block).text} waits here too", context.position_of(each))
        for each in (barrier.waiter for barrier in awaited[1:])
    ]
    notes += _cluster_waits(context, worker, blocks)
    for block in blocks:
        warps = (block.warps.after(index) for index in range(worker.launch.warp_count))
        notes += (
            note
            for warp in warps
            if not warp.cluster_site
            for _, note in waits_in(context, warp, block.number)
        )
    if awaited:
        finding = _at_mbarrier(context, awaited[0])
    else:
        first = notes.pop(0)
        title = "threads wait at their cluster's barrier, which the others can never reach"
        fix = "Every thread of the cluster must reach it, or have returned."
        detail = f"{first.text[0].upper()}{first.text[1:]}."
        finding = Finding("barrier", title, first.position, detail, fix, launch=context.launch.label)
    others = {note.position: note for note in reversed(notes) if note.position != finding.position}
    return replace(finding, notes=(*finding.notes, *list(reversed(others.values()))[:_MOST_OTHER_WAITS]))
