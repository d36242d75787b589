"""One run of a plan on the cpu device."""

from __future__ import annotations

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from specrun.data.contents import Contents
from specrun.devices.assertions import message_in
from specrun.devices.cpu.codegen.native import HostPages, U8Array
from specrun.devices.cpu.diagnostics import findings
from specrun.devices.cpu.diagnostics.locations import LaunchContext
from specrun.devices.cpu.host.loading import PlanMemory
from specrun.devices.cpu.host.programs import LoadedKernel, LoadedModule
from specrun.devices.cpu.host.runtime_host import RuntimeHost
from specrun.devices.cpu.host.services import BadPointer, DriverServices
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.runtime.addresses import GRID_WORKSPACE, PARAMETERS
from specrun.devices.cpu.runtime.sched import scheduler
from specrun.devices.cpu.runtime.state import SITE_SHIFT, WRITES, AccessEvent, ExitReason
from specrun.devices.protocol import Fault, ModuleCoverage, SessionSettings
from specrun.plan.model import Launch, Plan
from specrun.results import Finding
from specrun.values import bytes_of

_SLICE_NANOSECONDS = 20_000_000
_SWAP_BYTES = {"large": 0x7B, "zero": 0}
# A load's number is its site, after the place of its kernel among the plan's.
_SITE_BITS = 32
_WORKSPACE_SIZE = 64


@dataclass(frozen=True)
class Watchpoint:
    """The earlier side of a race: an access with this stamp to this address, in the last of some launches."""

    launches: Sequence[Launch]
    address: int
    stamp: int
    kind: int


class _KernelSessionState:
    """What a session keeps for each instruction and each basic block of one kernel."""

    def __init__(self, kernel: LoadedKernel, number: int, settings: SessionSettings) -> None:
        self.kernel, self.number = kernel, number
        sites, blocks = len(kernel.facts.sites), len(kernel.facts.blocks)
        self._pages = HostPages(sites * (AccessEvent.SIZE + 2) + blocks)
        self.unset = AccessEvent(self._pages.address)
        self.noted = U8Array(self.unset.after(sites).address)
        self.swapped = U8Array(self.noted.address + sites)
        self.covered = U8Array(self.swapped.address + sites)
        for load in settings.substituted_loads:
            if load >> _SITE_BITS == number and load % (1 << _SITE_BITS) < sites:
                self.swapped[load % (1 << _SITE_BITS)] = True

    def coverage(self) -> ModuleCoverage:
        facts, module = self.kernel.facts, self.kernel.module
        blocks = [(start, end) for index, (start, end) in enumerate(facts.blocks) if self.covered[index]]
        newlines = [match.start() for match in re.finditer("\n", module.module.ptx or "")]
        ptx_lines = {
            index + 1
            for start, end in blocks
            for index in range(bisect_left(newlines, start), bisect_left(newlines, end) + 1)
        }
        lines = (module.place(site) for site in facts.sites[1:] if site.ptx_line in ptx_lines)
        return ModuleCoverage(frozenset(blocks), frozenset(filter(None, lines)))


