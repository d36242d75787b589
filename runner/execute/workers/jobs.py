"""The work that is handed to workers, and what a run needs of whoever takes it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from concurrent.futures import Future

    from specrun.devices.protocol import Device
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.plan.model import Launch, Plan
    from specrun.target import Target


@dataclass(frozen=True)
class Job:
    """A worker calls `task(device, plan, options, on_launch)`, as for `run_case`. Both travel pickled."""

    plan: Plan
    task: Callable[[Device, Plan, Any, Callable[[Launch | None], None]], CaseOutcome]
    options: Any


class Backend(Protocol):
    """This machine's workers, or a cluster's. It starts up in the background as soon as it is made."""

    @property
    def target(self) -> Target:
        """Waits until the device is known, or raises `DeviceMissing`."""

    def expect(self, cases: int) -> None:
        """Hear how many cases are about to be planned, in time to start workers for them."""

    def submit(self, job: Job) -> Future[CaseOutcome]:
        """A timeout or a crash is an outcome too. The future's only exception is `DeviceMissing`."""

    def close(self) -> None:
        """Stop whatever still runs."""
