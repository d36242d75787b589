"""The interface through which a run reports its progress."""

from __future__ import annotations

from typing import Protocol

from specrun.results import CaseResult
from specrun.target import Target


class Observer(Protocol):
    """Receives a run's progress, to show it."""

    def run_began(self, target: Target, cases: int) -> None:
        """Called once the device and the number of selected cases are known."""

    def case_ended(self, result: CaseResult) -> None:
        """Called with each result, in the order of the cases."""


class SilentObserver(Observer):
    """An observer that shows nothing."""

    def run_began(self, target: Target, cases: int) -> None:
        pass

    def case_ended(self, result: CaseResult) -> None:
        pass
