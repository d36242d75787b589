"""All that the rest of specrun knows of a device."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from specrun.results import Finding, Problem
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.data.contents import Contents
    from specrun.plan.model import Launch, Plan


@dataclass(frozen=True)
class Poison:
    """What memory holds before anything writes it.

    Outputs start with their type's first poison, or with its `second`. Apart from that, a device that sees
    `uninitialized` gives the loads named in `swapped` another value for bytes that were never written.
    """

    second: bool = False
    swapped: frozenset[int] = frozenset()
    swap: Literal["large", "zero"] = "large"


class Fault(Problem):
    """A launch went wrong, and the session is over. A `fatal` one ends the process's use of the GPU."""

    def __init__(self, *findings: Finding, fatal: bool = False) -> None:
        super().__init__(*findings)
        self.fatal = fatal


class DeviceMissing(Exception):
    """The device asked for is not there or not usable. The text says why, and what to do."""


class Session(Protocol):
    """One run of a plan, from fresh data."""

    def launch(self, launch: Launch) -> None:
        """Run a launch to its end, or raise `Fault`."""

    def show(self, name: str) -> Any:
        """The bytes that a buffer or array has now: a flat uint8 NumPy or CuPy array, not to be changed.

        It holds until the next launch. Bytes under a relocation show as in the initial contents if they still
        hold what the device put there, so that addresses never reach a check.
        """

    def finish(self) -> None:
        """Raise `Fault` for harm that shows only after the launches, such as a damaged guard zone."""

    @property
    def printed(self) -> str:
        """What the kernels have printed so far."""

    @property
    def unset_loads(self) -> Mapping[int, Finding]:
        """The loads that met bytes never written, each with the finding to report if it proves to matter."""


class Device(Protocol):
    target: Target

    def open(self, plan: Plan, contents: Contents, poison: Poison) -> AbstractContextManager[Session]:
        """Load a plan's modules and data. Raises `Problem` if this device cannot run it."""

    def close(self) -> None:
        """Unload every module."""
