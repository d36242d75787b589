"""One run of a plan on a GPU."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

import cupy

from specrun.checks.outputs.snapshot import BufferBytes
from specrun.data.buffers import Buffer, Pointer, Reference, Surface, TensorMap, Texture
from specrun.data.contents import Contents
from specrun.data.poison import poison
from specrun.devices.cuda.arrays import GpuArray, surface_object, texture_object
from specrun.devices.cuda.driver import DriverError, set_stack_size
from specrun.devices.cuda.faults import as_driver_errors, launch_problem
from specrun.devices.cuda.guard_zones import GUARD_BYTES
from specrun.devices.cuda.memory import DenseGpuBuffer, GpuBuffer, poisoned
from specrun.devices.cuda.modules import GpuModule, ReadyLaunch
from specrun.devices.cuda.output_capture import captured
from specrun.devices.cuda.sanitizer import SanitizerLog, read_reports
from specrun.devices.cuda.strided_memory import StridedGpuBuffer
from specrun.devices.cuda.tensor_maps import encode_tensor_map
from specrun.devices.cuda.timer import LaunchTimer
from specrun.devices.protocol import Fault, ModuleCoverage
from specrun.plan.model import Launch, Plan
from specrun.results import Finding
from specrun.target import DEFAULT_STACK
from specrun.values import bytes_of

# Guard zones are checked after each of this many launches, to name the faulty one, and then at the end.
_GUARDED_LAUNCHES = 32


class CudaSession:
    """A plan loaded on a GPU, for one run. Its allocations are freed when `owner` closes."""

    def __init__(
        self,
        plan: Plan,
        modules: Mapping[str, GpuModule],
        owner: ExitStack,
        sanitizer: SanitizerLog | None,
    ) -> None:
        self.plan, self.modules, self.owner, self.sanitizer = plan, modules, owner, sanitizer
        self.buffers: dict[str, GpuBuffer] = {}
        owner.callback(self.buffers.clear)
        for number, buffer in enumerate(plan.dataset.buffers.values()):
            self.buffers[buffer.name] = self._allocate(buffer, number)
        self.arrays = {
            name: GpuArray(array, self._has_surface(name), owner)
            for name, array in plan.dataset.arrays.items()
        }
        self.handles: dict[Reference, int] = {}
        self.output: list[str] = []
        self.warnings: list[Finding] = []
        self.depends_on_order = False
        self.launched = 0

    def _allocate(self, buffer: Buffer, number: int) -> GpuBuffer:
        if binding := self.plan.bindings.get(buffer.name):
            return DenseGpuBuffer(
                buffer, self.modules[binding.module.key].variable(binding.variable), 0, number
            )
        kind = StridedGpuBuffer if buffer.layout else DenseGpuBuffer
        if self.sanitizer:  # it knows the bounds of allocations, but not of blocks within a pool
            return kind(buffer, cupy.cuda.MemoryPointer(cupy.cuda.Memory(buffer.span), 0), 0, number)
        return kind(buffer, cupy.cuda.alloc(buffer.span + 2 * GUARD_BYTES), GUARD_BYTES, number)

    def _has_surface(self, name: str) -> bool:
        holders: list[Launch | Buffer] = [*self.plan.launches, *self.plan.dataset.buffers.values()]
        return any(each.target == Surface(name) for holder in holders for each in holder.relocations)

    def fill(self, contents: Contents, second_poison: bool) -> None:
        for buffer in self.buffers.values():
            buffer.host_copy = None
            buffer.fill(contents, second_poison, self._resolve)
        for name, array in self.plan.dataset.arrays.items():
            if array.initial is None:
                self.arrays[name].fill(poisoned(poison(array.type, second_poison), array.nbytes))
            else:
                self.arrays[name].fill(bytes_of(contents.initial(name).array))

    def _resolve(self, target: Reference) -> bytes:
        if isinstance(target, TensorMap):
            return encode_tensor_map(target, self.buffers[target.source].address)
        return self._address(target).to_bytes(8, "little")

    def _address(self, target: Pointer | Texture | Surface) -> int:
        if isinstance(target, Pointer):
            return self.buffers[target.buffer].address + target.offset
        if target not in self.handles:
            if isinstance(target, Surface):
                self.handles[target] = surface_object(self.arrays[target.source], self.owner)
            else:
                source = self.arrays.get(target.source) or self.buffers[target.source]
                self.handles[target] = texture_object(target, source, self.owner)
        return self.handles[target]

    def prepare(self, launch: Launch) -> ReadyLaunch:
        return self.modules[launch.module.key].prepare(launch, self._resolve)

    def launch(self, launch: Launch) -> None:
        for buffer in self.buffers.values():
            buffer.host_copy = None
        messages: list[str] = []
        try:
            with as_driver_errors():
                if self.modules[launch.module.key].prints:
                    with captured(1, self.output), captured(2, messages):
                        self._run(launch)
                else:
                    self._run(launch)
        except DriverError as error:
            self._stop_if_reported(launch, fatal=True)
            raise launch_problem(error, launch, "".join(messages)) from None
        self._stop_if_reported(launch, fatal=False)
        self.launched += 1
        if self.launched <= _GUARDED_LAUNCHES:
            self._check_guards(launch)

    def time(self, timer: LaunchTimer) -> float:
        """Run all the plan's launches back to back, without checks, and return their time in seconds."""
        launches = [self.prepare(launch) for launch in self.plan.launches]
        try:
            with as_driver_errors():
                set_stack_size(max((launch.stack for launch in self.plan.launches), default=DEFAULT_STACK))
                return timer.seconds(launches)
        except DriverError as error:
            raise launch_problem(error, self.plan.launches[-1], "") from None

    def _run(self, launch: Launch) -> None:
        set_stack_size(launch.stack)
        self.prepare(launch).start()
        cupy.cuda.runtime.deviceSynchronize()

    def _stop_if_reported(self, launch: Launch, fatal: bool) -> None:
        if self.sanitizer:
            names = {buffer.address: name for name, buffer in self.buffers.items()}
            reports = read_reports(self.sanitizer.new_text(), launch, self.plan, names, has_failed=fatal)
            self.warnings += reports.warnings
            if reports.faults:
                raise Fault(*reports.faults, fatal=fatal)

    def _check_guards(self, launch: Launch | None) -> None:
        if findings := [found for buffer in self.buffers.values() if (found := buffer.damage(launch))]:
            raise Fault(*findings)

    def finish(self) -> None:
        if self.launched > _GUARDED_LAUNCHES:
            self._check_guards(None)

    def read(self, name: str) -> BufferBytes:
        return (self.buffers.get(name) or self.arrays[name]).read()

    @property
    def printed(self) -> str:
        return "".join(self.output)

    @property
    def uninitialized_loads(self) -> Mapping[int, Finding]:
        return {}

    @property
    def coverage(self) -> Mapping[str, ModuleCoverage]:
        return {}
