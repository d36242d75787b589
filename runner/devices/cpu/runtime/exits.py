"""Return to Python from the middle of a thread, for a fault or a service."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import native
from specrun.devices.cpu.codegen.primitives import below, stack_pointer, switch_stack
from specrun.devices.cpu.runtime.addresses import LOCAL, LOCAL_SHIFT, NUMBER_SHIFT, WINDOW_SIZE
from specrun.devices.cpu.runtime.state import SITE_SHIFT, AccessEvent, ExitReason, Thread


@native
def note(thread: Thread, event: AccessEvent, access: int, place: int) -> None:
    event.access, event.caller, event.place = access, thread.caller, place
    event.thread, event.block, event.local = thread.index, thread.block.number, -1
    slot = (place % WINDOW_SIZE >> LOCAL_SHIFT) - 1
    if place >> NUMBER_SHIFT == LOCAL and below(slot, thread.local_count):
        local = thread.locals.after(slot)
        event.local, event.local_low, event.local_size = local.name, local.low, local.high - local.low


@native
def stop(thread: Thread, why: int, access: int, place: int, detail: int) -> int:
    """Python may resume the thread, with an answer."""
    machine = thread.machine
    note(thread, machine.event, access, place)
    machine.stop, machine.paused, machine.detail = why, thread, detail
    switch_stack(thread, machine.stack)
    return machine.answer


@native
def fault(thread: Thread, why: int, site: int, detail: int) -> None:
    stop(thread, why, site << SITE_SHIFT, 0, detail)


@native
def need_stack(thread: Thread, size: int, site: int) -> None:
    if not below(size, max(stack_pointer() - thread.stack_floor, 0)):
        fault(thread, ExitReason.STACK, site, 0)
