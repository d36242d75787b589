"""The cpu device: it runs a plan's PTX as machine code of this processor, with every access checked."""

from __future__ import annotations

import platform
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from specrun.data.contents import Contents
from specrun.devices.cpu.codegen.primitives import PROCESSORS
from specrun.devices.cpu.host.programs import LoadedModule
from specrun.devices.cpu.host.runtime_host import RuntimeHost
from specrun.devices.cpu.loaded_plan import LoadedPlan
from specrun.devices.cpu.runtime import library
from specrun.devices.cpu.session import CpuSession, Engine, Untimed
from specrun.devices.protocol import DeviceMissing, SessionSettings
from specrun.kernels.module import Module
from specrun.plan.model import Plan
from specrun.results import Position, mistake
from specrun.target import cpu_target, host_cores

_CACHED_MODULES = 256


class CpuDevice:
    """The device that runs kernels on the host.

    It keeps loaded modules and runtime memory between sessions. `cores` returns how many cores a launch may
    use at the moment. Work that is no part of a launch's own time, such as compiling, is done in `untimed`.
    """

    def __init__(
        self, cores: Callable[[], int] = host_cores, engine: Engine = "auto", untimed: Untimed = nullcontext
    ) -> None:
        if sys.platform != "linux" or platform.machine() not in PROCESSORS:
            raise DeviceMissing("The cpu device needs Linux, on an x86-64 or a 64-bit Arm processor.")
        self.target, self._cores, self._engine, self._untimed = cpu_target(), cores, engine, untimed
        self._modules: OrderedDict[object, LoadedModule] = OrderedDict()
        self._idle: list[RuntimeHost] = []
        library.load(False)

    @contextmanager
    def open(self, plan: Plan, contents: Contents, settings: SessionSettings) -> Iterator[CpuSession]:
        modules, in_use = self._load_modules(plan), list[RuntimeHost]()

        def release(host: RuntimeHost) -> None:
            in_use.remove(host)
            host.end_session()
            self._idle.append(host)

        def load() -> LoadedPlan:
            in_use.append(host := self._idle.pop() if self._idle else RuntimeHost(self.target, self._cores))
            host.begin_session(settings.order)
            return LoadedPlan(host, modules, plan, contents, settings, partial(release, host))

        try:
            yield CpuSession(load, settings, self._engine, self._untimed)
        except MemoryError:
            title = "this case and the cpu device's checks of it do not fit in memory"
            raise mistake(title, plan.position, "Use smaller shapes.", kind="limit") from None
        finally:
            while in_use:
                release(in_use[-1])

    def _load_modules(self, plan: Plan) -> dict[str, LoadedModule]:
        modules: dict[str, LoadedModule] = {}
        for launch in plan.launches:
            if launch.module.key not in modules:
                modules[launch.module.key] = self._load(launch.module, launch.position)
        for binding in plan.bindings.values():
            modules[binding.module.key] = self._load(binding.module, plan.position)
        return modules

    def _load(self, module: Module, position: Position) -> LoadedModule:
        key = (module.key, module.ptx_origin)
        self._modules[key] = loaded = self._modules.pop(key, None) or LoadedModule(module, position)
        if len(self._modules) > _CACHED_MODULES:
            self._modules.popitem(last=False)
        return loaded
