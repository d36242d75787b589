"""One run of a plan on the cpu device. It chooses the engine for each launch, and undoes a failed attempt.

The one-thread engine is the reference, and the source of every finding. The wide engine is faster, but takes
longer to compile for, and gives up on anything that might be a finding. Which one runs a launch depends on
how long it takes, and changes no result.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from specrun.devices.cpu.diagnostics.conflicts import Access
from specrun.devices.cpu.host.programs import LoadedKernel, WideKernel
from specrun.devices.cpu.loaded_plan import LoadedPlan, Watchpoint
from specrun.devices.cpu.runtime.state import ExitReason
from specrun.devices.protocol import Fault, ModuleCoverage, SessionSettings
from specrun.plan.model import Launch
from specrun.results import Finding

# Tests and benchmarks name an engine. With "wide", every launch that can tries that engine first.
Engine = Literal["auto", "thread", "wide"]
# Takes the longest that some work may last, in seconds.
Untimed = Callable[[float], AbstractContextManager[object]]
# Until a session's launches have taken this long, an attempt is undone by starting again from the first.
_SECONDS_TO_REPEAT = 1.0
_MAX_COMPILE_SECONDS = 600
_MIN_WIDE_BLOCK = 8


class CpuSession:
    """A plan on the cpu device, ready for its launches. `load` puts the plan in memory, with fresh data.

    Shadow memory does not store source lines. After a race, the launches are therefore repeated with a
    watchpoint, to find the line of the earlier access.
    """

    def __init__(
        self, load: Callable[[], LoadedPlan], settings: SessionSettings, engine: Engine, untimed: Untimed
    ) -> None:
        self._load, self._engine = load, "thread" if settings.coverage else engine
        self._order, self._untimed = settings.order, untimed
        self._loaded = load()
        # Each launch that has ended, with its code if the wide engine ran it.
        self._history: list[tuple[Launch, WideKernel | None]] = []
        self._seconds = 0.0
        self._given_up: set[LoadedKernel] = set()

    def read(self, name: str) -> NDArray[np.uint8]:
        return self._loaded.memory.read(name)

    @property
    def depends_on_order(self) -> bool:
        return self._loaded.depends_on_order

    @property
    def printed(self) -> str:
        return "".join(self._loaded.services.printed)

    @property
    def warnings(self) -> list[Finding]:
        return self._loaded.warnings

    @property
    def uninitialized_loads(self) -> dict[int, Finding]:
        return self._loaded.uninitialized_loads

    @property
    def coverage(self) -> dict[str, ModuleCoverage]:
        return self._loaded.coverage

    @property
    def wide_launches(self) -> int:
        """How many launches the wide engine has run to their end."""
        return sum(wide is not None for _, wide in self._history)

    def finish(self) -> None:
        self._loaded.finish()

    def launch(self, launch: Launch) -> None:
        kernel, threads = self._loaded.kernel_of(launch), prod(launch.grid) * prod(launch.block)
        can_repeat, started = self._seconds < _SECONDS_TO_REPEAT, time.monotonic() - kernel.compile_seconds
        # A launch that proves long can move to the wide engine only while the earlier ones can be repeated.
        wide = self._wide_kernel(launch, kernel.estimate(threads, 0 if can_repeat else self._seconds))

        def is_too_slow(estimate: float) -> bool:
            nonlocal wide
            wide = self._wide_kernel(launch, estimate) if can_repeat and estimate > self._seconds else None
            return wide is not None

        if not wide:
            reason = self._loaded.run(launch, launch.timeout, is_too_slow)
            if wide:
                self._start_again()
            else:
                self._conclude(launch, reason)
        if wide and not self._run_wide(launch, wide, can_repeat):
            self._given_up.add(kernel)
            wide = None
        self._history.append((launch, wide))
        self._seconds += time.monotonic() - kernel.compile_seconds - started

    def _wide_kernel(self, launch: Launch, estimate: float) -> WideKernel | None:
        """Return the code to run a launch with, if the one-thread engine would take `estimate` seconds."""
        kernel = self._loaded.kernel_of(launch)
        is_plain = not (launch.cooperative or launch.cluster or launch.kernel.required_cluster)
        if self._engine == "thread" or not is_plain or kernel in self._given_up:
            return None
        if self._engine == "auto" and (
            prod(launch.block) < _MIN_WIDE_BLOCK or not kernel.is_worth_widening(estimate)
        ):
            return None
        with self._untimed(_MAX_COMPILE_SECONDS):
            wide = kernel.widen()
        # Any other launch that the wide engine finishes has the same results in every order of threads.
        return None if wide and self._order and wide.wide.has_ordered_updates else wide

    def _run_wide(self, launch: Launch, wide: WideKernel, can_repeat: bool) -> bool:
        """Try the wide engine, and return whether it has finished. If not, run the launch in the other."""
        with self._untimed(launch.timeout):
            outcome = self._loaded.run_wide(launch, wide, launch.timeout, undoes=not can_repeat)
        if outcome.has_finished:
            return True
        with self._untimed(launch.timeout):
            if can_repeat:
                self._start_again()
            # Even if the wide engine has run out of time, this one may not: some kernels are faster in it.
            reason = self._loaded.run(launch, launch.timeout)
        if reason == ExitReason.TIME_SLICE and outcome.stuck:
            self._loaded.blame_loop(launch, *outcome.stuck)
        self._conclude(launch, reason)
        return False

    def _conclude(self, launch: Launch, reason: int) -> None:
        if reason != ExitReason.DONE:
            raise Fault(self._loaded.fault(launch, lambda watch: self._find_earlier_access(launch, watch)))

    def _start_again(self) -> None:
        self._loaded.close()
        self._loaded = self._load()
        self._repeat_in(self._loaded)

    def _repeat_in(self, loaded: LoadedPlan) -> None:
        """Repeat the launches that have ended, each in the same engine, so that stamps repeat too."""
        for launch, wide in self._history:
            if not (wide and loaded.run_wide(launch, wide, None, undoes=True).has_finished):
                loaded.run(launch, math.inf)

    def _find_earlier_access(self, launch: Launch, watch: Watchpoint) -> Access | None:
        again = self._load()
        try:
            self._repeat_in(again)
            return again.find_access(launch, watch)
        finally:
            again.close()