class CpuSession:
    """`replay` runs the same again in a new session, to find the line of an earlier access."""

    def __init__(
        self,
        host: RuntimeHost,
        modules: Mapping[str, LoadedModule],
        plan: Plan,
        contents: Contents,
        settings: SessionSettings,
        replay: Callable[[Watchpoint, Finding], Finding],
    ) -> None:
        self._host, self._machine, self._contents, self._replay = host, host.machine, contents, replay
        self._kernels: dict[tuple[str, str], _KernelSessionState] = {}
        for launch in plan.launches:
            if (key := (launch.module.key, launch.kernel.symbol)) not in self._kernels:
                self._kernels[key] = _KernelSessionState(
                    modules[key[0]].kernel(key[1]), len(self._kernels), settings
                )
        self._memory = PlanMemory(host.allocations, plan, contents)
        self._memory.load(modules, settings.second_poison)
        self._services = DriverServices(host.allocations, "race" in plan.allow)
        self._machine.may_race, self._machine.swap_byte = (
            "race" in plan.allow,
            _SWAP_BYTES[settings.substitute],
        )
        self._reports_coverage = settings.coverage
        self._launched: list[Launch] = []
        self._changes: list[Finding] = []
        self.uninitialized_loads: dict[int, Finding] = {}

    def read(self, name: str) -> NDArray[np.uint8]:
        return self._memory.show(name)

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
            raise Fault(self._fault(self._scene(launch)))

    def witness(self, watch: Watchpoint, finding: Finding) -> Finding:
        """Add to a finding the line of the access that is watched for."""
        for launch in watch.launches[:-1]:
            self._run(launch)
        machine = self._machine
        machine.watched, machine.watched_stamp, machine.watched_kind = watch.address, watch.stamp, watch.kind
        machine.watched_end = watch.address + 1
        if region := self._host.allocations.at(watch.address):
            region.record.is_ordinary = region.record.word_size = 0
            machine.watched_end = watch.address + max(region.record.element_size, 1)
        self._run(watch.launches[-1])
        if not machine.witness.access:
            return finding
        return findings.with_other_side(finding, self._scene(watch.launches[-1]), machine.witness)

    def _scene(self, launch: Launch) -> LaunchContext:
        return LaunchContext(
            launch, self._kernels[launch.module.key, launch.kernel.symbol].kernel, self._host.allocations
        )

    def _run(self, launch: Launch) -> int:
        state, machine = self._kernels[launch.module.key, launch.kernel.symbol], self._machine
        state.kernel.expect(prod(launch.grid) * prod(launch.block))
        self._pass_parameters(launch)
        machine.variables = self._memory.first_variables[launch.module.key]
        machine.unset, machine.noted, machine.swapped = state.unset, state.noted, state.swapped
        machine.covered, machine.unset_count, machine.change_count = state.covered, 0, 0
        self._host.begin_launch(launch, state.kernel)
        try:
            return self._drive(launch, state.kernel)
        finally:
            self._collect(launch, state)

    def _pass_parameters(self, launch: Launch) -> None:
        allocations = self._host.allocations
        region = allocations.add("parameters", "", len(launch.parameters), PARAMETERS)
        region.content[:] = np.frombuffer(launch.parameters, np.uint8)
        self._memory.relocate(region.content, launch.relocations)
        region.make_constant()
        self._machine.parameters = region.record.data
        if launch.cooperative:
            allocations.add("internal", "the grid's barrier", _WORKSPACE_SIZE, GRID_WORKSPACE)

    def _drive(self, launch: Launch, kernel: LoadedKernel) -> int:
        """Time spent on compiling does not count against the launch."""
        machine, run, seconds = self._machine, library.compiled(scheduler.run), 0.0
        while True:
            started = time.monotonic_ns()
            machine.code, machine.deadline = kernel.entry, started + _SLICE_NANOSECONDS
            stop = run(machine.address)
            goes_on = self._serve(stop, launch, kernel)
            taken = (time.monotonic_ns() - started) / 1e9
            seconds += taken
            if goes_on and seconds > launch.timeout:
                stop = machine.stop = ExitReason.CLOCK
                return stop
            kernel.has_run(taken if stop in (ExitReason.CLOCK, ExitReason.DONE) else 0)
            if not goes_on:
                return stop

    def _serve(self, stop: int, launch: Launch, kernel: LoadedKernel) -> bool:
        """Do what the machine stopped for, if it can go on."""
        machine, event = self._machine, self._machine.event
        try:
            match stop:
                case ExitReason.NEEDS_BLOCK:
                    self._host.add_resident(launch, kernel)
                case ExitReason.OUT_OF_STAMPS:
                    self._host.restart_stamps()
                case ExitReason.PRINTF:
                    machine.answer = self._services.printf(machine.paused, event.place, machine.detail)
                case ExitReason.MALLOC:
                    machine.answer = self._services.malloc(event.place)
                case ExitReason.FREE:
                    self._services.free(event.place)
                case ExitReason.ASSERT:
                    text = self._services.read_text(machine.paused, event.place).encode("latin-1")
                    title = _failed_assertion(text.decode("utf-8", "replace"))
                    raise Fault(findings.found(self._scene(launch), event, "trap", title))
                case _:
                    return stop == ExitReason.CLOCK
        except BadPointer as error:
            raise Fault(findings.found(self._scene(launch), event, "out_of_bounds", str(error))) from None
        return True

    def _collect(self, launch: Launch, state: _KernelSessionState) -> None:
        machine = self._machine
        for event in map(state.unset.after, range(machine.unset_count)):
            load = state.number << _SITE_BITS | event.access >> SITE_SHIFT
            self.uninitialized_loads[load] = findings.unset_load(self._scene(launch), event)
        for event in map(machine.changes.after, range(machine.change_count)):
            self._changes.append(findings.modified(self._scene(launch), event))

    def _fault(self, scene: LaunchContext) -> Finding:
        machine = self._machine
        if machine.stop == ExitReason.CLOCK:
            return findings.timeout(scene, machine)
        finding = findings.FAULTS[machine.stop](scene, machine)
        if machine.stop not in (ExitReason.RACE, ExitReason.OWNERSHIP):
            return finding
        watch = Watchpoint(
            self._launched, machine.event.place, findings.earlier_stamp(machine), machine.detail & WRITES
        )
        return self._replay(watch, finding)


def _failed_assertion(condition: str) -> str:
    message = message_in(condition)
    return f"an assertion failed: {message}" if message else f"the assertion `{condition}` failed"
