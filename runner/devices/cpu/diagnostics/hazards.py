"""Turn each hazard that the runtime logs, which is unsafe but usually works, into a warning."""

from __future__ import annotations

from dataclasses import dataclass, replace

from specrun.devices.cpu.diagnostics.findings import at_event, at_location, verb_for
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.runtime.state import SITE_SHIFT, AccessEvent, Hazard
from specrun.results import Finding, Kind, Note


@dataclass(frozen=True)
class _Wording:
    """The text of a warning. `{noun}` is the memory involved, and `other` the note at the second site."""

    kind: Kind
    title: str
    detail: str
    fix: str
    other: str = ""


_IN_STEP = "That works only while the lanes of a warp move in step, which GPUs since Volta do not promise."
_WORDINGS = {
    Hazard.NO_READER_FENCE: _Wording(
        "race",
        "{noun} is used after a lock or a flag, with no fence on the reader's side",
        "{access} The writer has fenced, but the reader has not, so it may see an old value.",
        "Put `__threadfence()` after taking the lock or seeing the flag, or make that atomic an acquire. "
        "At an mbarrier that another block arrives at, wait with `.acquire.cluster`.",
        "the lock or flag is read here",
    ),
    Hazard.UNCOMPARED_TICKET: _Wording(
        "race",
        "{noun} is used after a ticket that is never compared",
        "{access} Only the order of their tickets puts the two apart, and nothing tests that order.",
        "Compare the ticket, as in `if (ticket == gridDim.x - 1)`, and go on only if it is the last.",
        "the ticket is drawn here",
    ),
    Hazard.VOLATILE_LANES: _Wording(
        "race",
        "the lanes of a warp share {noun} through `volatile`, with no `__syncwarp()`",
        f"{{access}} {_IN_STEP}",
        "Put `__syncwarp()` between each write and the reads of it, or pass the values with `__shfl_sync`.",
    ),
    Hazard.WMMA_LANES: _Wording(
        "race",
        "the lanes of a warp share {noun} through WMMA, with no `__syncwarp()`",
        f"{{access}} `load_matrix_sync` and `store_matrix_sync` do not order memory. {_IN_STEP}",
        "Put `__syncwarp()` between the write and this read.",
    ),
    Hazard.DIFFERENT_BARRIERS: _Wording(
        "barrier",
        "the warps of a block meet at different `__syncthreads()`",
        "{Who} waits here while another warp waits elsewhere. The hardware lets them pass together.",
        "Move the barrier out of the branch or the loop, so that all threads reach the same one.",
        "another warp waits here",
    ),
    Hazard.NO_PROXY_FENCE: _Wording(
        "race",
        "a bulk copy overwrites stores to {noun} with no `fence.proxy.async` in between",
        "{access} The copy goes through the async proxy, so the older store may land after it.",
        "Put `fence.proxy.async` after the stores, before the barrier that lets the copy start.",
    ),
    Hazard.DIVISION_BY_ZERO: _Wording(
        "division_by_zero",
        "an integer is divided by zero",
        "{Who} divides by zero here. CUDA leaves the result undefined, and an H100 sets all its bits.",
        "Test the divisor first.",
    ),
}


def is_real(context: LaunchContext, event: AccessEvent) -> bool:
    """Whether a hazard is in the source. The compiler may make two instructions of one `__syncthreads()`."""
    if event.hazard != Hazard.DIFFERENT_BARRIERS:
        return True
    sites, module = context.kernel.metadata.sites, context.kernel.module
    sides = ((event.access >> SITE_SHIFT, event.caller), (event.other_site, event.other_caller))
    own, other = ([module.positions_of(sites[site]) for site in side] for side in sides)
    return own != other or not any(own)


def warning(context: LaunchContext, event: AccessEvent) -> Finding:
    wording, location = _WORDINGS[Hazard(event.hazard)], context.locate(event)
    title, detail = wording.title, wording.detail
    if location:
        access = f"{{Who}} {verb_for(event.access)} {location.element} after another thread has used it."
        title, detail = title.replace("{noun}", location.noun), detail.replace("{access}", access)
    finding = at_event(context, event, wording.kind, title, detail, wording.fix)
    if event.other_site:
        other = Note(wording.other, context.position(event.other_site, event.other_caller))
        finding = replace(finding, notes=(*finding.notes, other))
    return at_location(finding, location)


def after_different_barriers(finding: Finding, barriers: Finding) -> Finding:
    """Add to a fault that its launch's warps had met at different barriers, which is the likely cause."""
    assert barriers.position
    notes = (Note("before that, one warp waited here", barriers.position), barriers.notes[-1])
    fix = f"The warps are out of step, because they met at different barriers. {barriers.mend}"
    return replace(finding, notes=(*finding.notes, *notes), mend=fix)
