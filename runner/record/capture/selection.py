"""Decide which launches to keep, and remember for each kernel what was left out."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from specrun.kernels.names import demangle, split_name

# A kernel's further shapes are given up on after this many times as many failures as may be kept.
_ATTEMPTS = 4
# The most launches that are copied only in case they fault, and the most time that this may take.
_SPARE_COPIES, _SPARE_SECONDS = 1000, 5.0


@dataclass(frozen=True)
class CaptureSettings:
    """What to capture. A kernel is chosen by `patterns` or, if there are none, by having one of `names`.

    With neither, every kernel is. Other launches of the chosen kernels are copied too, in case they fault,
    up to a stated number and time unless `until_fault` is set. With `limit` 0, launches are only counted.
    """

    patterns: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    shapes: int = 4
    limit: int = 32
    max_size: int = 256 << 20
    until_fault: bool = False

    def chooses(self, symbol: str) -> bool:
        base, arguments, _ = split_name(demangle(symbol))
        if not self.patterns:
            return not self.names or base in self.names
        expressions = (".*".join(map(re.escape, pattern.split("*"))) for pattern in self.patterns)
        return symbol in self.patterns or any(re.search(each, base + arguments) for each in expressions)


@dataclass
class SeenKernel:
    """A kernel over all processes. `left_out` has the reasons why launches of it were not captured."""

    symbol: str
    is_chosen: bool
    launches: int = 0
    kept: int = 0
    is_in_graph: bool = False
    is_full: bool = False
    shapes: set[Hashable] = field(default_factory=set)
    left_out: dict[str, None] = field(default_factory=dict)


class LaunchSelector:
    """Applies the limits to the launches of all processes. The caller must hold a lock."""

    def __init__(self, settings: CaptureSettings) -> None:
        self._settings = settings
        self.kernels: dict[str, SeenKernel] = {}
        self._spare_copies, self._spare_seconds = 0, 0.0

    @property
    def wants_spare_copies(self) -> bool:
        """Whether a launch that is not kept should have its inputs copied all the same, in case it faults."""
        has_room = self._spare_copies < _SPARE_COPIES and self._spare_seconds < _SPARE_SECONDS
        return has_room or self._settings.until_fault

    def count_spare_copy(self, seconds: float) -> None:
        self._spare_copies += 1
        self._spare_seconds += seconds

    def kernel(self, symbol: str) -> SeenKernel:
        if symbol not in self.kernels:
            self.kernels[symbol] = SeenKernel(symbol, self._settings.chooses(symbol))
        return self.kernels[symbol]

    def take(self, kernel: SeenKernel, shape: Hashable) -> bool:
        """Whether to keep this launch. It then counts as kept, until `give_up` is called."""
        settings = self._settings
        if shape in kernel.shapes or kernel.is_full:
            return False
        kernel.shapes.add(shape)
        if sum(each.kept for each in self.kernels.values()) >= settings.limit:
            reason = f"`--limit` is {settings.limit}, and that many launches came before"
        elif kernel.kept >= settings.shapes or len(kernel.shapes) > _ATTEMPTS * settings.shapes:
            reason = f"it has further shapes, and `--shapes` is {settings.shapes}"
        else:
            kernel.kept += 1
            return True
        kernel.left_out[reason], kernel.is_full = None, True
        return False

    def give_up(self, kernel: SeenKernel, reason: str) -> None:
        kernel.kept -= 1
        kernel.left_out[reason] = None
