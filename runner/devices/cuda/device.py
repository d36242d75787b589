"""The GPU device: its CUDA context, its cache of loaded modules, and its memory pool."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial

import cupy

from specrun.data.contents import Contents
from specrun.devices.cuda.driver import DriverError, call, driver
from specrun.devices.cuda.faults import as_driver_errors, refusal
from specrun.devices.cuda.generate import on_host
from specrun.devices.cuda.modules import GpuModule
from specrun.devices.cuda.probe import usable_gpu
from specrun.devices.cuda.sanitizer import SanitizerLog
from specrun.devices.cuda.session import CudaSession
from specrun.devices.cuda.timer import LaunchTimer
from specrun.devices.protocol import DeviceMissing, Fault, SessionSettings
from specrun.kernels.module import Module
from specrun.plan.model import Plan
from specrun.target import SANITIZER_SEES

# The driver silently drops printed lines once its buffer is full.
_PRINTF_BYTES = 64 << 20
# Up to this much freed memory stays in CuPy's pool, so that small cases avoid the driver's allocator.
_POOLED_BYTES = 32 << 20
_KEPT_MODULES = 256
_RELEASE_SECONDS = 3


def _create_context(ordinal: int) -> None:
    """Create the context. In exclusive-process mode, the worker before this one may still be releasing it."""
    deadline = time.monotonic() + _RELEASE_SECONDS
    while True:
        try:
            with as_driver_errors():
                cupy.cuda.Device(ordinal).use()
                cupy.cuda.runtime.free(0)  # the usual way to make the runtime create its context
            return
        except DriverError as error:
            if error.name != "DEVICE_UNAVAILABLE" or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


class CudaDevice:
    """One GPU. With `sanitize`, this process must be running under compute-sanitizer."""

    def __init__(self, ordinal: int, sanitize: bool = False) -> None:
        self.target = usable_gpu(ordinal)
        self.sanitizer = SanitizerLog() if sanitize else None
        if sanitize:
            self.target = replace(self.target, sees=SANITIZER_SEES)
        self.modules: dict[str, GpuModule] = {}
        self.has_printf_buffer = False
        self._on_host = partial(on_host, cupy.cuda.Device(ordinal))
        try:
            _create_context(ordinal)
        except DriverError as error:
            raise DeviceMissing(
                f"The {self.target.name} cannot be used ({error}). Use `nvidia-smi` to see what occupies it, "
                "or run without it: --device cpu."
            ) from None

    @cached_property
    def timer(self) -> LaunchTimer:
        return LaunchTimer()

    @contextmanager
    def open(self, plan: Plan, contents: Contents, settings: SessionSettings) -> Iterator[CudaSession]:
        needed = {launch.module.key: launch.module for launch in plan.launches}
        needed |= {binding.module.key: binding.module for binding in plan.bindings.values()}
        contents.shortcut = self._on_host
        is_lost = False
        try:
            with as_driver_errors(), ExitStack() as owner:
                modules = {key: self._load(module, owner) for key, module in needed.items()}
                session = CudaSession(plan, modules, owner, self.sanitizer)
                session.fill(contents, settings.second_poison)
                yield session
        except DriverError as error:
            problem = refusal(error, plan.position)
            is_lost = isinstance(problem, Fault)
            raise problem from None
        except Fault as fault:
            is_lost = fault.fatal
            raise
        finally:
            if not is_lost:
                self._trim()

    def _load(self, module: Module, owner: ExitStack) -> GpuModule:
        if kept := self.modules.get(module.key):
            return kept
        loaded = GpuModule(module)
        if loaded.prints and not self.has_printf_buffer:
            call(driver.cuCtxSetLimit(driver.CUlimit.CU_LIMIT_PRINTF_FIFO_SIZE, _PRINTF_BYTES))
            self.has_printf_buffer = True
        if loaded.has_state:  # only loading it again resets its variables
            owner.callback(loaded.unload)
        else:
            self.modules[module.key] = loaded
        return loaded

    def _trim(self) -> None:
        pool = cupy.get_default_memory_pool()
        if pool.total_bytes() > _POOLED_BYTES:
            pool.free_all_blocks()
        while len(self.modules) > _KEPT_MODULES:
            self.modules.pop(next(iter(self.modules))).unload()
