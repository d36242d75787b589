"""Findings for the rules of mbarriers, clusters, bulk copies and matrix instructions."""

from __future__ import annotations

from dataclasses import dataclass, replace

from specrun.devices.cpu.diagnostics.findings import at_event, at_location, verb_for
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.runtime.state import AccessEvent, Misuse, WorkerState
from specrun.results import Finding, Kind


@dataclass(frozen=True)
class _Rule:
    """The text of a finding. `{noun}` is the memory involved, and `other` the note at the second site."""

    kind: Kind
    title: str
    detail: str
    fix: str
    other: str = ""


_ILLEGAL = "A GPU stops at an illegal instruction."
_SYNC_BEFORE_END = (
    "Call `sync()` on the cluster after the last such access, before any of its blocks returns."
)
_RULES = {
    Misuse.MBARRIER_NOT_SHARED: _Rule(
        "barrier", "an mbarrier is not in shared memory", "", "Declare it `__shared__`."
    ),
    Misuse.MBARRIER_NOT_INITIALIZED: _Rule(
        "barrier",
        "an mbarrier in {noun} is used before it is initialized",
        "{Who} uses it here, but no `mbarrier.init` has set it up, or something has overwritten it since.",
        "Initialize it in one thread, and then call `__syncthreads()`, or `sync()` on the cluster if other "
        "blocks use it.",
    ),
    Misuse.COUNT_OUT_OF_RANGE: _Rule(
        "barrier",
        "an mbarrier is given a count that it cannot store",
        "",
        "An mbarrier waits for 1 to 1,048,575 arrivals, and for at most as many bytes.",
    ),
    Misuse.TOO_MANY_ARRIVALS: _Rule(
        "barrier",
        "more threads arrive at an mbarrier than it waits for",
        "",
        "Initialize it with the number of arrivals in one phase. An arrival with `expect_tx` counts as one.",
        "it is initialized here",
    ),
    Misuse.ARRIVAL_IN_FLIGHT: _Rule(
        "barrier",
        "a thread arrives at an mbarrier whose phase may still be waiting for a copy",
        "{Who} arrives here. The phase already has all its arrivals, and no thread has waited for its end.",
        "Wait for each phase before arriving for the next. If both arrivals belong to one phase, initialize "
        "the mbarrier with a larger count.",
        "the copy starts here",
    ),
    Misuse.COMPLETES_PHASE: _Rule(
        "barrier",
        "an arrival with `.noComplete` completes the phase of its mbarrier",
        "",
        "Use a plain arrival wherever it may be the last one.",
    ),
    Misuse.MBARRIER_ELSEWHERE: _Rule(
        "barrier",
        "the target of a copy and its mbarrier are not in the shared memory of one block",
        "",
        "Map both addresses to the block that receives the data.",
    ),
    Misuse.REMOTE_ADDRESS: _Rule(
        "out_of_bounds",
        "an instruction for a block's own shared memory is given that of another block",
        f"It happened in {{who}}. {_ILLEGAL}",
        "Write `.shared::cluster` for an access or an arrival. Only the block that owns an mbarrier can "
        "initialize it or wait for it.",
    ),
    Misuse.NO_SUCH_RANK: _Rule(
        "out_of_bounds",
        "{noun} is accessed in a block that is not in the cluster",
        "{Who} uses a rank, or a bit of a multicast mask, that is beyond the size of the cluster.",
        "Check the rank, or give the launch a larger `cluster`.",
    ),
    Misuse.BLOCK_NOT_BEGUN: _Rule(
        "race",
        "{noun} of another block is accessed before that block is known to have begun",
        "{access} Nothing has made it wait for the block that owns it.",
        "Call `sync()` on the cluster before the first access to another block's shared memory.",
    ),
    Misuse.BLOCK_HAS_ENDED: _Rule(
        "race",
        "{noun} of another block is accessed when that block may have ended",
        "{access} Nothing makes the block that owns it wait for this, and its shared memory ends with it.",
        _SYNC_BEFORE_END,
        "that block ends here",
    ),
    Misuse.ENDS_IN_FLIGHT: _Rule(
        "race",
        "a block ends while an asynchronous operation may be using {noun}",
        "{access} Nothing waits for that before the block ends, and its shared memory ends with it.",
        "Before the block returns, wait for the operation: at its mbarrier, or by committing it and waiting "
        "for its group. After a copy to another block, call `sync()` on the cluster once it has waited.",
        "the block ends here",
    ),
    Misuse.ARRIVES_TWICE: _Rule(
        "barrier",
        "a warp arrives at its cluster's barrier twice, with no wait in between",
        "",
        "Follow each `barrier_arrive()` with one `barrier_wait()`.",
    ),
    Misuse.WAITS_WITHOUT_ARRIVING: _Rule(
        "barrier",
        "a warp waits at its cluster's barrier without having arrived",
        "",
        "Put one `barrier_arrive()` before each `barrier_wait()`.",
    ),
    Misuse.BULK_SIZE: _Rule(
        "misaligned",
        "the size of a bulk copy is not a multiple of 16 bytes",
        "",
        "Round the size to a multiple of 16, and copy the rest with ordinary loads and stores.",
    ),
    Misuse.TENSOR_MAP_COPIED: _Rule(
        "out_of_bounds",
        "a tensor copy is given a tensor map in local or shared memory",
        "",
        "Declare the parameter as `const __grid_constant__ CUtensorMap`, and pass its address, not a copy.",
    ),
    Misuse.NOT_A_TENSOR_MAP: _Rule(
        "trap",
        "a tensor copy is given something that is not a valid tensor map",
        "",
        "Pass the map as `{tensor_map: NAME, box: [...]}`, and keep it at a multiple of 64 bytes. If the "
        "kernel builds it, check each field.",
    ),
    Misuse.INTERLEAVED: _Rule(
        "unsupported", "the cpu device has no interleaved tensor maps", "", "Run it on a GPU."
    ),
    Misuse.OTHER_RANK: _Rule(
        "trap",
        "a tensor copy has another number of axes than its tensor map",
        f"It happened in {{who}}. {_ILLEGAL}",
        "A map has the axes of its buffer: give the buffer one for each coordinate of the copy.",
    ),
    Misuse.TILE_MISALIGNED: _Rule(
        "misaligned",
        "a tensor copy's tile in {noun} does not start at a multiple of 128 bytes",
        "",
        "Declare it with `alignas(128)`, or `alignas(1024)` if it is swizzled.",
    ),
    Misuse.BOX_MISALIGNED: _Rule(
        "misaligned",
        "a tensor copy's box does not start at a multiple of 16 bytes within its row",
        f"It happened in {{who}}. {_ILLEGAL}",
        "Check the first coordinate of the copy, which is that of the last axis of the shape.",
    ),
    Misuse.NEGATIVE_COORDINATE: _Rule(
        "out_of_bounds",
        "a tensor copy stores a box at a negative coordinate",
        f"It happened in {{who}}. {_ILLEGAL}",
        "Only a load may start before the tensor.",
    ),
    Misuse.REDUCED_TYPE: _Rule(
        "trap",
        "a tensor copy cannot do this reduction on the type of its tensor map",
        f"It happened in {{who}}. {_ILLEGAL}",
        "Check the type of the buffer.",
    ),
    Misuse.PARTIAL_WARP: _Rule(
        "barrier",
        "a matrix instruction is executed by only part of a warp",
        "{Who} executes it here, but other lanes of its warp have returned or were never launched.",
        "Each of the 32 lanes has a part of the matrix. Make the block a multiple of 32 threads, and let "
        "only whole warps return early.",
    ),
    Misuse.SPLIT_WARPGROUP: _Rule(
        "barrier",
        "the threads of a warpgroup wait at different `wgmma` instructions",
        "",
        "All 128 threads must execute the same `wgmma` instructions in the same order.",
        "another thread waits here",
    ),
    Misuse.NO_WGMMA_FENCE: _Rule(
        "race",
        "a warpgroup starts its first `wgmma` with no `wgmma.fence` before it",
        "",
        "Put `wgmma.fence.sync.aligned` between setting the accumulators and the `wgmma`.",
    ),
    Misuse.BAD_DESCRIPTOR: _Rule(
        "out_of_bounds",
        "a `wgmma` descriptor points to no shared array",
        "",
        "Its lowest 14 bits are `(address & 0x3FFFF) >> 4`, of an address from `__cvta_generic_to_shared`.",
    ),
    Misuse.ACCUMULATOR_IN_FLIGHT: _Rule(
        "race",
        "an accumulator is used before its `wgmma` has been waited for",
        "{Who} uses it here, while the `wgmma` may still be writing it.",
        "First commit the `wgmma`, and wait for its group with `wgmma.wait_group`. If the source does, the "
        'compiler has moved this use: put `asm volatile("" : "+f"(d) :: "memory")` after the wait.',
        "the `wgmma` starts here",
    ),
    Misuse.A_IN_FLIGHT: _Rule(
        "race",
        "a register of A is overwritten before its `wgmma` has been waited for",
        "{Who} writes it here, while the `wgmma` may still be reading it.",
        "First wait for the group of that `wgmma`, or load the next A into other registers.",
        "the `wgmma` starts here",
    ),
}


def _finding(context: LaunchContext, rule: _Rule, event: AccessEvent, other: int) -> Finding:
    location, title, detail = context.locate(event), rule.title, rule.detail
    title = title.replace("{noun}", location.noun if location else "shared memory")
    access = f"{{Who}} {verb_for(event.access)} {location.element if location else 'it'}."
    finding = at_event(context, event, rule.kind, title, detail.replace("{access}", access), rule.fix)
    notes = context.notes_at(other, rule.other) if other and rule.other else ()
    return at_location(replace(finding, notes=(*finding.notes, *notes)), location)


def misuse(context: LaunchContext, worker: WorkerState) -> Finding:
    return _finding(context, _RULES[Misuse(worker.misuse)], worker.event, worker.detail)


def ends_before_access(context: LaunchContext, worker: WorkerState) -> Finding:
    """The finding for a block that ends with no wait for an access that another block has already made."""
    event = AccessEvent(worker.detail)
    return _finding(context, _RULES[Misuse.BLOCK_HAS_ENDED], event, worker.paused.block.end_site)
