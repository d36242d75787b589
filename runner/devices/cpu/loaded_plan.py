"""A plan in the cpu device's memory: it starts each launch and handles the runtime's exits to Python."""

from __future__ import annotations

import ctypes
import re
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from specrun.data.contents import Contents
from specrun.devices.assertions import message_in
from specrun.devices.cpu.codegen.native import HostPages, U8Array
from specrun.devices.cpu.diagnostics import conflicts, findings, hazards, misuses, stuck_barriers
from specrun.devices.cpu.diagnostics.conflicts import Access
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.host.loading import PlanMemory
from specrun.devices.cpu.host.programs import LoadedKernel, LoadedModule, WideKernel
from specrun.devices.cpu.host.runtime_host import RuntimeHost
from specrun.devices.cpu.host.services import BadPointer, DriverServices
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.addresses import GRID_WORKSPACE, PARAMETERS
from specrun.devices.cpu.runtime.sched import scheduler
from specrun.devices.cpu.runtime.state import HAZARDS, SITE_SHIFT, WRITES, AccessEvent, ExitReason, Thread
from specrun.devices.protocol import Fault, ModuleCoverage, SessionSettings
from specrun.plan.model import Launch, Plan
from specrun.results import Finding
from specrun.values import bytes_of

if TYPE_CHECKING:
    from specrun.devices.cpu.host.wide.engine import WideOutcome
    from specrun.devices.cpu.host.wide.regions import RegionTable

_SLICE_NANOSECONDS = 20_000_000
_SUBSTITUTE_BYTES = {"large": 0x7B, "zero": 0}
# A load's number has the kernel's index in the plan in its high bits, and the load's site in these low bits.
_SITE_BITS = 32
_WORKSPACE_SIZE = 64
_FAULTS = {
    **findings.FAULTS,
    ExitReason.MISUSE: misuses.misuse,
    ExitReason.ENDS_BEFORE_ACCESS: misuses.ends_before_access,
    ExitReason.STUCK: stuck_barriers.stuck,
}


@dataclass(frozen=True)
class Watchpoint:
    """Identifies the earlier access of a race, so that a rerun can find its source line.

    It has `stamp`, touches `address`, and is a write if `kind` is `WRITES`.
    """

    address: int
    stamp: int
    kind: int


class _KernelSessionState:
    """A session's tables for one kernel: uninitialized loads by site, and coverage by basic block."""

    def __init__(self, kernel: LoadedKernel, number: int, settings: SessionSettings) -> None:
        self.kernel, self.number = kernel, number
        sites, blocks = len(kernel.metadata.sites), len(kernel.metadata.blocks)
        self._pages = HostPages(sites * (AccessEvent.SIZE * (1 + HAZARDS) + 3) + blocks)
        self.uninitialized_loads = AccessEvent(self._pages.address)
        self.hazards = self.uninitialized_loads.after(sites)
        self.logged_hazards = U8Array(self.hazards.after(sites * HAZARDS).address)
        self.is_logged = U8Array(self.logged_hazards.address + sites)
        self.is_substituted = U8Array(self.is_logged.address + sites)
        self.covered = U8Array(self.is_substituted.address + sites)
        for load in settings.substituted_loads:
            if load >> _SITE_BITS == number and load % (1 << _SITE_BITS) < sites:
                self.is_substituted[load % (1 << _SITE_BITS)] = True

    def coverage(self) -> ModuleCoverage:
        metadata, module = self.kernel.metadata, self.kernel.module
        blocks = [(start, end) for index, (start, end) in enumerate(metadata.blocks) if self.covered[index]]
        newlines = [match.start() for match in re.finditer("\n", module.module.ptx or "")]
        ptx_lines = {
            index + 1
            for start, end in blocks
            for index in range(bisect_left(newlines, start), bisect_left(newlines, end) + 1)
        }
        lines = (module.position_of(site) for site in metadata.sites[1:] if site.ptx_line in ptx_lines)
        return ModuleCoverage(frozenset(blocks), frozenset(filter(None, lines)))


