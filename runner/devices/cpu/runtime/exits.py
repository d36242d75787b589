"""Tell Python what a thread does: log an event, or return from the middle of it for a fault or a service."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import inlined, native
from specrun.devices.cpu.codegen.primitives import has_bit, lshr, stack_pointer, switch_stack, ult, urem
from specrun.devices.cpu.runtime.addresses import LOCAL, LOCAL_SHIFT, NUMBER_SHIFT, WINDOW_SIZE
from specrun.devices.cpu.runtime.state import SITE_SHIFT, AccessEvent, CallFrame, ExitReason, Thread

CALL_LOG_SIZE = 1 << 16
_MAX_LOGGED_CALLS = 16


@native
def log_thread(thread: Thread, event: AccessEvent, access: int, address: int) -> None:
    """Fill in an event with this thread's identity and the access that it is making."""
    event.access, event.caller, event.device_address = access, thread.caller, address
    event.thread, event.block, event.local = thread.index, thread.block.number, -1
    event.calls, event.other_site = CallFrame(0), 0
    slot = lshr(urem(address, WINDOW_SIZE), LOCAL_SHIFT) - 1
    if lshr(address, NUMBER_SHIFT) == LOCAL and ult(slot, thread.local_count):
        local = thread.locals.after(slot)
        event.local, event.local_low, event.local_size = local.name, local.low, local.high - local.low


@native
def log_event(thread: Thread, event: AccessEvent, access: int, address: int) -> None:
    """Like `log_thread`, and also copy the thread's calls. Those of a recursion are copied once."""
    log_thread(thread, event, access, address)
    worker, call, last, count = thread.block.worker, thread.calls, CallFrame(0), 0
    while call and count < _MAX_LOGGED_CALLS:
        if not _has_call(event.calls, call.site):
            copy = worker.call_log.after(urem(worker.logged_calls, CALL_LOG_SIZE))
            worker.logged_calls += 1
            copy.site, copy.outer = call.site, CallFrame(0)
            if last:
                last.outer = copy
            else:
                event.calls = copy
            last, count = copy, count + 1
        call = call.outer


@inlined
def _has_call(call: CallFrame, site: int) -> bool:
    while call and call.site != site:
        call = call.outer
    return call.address != 0


@native
def warn(thread: Thread, hazard: int, access: int, address: int, other: int) -> None:
    """Log a hazard, once for each site. `other` is a second instruction, as in `Warp.barrier_site`, or 0."""
    launch, site = thread.launch, lshr(access, SITE_SHIFT)
    if not has_bit(launch.logged_hazards[site], hazard):
        launch.logged_hazards[site] |= 1 << hazard
        event = launch.hazards.after(launch.hazard_count)
        launch.hazard_count += 1
        log_event(thread, event, access, address)
        event.hazard, event.other_site, event.other_caller = hazard, urem(other, 1 << 32), lshr(other, 32)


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
def misuse(thread: Thread, kind: int, access: int, address: int, other: int) -> None:
    """Report a `Misuse`. `other` is a second instruction, as in `Warp.barrier_site`, or 0."""
    thread.block.worker.misuse = kind
    exit_to_python(thread, ExitReason.MISUSE, access, address, other)


@native
def need_stack(thread: Thread, gpu_size: int, host_size: int, site: int) -> None:
    """Take stack for a call or an `alloca`, and report an overflow on the GPU, or else one here."""
    thread.stack_used += gpu_size
    if thread.stack_used > thread.launch.stack_limit:
        fault(thread, ExitReason.STACK_OVERFLOW, site, thread.stack_used)
    if not ult(host_size, max(stack_pointer() - thread.stack_floor, 0)):
        fault(thread, ExitReason.STACK_OVERFLOW, site, 0)
