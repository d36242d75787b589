"""What a run tells whoever shows it as it goes."""

from __future__ import annotations

from typing import Protocol

from specrun.results import CaseResult
from specrun.target import Target


class Observer(Protocol):
    def run_began(self, target: Target, cases: int) -> None:
        """The device is known, and so many cases are chosen."""

    def case_ended(self, result: CaseResult) -> None:
        """Called in the order of the cases."""


class SilentObserver(Observer):
    """For a caller that wants only the finished result."""

    def run_began(self, target: Target, cases: int) -> None:
        pass

    def case_ended(self, result: CaseResult) -> None:
        pass
