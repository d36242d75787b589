"""The jobs that are sent to workers, and the interface of a backend that runs them."""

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
    """A plan and what to do with it.

    It is pickled, and a worker calls `task`, which is usually `run_case`.
    """

    plan: Plan
    task: Callable[[Device, Plan, Any, Callable[[Launch | None], None]], CaseOutcome]
    options: Any


class Backend(Protocol):
    """Runs jobs on this machine or on a Dask cluster. It may start in the background once it is created."""

    @property
    def target(self) -> Target:
        """The device that plans are made for. Waits until it is known, or raises `DeviceMissing`."""

    def prepare_for(self, cases: int) -> None:
        """Start workers early, given how many cases are about to be planned."""

    def submit(self, job: Job) -> Future[CaseOutcome]:
        """Queue a job. A timeout or a crash is an outcome too: the future raises only `DeviceMissing`."""

    def close(self) -> None:
        """Stop any jobs that are still running."""
