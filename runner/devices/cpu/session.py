"""One run of a plan on the cpu device: it starts each launch and handles the runtime's exits to Python."""

from __future__ import annotations

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
from numpy.typing import NDArray

from specrun.data.contents import Contents
from specrun.devices.assertions import message_in
from specrun.devices.cpu.codegen.native import HostPages, U8Array
from specrun.devices.cpu.diagnostics import conflicts, findings, hazards, misuses, stuck_barriers
from specrun.devices.cpu.diagnostics.conflicts import Access
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.host.loading import PlanMemory
from specrun.devices.cpu.host.programs import LoadedKernel, LoadedModule
from specrun.devices.cpu.host.runtime_host import RuntimeHost
from specrun.devices.cpu.host.services import BadPointer, DriverServices
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.addresses import GRID_WORKSPACE, PARAMETERS
from specrun.devices.cpu.runtime.sched import scheduler
from specrun.devices.cpu.runtime.state import HAZARDS, SITE_SHIFT, WRITES, AccessEvent, ExitReason
from specrun.devices.protocol import Fault, ModuleCoverage, SessionSettings
from specrun.plan.model import Launch, Plan
from specrun.results import Finding
from specrun.values import bytes_of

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

    It has `stamp`, touches `address` in the last of `launches`, and is a write if `kind` is `WRITES`.
    """

    launches: Sequence[Launch]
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


class CpuSession:
    """A plan loaded into the cpu device's memory, ready for its launches.

    Shadow memory does not store source lines. After a race, `replay` therefore repeats the launches in a new
    session with a watchpoint, to find the line of the earlier access.
    """

    def __init__(
        self,
        host: RuntimeHost,
        modules: Mapping[str, LoadedModule],
        plan: Plan,
        contents: Contents,
        settings: SessionSettings,
        replay: Callable[[Watchpoint], Access | None],
    ) -> None:
        self._host, self._worker, self._contents, self._replay = host, host.worker, contents, replay
        self._kernels: dict[tuple[str, str], _KernelSessionState] = {}
        self._plan = plan
        allows_race = partial(plan.allows_at, "race") if plan.allowed_lines else None
        for launch in plan.launches:
            if (key := (launch.module.key, launch.kernel.symbol)) not in self._kernels:
                self._kernels[key] = _KernelSessionState(
                    modules[key[0]].kernel(key[1], allows_race), len(self._kernels), settings
                )
        self._memory = PlanMemory(host.allocations, plan, contents)
        self._memory.load(modules, settings.second_poison)
        self._services = DriverServices(host.allocations, "race" in plan.allow)
        host.launch.allows_races = "race" in plan.allow
        host.launch.substitute_byte = _SUBSTITUTE_BYTES[settings.substitute]
        self._reports_coverage = settings.coverage
        self._launched: list[Launch] = []
        self._changes: list[Finding] = []
        self.warnings: list[Finding] = []
        self.uninitialized_loads: dict[int, Finding] = {}

    def read(self, name: str) -> NDArray[np.uint8]:
        return self._memory.read(name)

    @property
    def depends_on_order(self) -> bool:
        return bool(self._host.launch.depends_on_order)

    @property
    def printed(self) -> str:
        return "".join(self._services.printed)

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
        is_output = name not in self._memory.items or not self._contents.dataset.items[name].initial
        return is_output or not np.array_equal(self.read(name), bytes_of(self._contents.initial(name).array))

    def launch(self, launch: Launch) -> None:
        self._launched.append(launch)
        if self._run(launch) != ExitReason.DONE:
            raise Fault(self._fault(self._context(launch)))

    def find_earlier_access(self, watch: Watchpoint) -> Access | None:
        """Rerun the launches, and return the watched access."""
        for launch in watch.launches[:-1]:
            self._run(launch)
        detector = self._host.detector
        detector.watched_start = watch.address
        detector.watched_stamp = watch.stamp
        detector.watched_kind = watch.kind
        detector.watched_end = watch.address + 1
        if allocated := self._host.allocations.at(watch.address):
            allocated.record.allows_fast_path = allocated.record.fast_size = 0
            detector.watched_end = watch.address + max(allocated.record.element_size, 1)
        self._run(watch.launches[-1])
        if not detector.watch_hit.access:
            return None
        return conflicts.access_of(self._context(watch.launches[-1]), detector.watch_hit)

    def _context(self, launch: Launch) -> LaunchContext:
        return LaunchContext(
            launch, self._kernels[launch.module.key, launch.kernel.symbol].kernel, self._host.allocations
        )

    def _run(self, launch: Launch) -> int:
        state, native = self._kernels[launch.module.key, launch.kernel.symbol], self._host.launch
        state.kernel.prepare(prod(launch.grid) * prod(launch.block))
        self._pass_parameters(launch, state.kernel.metadata.parameter_offsets)
        native.variables = self._memory.first_variables[launch.module.key]
        native.uninitialized_loads = state.uninitialized_loads
        native.is_logged = state.is_logged
        native.is_substituted = state.is_substituted
        native.hazards, native.logged_hazards = state.hazards, state.logged_hazards
        native.covered = state.covered
        self._host.begin_launch(launch, state.kernel)
        try:
            return self._run_slices(launch, state.kernel)
        finally:
            self._collect_findings(launch, state)

    def _pass_parameters(self, launch: Launch, offsets: list[int]) -> None:
        allocations = self._host.allocations
        packed = np.frombuffer(launch.parameters, np.uint8).copy()
        placed = list(zip(launch.kernel.parameters, offsets, strict=True))
        self._memory.relocate(packed, launch.relocations)
        size = max((offset + parameter.size for parameter, offset in placed), default=0)
        allocated = allocations.add("parameters", "", size, PARAMETERS)
        for parameter, offset in placed:
            allocated.content[offset:][: parameter.size] = packed[parameter.offset :][: parameter.size]
        allocated.make_constant()
        self._host.launch.parameters = allocated.record.data
        if launch.cooperative:
            workspace = allocations.add("internal", "the grid's barrier", _WORKSPACE_SIZE, GRID_WORKSPACE)
            workspace.record.is_reserved = True

    def _run_slices(self, launch: Launch, kernel: LoadedKernel) -> int:
        """Run a launch in time slices, and return its exit reason.

        Time spent compiling does not count towards the timeout.
        """
        worker, run, seconds = self._worker, library.compiled(scheduler.run), 0.0
        while True:
            started = time.monotonic_ns()
            worker.launch.code, worker.launch.deadline = kernel.entry, started + _SLICE_NANOSECONDS
            reason = run(worker.address)
            can_resume = self._handle_exit(reason, launch, kernel)
            taken = (time.monotonic_ns() - started) / 1e9
            seconds += taken
            if can_resume and seconds > launch.timeout:
                reason = worker.exit_reason = ExitReason.TIME_SLICE
                return reason
            kernel.add_run_time(taken if reason in (ExitReason.TIME_SLICE, ExitReason.DONE) else 0)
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
                    worker.service_result = self._services.printf(
                        worker.paused, event.device_address, worker.detail
                    )
                case ExitReason.MALLOC:
                    worker.service_result = self._services.malloc(event.device_address)
                case ExitReason.FREE:
                    self._services.free(event.device_address)
                case ExitReason.ASSERT:
                    text = self._services.read_text(worker.paused, event.device_address).encode("latin-1")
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

    def _fault(self, context: LaunchContext) -> Finding:
        worker = self._worker
        if worker.exit_reason == ExitReason.TIME_SLICE:
            return findings.timeout(context, worker)
        if worker.exit_reason not in conflicts.CONFLICTS:
            return _FAULTS[worker.exit_reason](context, worker)
        address, stamp = worker.event.device_address, conflicts.earlier_stamp(worker)
        earlier = self._replay(Watchpoint(self._launched, address, stamp, worker.detail & WRITES))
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
