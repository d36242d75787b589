"""Busy workers share a run's cores, and a worker can keep its compiling from counting against a timeout."""

import os
import time

import pytest

from specrun.execute.workers.core_budget import CoreBudget
from specrun.execute.workers.ipc import CoreShare, LaunchDeadline, share_memory


def new_memory():
    descriptor = os.memfd_create("test")
    memory = share_memory(descriptor)
    os.close(descriptor)
    return memory


@pytest.mark.parametrize(("cores", "shares"), [(8, [3, 3, 2]), (3, [1, 1, 1]), (2, [1, 1, 1])])
def test_a_share_shrinks_and_grows_as_other_workers_start_and_end(cores, shares):
    budget, (first, second, third) = CoreBudget(cores), (CoreShare(new_memory()) for _ in range(3))
    with budget.shared_with(first):
        assert first.get() == cores
        with budget.shared_with(second), budget.shared_with(third):
            assert [first.get(), second.get(), third.get()] == shares
        assert first.get() == cores


def test_a_pause_moves_the_deadline_by_its_length(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    deadline = LaunchDeadline(new_memory())
    deadline.start(0, 0, timeout=10)
    with deadline.paused(at_most=60):
        now[0] = 171
        assert deadline.is_overdue(0)
        now[0] = 150
        assert not deadline.is_overdue(0)
    now[0] = 159
    assert not deadline.is_overdue(0)
    now[0] = 161
    assert deadline.is_overdue(0)