class LoadedPlan:
    """A plan in the cpu device's memory, with what its launches have printed, warned of and covered.

    `close` hands the host back for another plan.
    """

    def __init__(
        self,
        host: RuntimeHost,
        modules: Mapping[str, LoadedModule],
        plan: Plan,
        contents: Contents,
        settings: SessionSettings,
        close: Callable[[], None],
    ) -> None:
        self._host, self._worker, self._contents, self.close = host, host.worker, contents, close
        self._kernels: dict[tuple[str, str], _KernelSessionState] = {}
        self._plan = plan
        allows_race = partial(plan.allows_at, "race") if plan.allowed_lines else None
        for launch in plan.launches:
            if (key := (launch.module.key, launch.kernel.symbol)) not in self._kernels:
                self._kernels[key] = _KernelSessionState(
                    modules[key[0]].kernel(key[1], allows_race), len(self._kernels), settings
                )
        self.memory = PlanMemory(host.allocations, plan, contents)
        self.memory.load(modules, settings.second_poison)
        self.services = DriverServices(host.allocations, "race" in plan.allow)
        host.launch.allows_races = "race" in plan.allow
        host.launch.substitute_byte = _SUBSTITUTE_BYTES[settings.substitute]
        self._reports_coverage = settings.coverage
        self._last_wide: RegionTable | None = None
        self._changes: list[Finding] = []
        self.warnings: list[Finding] = []
        self.uninitialized_loads: dict[int, Finding] = {}

    def kernel_of(self, launch: Launch) -> LoadedKernel:
        return self._kernels[launch.module.key, launch.kernel.symbol].kernel

    @property
    def depends_on_order(self) -> bool:
        return bool(self._host.launch.depends_on_order)

    @property
    def coverage(self) -> dict[str, ModuleCoverage]:
        modules: dict[str, ModuleCoverage] = {}
        for (key, _), state in self._kernels.items() if self._reports_coverage else ():
            earlier, kernel = modules.get(key, ModuleCoverage()), state.coverage()
            modules[key] = ModuleCoverage(earlier.blocks | kernel.blocks, earlier.lines | kernel.lines)
        return modules

    def finish(self) -> None:
        if changes := [finding for finding in self._changes if self._has_changed(finding.buffer or "")]:
            raise Fault(*changes)

    def _has_changed(self, name: str) -> bool:
        is_output = name not in self.memory.items or not self._contents.dataset.items[name].initial
        return is_output or not np.array_equal(
            self.memory.read(name), bytes_of(self._contents.initial(name).array)
        )

    def find_access(self, launch: Launch, watch: Watchpoint) -> Access | None:
        """Run a launch, and return the watched access."""
        detector = self._host.detector
        detector.watched_start = watch.address
        detector.watched_stamp = watch.stamp
        detector.watched_kind = watch.kind
        detector.watched_end = watch.address + 1
        if allocated := self._host.allocations.at(watch.address):
            allocated.record.allows_fast_path = allocated.record.fast_size = 0
            detector.watched_end = watch.address + max(allocated.record.element_size, 1)
        self.run(launch, launch.timeout)
        if not detector.watch_hit.access:
            return None
        return conflicts.access_of(self._context(launch), detector.watch_hit)

    def _context(self, launch: Launch) -> LaunchContext:
        return LaunchContext(launch, self.kernel_of(launch), self._host.allocations)

    def _describe(self, launch: Launch) -> None:
        if self._last_wide:
            self._last_wide.note_written()
            self._last_wide = None
        kernel = self.kernel_of(launch)
        self._pass_parameters(launch, kernel.metadata.parameter_offsets)
        self._host.launch.variables = self.memory.first_variables[launch.module.key]
        self._host.describe_launch(launch, kernel)

    def run_wide(
        self, launch: Launch, kernel: WideKernel, timeout: float | None, undoes: bool
    ) -> WideOutcome:
        """Try a launch in the wide engine. If it does not finish and `undoes` is set, restore the memory."""
        from specrun.devices.cpu.host.wide.engine import WideRun

        self._describe(launch)
        run = WideRun(self._host.wide_engine, launch, kernel, self._host.launch, self._host.allocations)
        saved = [(each.content, each.content.copy()) for each in run.regions.writable.values() if undoes]
        outcome = run.run(timeout)
        if outcome.has_finished:
            self._last_wide = run.regions
            return outcome
        for content, before in saved:
            content[:] = before
        self._host.launch.launch_number -= 1
        return outcome

    def run(self, launch: Launch, timeout: float, is_too_slow: Callable[[float], bool] | None = None) -> int:
        """Run a launch in the one-thread engine, and return its exit reason.

        From time to time, `is_too_slow` gets an estimate of the whole launch's seconds, and may end it.
        """
        state, native = self._kernels[launch.module.key, launch.kernel.symbol], self._host.launch
        state.kernel.prepare(prod(launch.grid) * prod(launch.block))
        self._describe(launch)
        native.uninitialized_loads = state.uninitialized_loads
        native.is_logged = state.is_logged
        native.is_substituted = state.is_substituted
        native.hazards, native.logged_hazards = state.hazards, state.logged_hazards
        native.covered = state.covered
        self._host.begin_launch(launch, state.kernel)
        try:
            return self._run_slices(launch, state.kernel, timeout, is_too_slow)
        finally:
            self._collect_findings(launch, state)

    def _pass_parameters(self, launch: Launch, offsets: list[int]) -> None:
        allocations = self._host.allocations
        packed = np.frombuffer(launch.parameters, np.uint8).copy()
        placed = list(zip(launch.kernel.parameters, offsets, strict=True))
        self.memory.relocate(packed, launch.relocations)
        size = max((offset + parameter.size for parameter, offset in placed), default=0)
        allocated = allocations.add("parameters", "", size, PARAMETERS)
        for parameter, offset in placed:
            allocated.content[offset:][: parameter.size] = packed[parameter.offset :][: parameter.size]
        allocated.make_constant()
        self._host.launch.parameters = allocated.record.data
        if launch.cooperative:
            workspace = allocations.add("internal", "the grid's barrier", _WORKSPACE_SIZE, GRID_WORKSPACE)
            workspace.record.is_reserved = True

    def _run_slices(
        self,
        launch: Launch,
        kernel: LoadedKernel,
        timeout: float,
        is_too_slow: Callable[[float], bool] | None,
    ) -> int:
        """Run a launch in time slices. Time spent compiling does not count towards the timeout."""
        worker, run, seconds = self._worker, library.compiled(scheduler.run), 0.0
        while True:
            started = time.monotonic_ns()
            worker.launch.code, worker.launch.deadline = kernel.entry, started + _SLICE_NANOSECONDS
            reason = run(worker.address)
            can_resume = self._handle_exit(reason, launch, kernel)
            taken = (time.monotonic_ns() - started) / 1e9
            seconds += taken
            if can_resume and seconds > timeout:
                reason = worker.exit_reason = ExitReason.TIME_SLICE
                return reason
            if reason in (ExitReason.TIME_SLICE, ExitReason.DONE):
                kernel.seconds_per_thread = seconds / (max(worker.launch.next_block, 1) * prod(launch.block))
                threads = prod(launch.grid) * prod(launch.block)
                if can_resume and is_too_slow and is_too_slow(kernel.estimate(threads, 0)):
                    return reason
                kernel.add_run_time(taken)
            if not can_resume:
                return reason

    def _handle_exit(self, reason: int, launch: Launch, kernel: LoadedKernel) -> bool:
        """Do what the runtime returned to Python for. Return whether the launch can resume."""
        worker, event = self._worker, self._worker.event
        try:
            match reason:
                case ExitReason.NEEDS_BLOCK:
                    self._host.add_block_storage(launch, kernel)
                case ExitReason.OUT_OF_STAMPS:
                    self._host.restart_stamps()
                case ExitReason.PRINTF:
                    worker.service_result = self.services.printf(
                        worker.paused, event.device_address, worker.detail
                    )
                case ExitReason.MALLOC:
                    worker.service_result = self.services.malloc(event.device_address)
                case ExitReason.FREE:
                    self.services.free(event.device_address)
                case ExitReason.ASSERT:
                    text = self.services.read_text(worker.paused, event.device_address).encode("latin-1")
                    title = _failed_assertion(text.decode("utf-8", "replace"))
                    raise Fault(findings.at_event(self._context(launch), event, "trap", title))
                case _:
                    return reason == ExitReason.TIME_SLICE
        except BadPointer as error:
            raise Fault(
                findings.at_event(self._context(launch), event, "out_of_bounds", str(error))
            ) from None
        return True

    def _collect_findings(self, launch: Launch, state: _KernelSessionState) -> None:
        native = self._host.launch
        for event in map(state.uninitialized_loads.after, range(native.uninitialized_count)):
            load = state.number << _SITE_BITS | event.access >> SITE_SHIFT
            if not self._plan.allows_finding(
                found := findings.uninitialized_load(self._context(launch), event)
            ):
                self.uninitialized_loads[load] = found
        for event in map(state.hazards.after, range(native.hazard_count)):
            warning = hazards.warning(self._context(launch), event)
            if hazards.is_real(self._context(launch), event) and not self._plan.allows_finding(warning):
                self.warnings.append(warning)
        for event in map(native.changes.after, range(native.change_count)):
            self._changes.append(findings.modified(self._context(launch), event))

    def blame_loop(self, launch: Launch, block: int, thread: int, ptx_line: int) -> None:
        """Make the finding of a timeout name a loop that another engine was in."""
        sites, event = self.kernel_of(launch).metadata.sites, self._worker.last_yield
        ctypes.memset(event.address, 0, AccessEvent.SIZE)
        site = next(number for number, site in enumerate(sites) if number and site.ptx_line == ptx_line)
        event.access, event.block, event.thread, event.local = site << SITE_SHIFT, block, thread, -1
        self._worker.paused = Thread(0)

    def fault(self, launch: Launch, find_access: Callable[[Watchpoint], Access | None]) -> Finding:
        """Return the finding for a launch that has not ended. `find_access` reruns it with a watchpoint."""
        worker, context = self._worker, self._context(launch)
        if worker.exit_reason == ExitReason.TIME_SLICE:
            return findings.timeout(context, worker)
        if worker.exit_reason not in conflicts.CONFLICTS:
            return _FAULTS[worker.exit_reason](context, worker)
        address, stamp = worker.event.device_address, conflicts.earlier_stamp(worker)
        earlier = find_access(Watchpoint(address, stamp, worker.detail & WRITES))
        finding = conflicts.conflict_finding(context, worker, earlier)
        for warning in self.warnings:
            if warning.kind == "barrier" and (warning.launch, warning.block) == (
                finding.launch,
                finding.block,
            ):
                return hazards.after_different_barriers(finding, warning)
        return finding


def _failed_assertion(condition: str) -> str:
    message = message_in(condition)
    return f"an assertion failed: {message}" if message else f"the assertion `{condition}` failed"
