"""The backend for this machine: it chooses the devices for a run, and the number of workers on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from typing import TYPE_CHECKING

from specrun.devices.cuda import probe
from specrun.execute.settings import RunSettings
from specrun.execute.workers.channel import LocalChannel
from specrun.execute.workers.core_budget import CoreBudget
from specrun.execute.workers.exclusive import ExclusivePools
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.pool import WorkerPool
from specrun.execute.workers.process import DeviceSlot, end_warm_workers, warm_up
from specrun.target import SANITIZER_SEES, Target, cpu_target, host_cores

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome

# The cpu device's shadow memory and the expected values take several times the size of a case's data.
_HOST_BYTES_PER_DATA_BYTE = 12
_HOST_BYTES_PER_WORKER = 512 << 20
# In a large suite most cases are small and spend their time on the host, so workers can share one GPU.
_CASES_PER_WORKER = 250
_DEVICE_BYTES_PER_WORKER = 4 << 30
# Planning is too slow to keep more workers than this busy.
_MAX_INITIAL_WORKERS = 4


@dataclass(frozen=True)
class DeviceGroup:
    """Identical devices, and their ordinals."""

    target: Target
    ordinals: tuple[int, ...] = (0,)


def find_devices(device: str, sanitize: bool) -> DeviceGroup:
    """Resolve `--device`. Plain `cuda` means the first GPU and all identical ones, which can share plans."""
    if device == "cpu" or (device == "auto" and not probe.gpus()):
        return DeviceGroup(cpu_target())
    target = probe.usable_gpu(_ordinal(device))
    ordinals = _chosen(device, probe.gpus())
    return DeviceGroup(replace(target, sees=SANITIZER_SEES) if sanitize else target, ordinals)


def device_for_process(device: str, number: int) -> str:
    """The device for one of several processes that share a suite, so that they spread over identical GPUs."""
    if device not in ("auto", "cuda") or not (gpus := probe.gpus()):
        return device
    ordinals = _chosen(device, gpus)
    return f"cuda:{ordinals[number % len(ordinals)]}"


def _find_hardware_by_worker(device: str, sanitize: bool) -> DeviceGroup:
    """Ask the first worker for the GPUs, so that this process avoids the driver's slow start and exit."""
    if device == "cpu" or sanitize or not probe.has_gpu_hardware():
        return find_devices(device, sanitize)
    channel = LocalChannel(DeviceSlot("cuda", _ordinal(device)), poll=lambda: None)
    gpus = channel.prepare().gpus
    channel.close(keep=True)
    return DeviceGroup(gpus[_ordinal(device)], _chosen(device, gpus))


def _chosen(device: str, gpus: Sequence[Target]) -> tuple[int, ...]:
    if ":" in device:
        return (_ordinal(device),)
    return tuple(number for number, gpu in enumerate(gpus) if gpu == gpus[0])


def _ordinal(device: str) -> int:
    return int(device.partition(":")[2] or 0)


class LocalBackend:
    """Runs jobs on this machine. The first worker starts in the background while the caller reads specs."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self._pools: list[WorkerPool] = []
        self._exclusive: ExclusivePools | None = None
        self._initial_workers = 1
        if not settings.sanitize:
            warm_up(settings.device)
        executor = ThreadPoolExecutor(1)
        self._hardware = executor.submit(_find_hardware_by_worker, settings.device, settings.sanitize)
        executor.shutdown(wait=False)

    @property
    def target(self) -> Target:
        return self._hardware.result().target

    def prepare_for(self, cases: int) -> None:
        settings = self._settings
        count = min(cases // _CASES_PER_WORKER, _MAX_INITIAL_WORKERS, host_cores() // 2)
        if count > 1 and not (self._pools or settings.sanitize or settings.timed):
            self._initial_workers = min(count, self.target.memory // _DEVICE_BYTES_PER_WORKER)
            self._pools = [self._open_pool(None)]
            self._pools[0].open_channels(self._initial_workers)

    def submit(self, job: Job) -> Future[CaseOutcome]:
        if not self._settings.sanitize or self.target.kind == "cpu":
            self._pools = self._pools or [self._open_pool(None)]
            return self._pools[0].submit(job)
        from specrun.execute.workers.sanitize import submit_to_each

        return submit_to_each(self._under_each_tool, job)

    def close(self) -> None:
        if self._exclusive:
            self._exclusive.close()
        for pool in self._pools:
            pool.close()

    @cached_property
    def _under_each_tool(self) -> list[Callable[[Job], Future[CaseOutcome]]]:
        """For each of the sanitizer's tools, a function that queues a job under it."""
        from specrun.devices.cuda.sanitizer import TOOLS

        if not any(map(probe.is_exclusive, self._hardware.result().ordinals)):
            self._pools = [self._open_pool(tool) for tool in TOOLS]
            return [pool.submit for pool in self._pools]
        end_warm_workers()
        self._exclusive = ExclusivePools(
            [partial(self._open_pool, tool, is_exclusive=True) for tool in TOOLS]
        )
        return [partial(self._exclusive.submit, number) for number in range(len(TOOLS))]

    def _open_pool(self, tool: str | None, is_exclusive: bool = False) -> WorkerPool:
        ordinals, target, jobs = self._hardware.result().ordinals, self.target, self._settings.jobs
        if target.kind == "cpu":
            count = jobs or max(1, min(host_cores(), target.memory // _HOST_BYTES_PER_WORKER))
            budget = target.memory / _HOST_BYTES_PER_DATA_BYTE
        else:
            count = len(ordinals) if is_exclusive else jobs or max(len(ordinals), self._initial_workers)
            budget = target.memory / 2 if count > len(ordinals) else math.inf
        slots = (DeviceSlot(target.kind, ordinal, tool) for ordinal in islice(cycle(ordinals), count))
        cores = CoreBudget(jobs or host_cores())
        channels = [partial(LocalChannel, slot, cores=cores) for slot in slots]
        # A worker that ran the user's Python is not reused, since the modules it imported may be edited.
        keep_warm = not (self._settings.allow_python or is_exclusive)
        return WorkerPool(channels, eager=bool(jobs), budget=budget, keep_warm=keep_warm)
