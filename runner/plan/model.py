"""A plan: everything that running one case takes, with no YAML left in it and no addresses yet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from specrun.data.buffers import Relocation
from specrun.kernels.module import Kernel, Module, ModuleVariable
from specrun.results import Position

if TYPE_CHECKING:
    from specrun.data.dataset import Dataset
    from specrun.plan.expected import Check, FinalChecks

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Launch:
    """One kernel launch. `parameters` is the kernel's whole parameter block, before `relocations`."""

    label: str
    position: Position
    module: Module
    kernel: Kernel
    grid: Dim3
    block: Dim3
    parameters: bytes
    relocations: tuple[Relocation, ...]
    timeout: float
    shared: int = 0
    cluster: Dim3 | None = None
    cooperative: bool = False


@dataclass(frozen=True)
class Checkpoint:
    """Checks to make between two launches. `label`, unique in a plan, names the pass before them."""

    label: str
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Binding:
    """The module variable that a `symbol` buffer lives in."""

    module: Module
    variable: ModuleVariable


@dataclass(frozen=True)
class Plan:
    """`allow` holds the kinds tolerated in the whole case, and `notes` remarks for its result."""

    id: str
    spec: str
    position: Position
    dataset: Dataset
    steps: tuple[Launch | Checkpoint, ...]
    verdict: FinalChecks
    bindings: Mapping[str, Binding] = field(default_factory=dict)
    allow: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    @property
    def launches(self) -> tuple[Launch, ...]:
        return tuple(step for step in self.steps if isinstance(step, Launch))
