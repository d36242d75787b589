"""The interface between a device (a GPU, or the cpu device) and the rest of specrun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from specrun.results import Finding, Position, Problem
from specrun.target import Target

if TYPE_CHECKING:
    from specrun.checks.outputs.snapshot import BufferBytes
    from specrun.data.contents import Contents
    from specrun.plan.model import Launch, Plan

Substitute = Literal["large", "zero"]


@dataclass(frozen=True)
class SessionSettings:
    """Everything that can differ between two runs of one plan. A device ignores what it cannot do."""

    # Fill outputs with their type's second poison value instead of the first.
    second_poison: bool = False
    # These loads (keys of `Session.uninitialized_loads`) read `substitute` in place of uninitialized bytes.
    substituted_loads: frozenset[int] = frozenset()
    substitute: Substitute = "large"
    # Report in `Session.coverage` which code was executed.
    coverage: bool = False
    # The order of threads: 0 is upward, 1 is reversed, and each higher number seeds another. Each repeats.
    order: int = 0


@dataclass(frozen=True)
class ModuleCoverage:
    """The code of one module that at least one thread has executed."""

    # The start and end of each basic block, as offsets in the module's PTX text.
    blocks: frozenset[tuple[int, int]] = frozenset()
    lines: frozenset[Position] = frozenset()


class Fault(Problem):
    """A kernel failed while it ran, which ends the session.

    After a `fatal` fault, CUDA does not let the process use the GPU again.
    """

    def __init__(self, *findings: Finding, fatal: bool = False) -> None:
        super().__init__(*findings)
        self.fatal = fatal


class DeviceMissing(Exception):
    """The requested device is absent or unusable.

    `cause` says why, and how to repair it. `advice` says how to run without it, which not every command can.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.cause, self.advice = cause, advice

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}" if self.advice else self.cause


class Session(Protocol):
    """A plan loaded on a device with fresh data, for one run."""

    def launch(self, launch: Launch) -> None:
        """Run a launch to its end, or raise `Fault`."""

    def read(self, name: str) -> BufferBytes:
        """The current bytes of a buffer or array, as a flat NumPy array unless they stay on the device.

        They are read-only, and valid until the next launch. Where the device stored an address that is still
        unchanged, the initial bytes are returned instead, so that no check depends on an address.
        """

    def finish(self) -> None:
        """Raise `Fault` for damage that is detected only after the launches, such as in a guard zone."""

    @property
    def depends_on_order(self) -> bool:
        """Whether another `SessionSettings.order` could change what the launches so far have computed."""

    @property
    def printed(self) -> str:
        """What the kernels have printed so far."""

    @property
    def warnings(self) -> Sequence[Finding]:
        """What the kernels have done so far that is unsafe, but usually works."""

    @property
    def uninitialized_loads(self) -> Mapping[int, Finding]:
        """The loads that read uninitialized bytes, each with the finding to report if that matters."""

    @property
    def coverage(self) -> Mapping[str, ModuleCoverage]:
        """The code executed so far, by module key. Empty unless requested, and always empty on a GPU."""


class Device(Protocol):
    """Something that runs plans. It belongs to one worker process, and is released when that ends."""

    target: Target

    def open(
        self, plan: Plan, contents: Contents, settings: SessionSettings
    ) -> AbstractContextManager[Session]:
        """Load a plan's modules and data. Raises `Problem` if this device cannot run the plan."""
