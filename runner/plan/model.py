"""The plan: everything needed to run one case, with no YAML left in it and no device addresses yet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING

from specrun.data.buffers import Relocation
from specrun.kernels.module import Kernel, Module, ModuleVariable
from specrun.results import Finding, Position
from specrun.target import DEFAULT_STACK

if TYPE_CHECKING:
    from specrun.data.dataset import Dataset
    from specrun.plan.expected import Check, FinalChecks

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Launch:
    """One kernel launch. `parameters` is its parameter block, in which the device fills in `relocations`."""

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
    stack: int = DEFAULT_STACK


@dataclass(frozen=True)
class Checkpoint:
    """Checks that run between two launches. `label` names the launch before them, and is unique in a plan."""

    label: str
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Binding:
    """The module variable that a `symbol` buffer is stored in."""

    module: Module
    variable: ModuleVariable


@dataclass(frozen=True)
class AllowedLine:
    """A source line at which a kind of finding is tolerated. With no `file`, it is that line of any file."""

    kind: str
    line: int
    file: str | None = None


@dataclass(frozen=True)
class Plan:
    """A case that is ready to run.

    `allow` has the kinds of fault to tolerate, and `notes` and `warnings` go into its result. If a Triton
    kernel is autotuned, `config` says which config this plan uses, and `other_configs` are the other plans.
    """

    id: str
    spec: str
    position: Position
    dataset: Dataset
    steps: tuple[Launch | Checkpoint, ...]
    verdict: FinalChecks
    bindings: Mapping[str, Binding] = field(default_factory=dict)
    allow: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    # The ids of former cases whose goldens fit this one equally well, but differ from each other.
    former_ids: tuple[str, ...] = ()
    warnings: tuple[Finding, ...] = ()
    allowed_lines: tuple[AllowedLine, ...] = ()
    config: str = ""
    other_configs: tuple[Plan, ...] = ()

    def allows_at(self, kind: str, position: Position) -> bool:
        return any(
            (each.kind, each.line) == (kind, position.line)
            and (not each.file or PurePath(position.file).name == PurePath(each.file).name)
            for each in self.allowed_lines
        )

    def allows_finding(self, finding: Finding) -> bool:
        """Whether an entry of `allow` names the line of a finding, or of one of its notes."""
        positions = (finding.position, *(note.position for note in finding.notes))
        return any(position and self.allows_at(finding.kind, position) for position in positions)

    @property
    def launches(self) -> tuple[Launch, ...]:
        return tuple(step for step in self.steps if isinstance(step, Launch))
