"""Return to Python from the middle of a thread, for a fault or a service."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import native
from specrun.devices.cpu.codegen.primitives import lshr, stack_pointer, switch_stack, ult, urem
from specrun.devices.cpu.runtime.addresses import LOCAL, LOCAL_SHIFT, NUMBER_SHIFT, WINDOW_SIZE
from specrun.devices.cpu.runtime.state import SITE_SHIFT, AccessEvent, ExitReason, Thread


@native
def log_event(thread: Thread, event: AccessEvent, access: int, address: int) -> None:
    """Fill in an event with this thread's identity and the access that it is making."""
    event.access, event.caller, event.device_address = access, thread.caller, address
    event.thread, event.block, event.local = thread.index, thread.block.number, -1
    slot = lshr(urem(address, WINDOW_SIZE), LOCAL_SHIFT) - 1
    if lshr(address, NUMBER_SHIFT) == LOCAL and ult(slot, thread.local_count):
        local = thread.locals.after(slot)
        event.local, event.local_low, event.local_size = local.name, local.low, local.high - local.low


@native
def exit_to_python(thread: Thread, reason: int, access: int, address: int, detail: int) -> int:
    """Suspend this thread and return to Python. If Python resumes it, return the service's result."""
    worker = thread.block.worker
    log_event(thread, worker.event, access, address)
    worker.exit_reason, worker.paused, worker.detail = reason, thread, detail
    switch_stack(thread, worker.stack)
    return worker.service_result


@native
def fault(thread: Thread, reason: int, site: int, detail: int) -> None:
    exit_to_python(thread, reason, site << SITE_SHIFT, 0, detail)


@native
def need_stack(thread: Thread, size: int, site: int) -> None:
    """Report a stack overflow unless the thread's stack has room for `size` more bytes."""
    if not ult(size, max(stack_pointer() - thread.stack_floor, 0)):
        fault(thread, ExitReason.STACK_OVERFLOW, site, 0)
