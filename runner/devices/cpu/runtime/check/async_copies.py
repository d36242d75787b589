"""`cp.async`.

A copy completes as late as allowed, so a kernel that does not wait reads uninitialized bytes.
"""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import native
from specrun.devices.cpu.runtime.check.memory import mark_uninitialized, store
from specrun.devices.cpu.runtime.state import MAX_COPIES, SIZE, Thread


@native
def start_copy(thread: Thread, target: int, access: int, low: int, high: int) -> None:
    if thread.copy_count == MAX_COPIES:
        _complete_copies(thread, 1)
    # On a GPU it may also complete at once, so it is checked against earlier accesses now.
    store(thread, target, access, low, high)
    mark_uninitialized(thread, target, access & SIZE)
    copy = thread.copies.after(thread.copy_count)
    thread.copy_count += 1
    copy.target, copy.access, copy.group, copy.low, copy.high = target, access, thread.copy_group, low, high


@native
def commit_copies(thread: Thread) -> None:
    thread.copy_group += 1


@native
def wait_for_copies(thread: Thread, groups_left: int) -> None:
    """Complete all but the newest `groups_left` groups. With -1, also complete the uncommitted copies."""
    count = 0
    while count < thread.copy_count and thread.copies.after(count).group < thread.copy_group - groups_left:
        count += 1
    _complete_copies(thread, count)


@native
def _complete_copies(thread: Thread, count: int) -> None:
    for index in range(thread.copy_count):
        copy = thread.copies.after(index)
        if index < count:
            store(thread, copy.target, copy.access, copy.low, copy.high)
        else:
            kept = copy.after(-count)
            kept.target, kept.access, kept.group = copy.target, copy.access, copy.group
            kept.low, kept.high = copy.low, copy.high
    thread.copy_count -= count
