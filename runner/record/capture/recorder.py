"""Handle the events of all recorded processes, each on a thread of its own."""

from __future__ import annotations

import re
import shutil
import socket
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from specrun.record.capture.graphs import kernel_handles
from specrun.record.capture.injection import DriverCallFailed, DriverEvent, SlotTable, StoppedThread
from specrun.record.capture.launch_calls import LaunchCall, read_call
from specrun.record.capture.launch_copier import LaunchCopier, describe_launch, error_name
from specrun.record.capture.modules import LoadedModules, ProgramKernel, symbol_of
from specrun.record.capture.selection import CaptureSettings, LaunchSelector, SeenKernel
from specrun.record.captures import CapturedLaunch, LaunchFolder, Unrecordable, module_file
from specrun.record.module_images import read_image

# CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED.
_ALREADY_SUBSCRIBED = 39
# Waiting for one of NCCL's kernels could hang the program, which may have yet to launch its partners.
_COLLECTIVE = re.compile("nccl(Dev)?Kernel")


@dataclass(frozen=True)
class MissedFault:
    """A fault in a launch that was not copied. `symbol` is the kernel that was launched last before it."""

    error: str
    symbol: str | None


@dataclass(frozen=True)
class CaptureSummary:
    """What a program did. `processes` counts those that used CUDA, and `errors` are the recorder's own."""

    kernels: tuple[SeenKernel, ...]
    processes: int
    missed_faults: tuple[MissedFault, ...] = ()
    errors: tuple[str, ...] = ()


class Recorder:
    """Copies the chosen launches into the capture folder."""

    def __init__(self, capture: Path, settings: CaptureSettings, slots: SlotTable) -> None:
        self._capture, self._settings, self._slots = capture, settings, slots
        self._lock = threading.Lock()
        self._selector = LaunchSelector(settings)
        self._modules: dict[int, LoadedModules] = defaultdict(lambda: LoadedModules(capture))
        self._seen_by_slot: dict[int, SeenKernel] = {}
        # The slots of a kernel in a process. It gets a new one whenever any module is unloaded.
        self._slots_of: dict[tuple[int, str], set[int]] = defaultdict(set)
        self._variables: dict[tuple[str, tuple[int, int]], dict[str, bytes]] = {}
        self._numbers = count(1)
        self._processes = 0
        # For each process with a fault, None if its launch was copied.
        self._faults: dict[int, MissedFault | None] = {}
        self._errors: dict[str, None] = {}

    def handle(self, connection: socket.socket) -> None:
        """Serve one connection. The program's thread goes on when it is closed."""
        with connection:
            try:
                thread = StoppedThread(connection)
                self._dispatch(thread, thread.next_event())
            except ConnectionError:
                pass
            except Exception as error:
                self._errors[f"{type(error).__name__}: {error}"] = None

    def summary(self) -> CaptureSummary:
        for slot, kernel in self._seen_by_slot.items():
            kernel.launches += self._slots.count(slot)
        faults = tuple(filter(None, self._faults.values()))
        return CaptureSummary(
            tuple(self._selector.kernels.values()), self._processes, faults, tuple(self._errors)
        )

    def _dispatch(self, thread: StoppedThread, event: DriverEvent) -> None:
        match event.kind:
            case "start":
                self._on_start(event.status)
            case "load" if self._settings.limit:
                self._modules[event.process].on_load(thread, event)
            case "handle":
                self._modules[event.process].on_handle(thread, event)
            case "launch":
                self._on_launch(thread, event)
            case "graph":
                for handle in set(kernel_handles(thread, thread.unpack("8xQ", event.arguments)[0])):
                    self._seen(symbol_of(thread, handle)).is_in_graph = True
            case "fault":
                last = self._seen_by_slot.get(event.kernel)
                fault = MissedFault(error_name(thread, event.status), last.symbol if last else None)
                self._faults.setdefault(event.process, fault)

    def _on_start(self, status: int) -> None:
        with self._lock:
            self._processes += 1
        if status == _ALREADY_SUBSCRIBED:
            self._errors["a profiler is using CUPTI already. Run the program without it."] = None
        elif status:
            self._errors[f"CUPTI did not start, with error {status}. It may be newer than the driver."] = None

    def _seen(self, symbol: str) -> SeenKernel:
        with self._lock:
            return self._selector.kernel(symbol)

    def _on_launch(self, thread: StoppedThread, event: DriverEvent) -> None:
        started, call = time.monotonic(), read_call(thread, event)
        seen = self._seen_by_slot.get(event.kernel) or self._seen(symbol_of(thread, call.handle))
        self._seen_by_slot[event.kernel] = seen
        self._slots_of[event.process, seen.symbol].add(event.kernel)
        if not (seen.is_chosen and self._settings.limit) or event.process in self._faults:
            self._slots.ignore(event.kernel)
            return
        capturing = bytearray(4)
        if thread.status_of("cuStreamIsCapturing", call.stream, capturing) or capturing[0]:
            return
        try:
            if _COLLECTIVE.search(seen.symbol):
                raise Unrecordable("it communicates with other GPUs")
            kernel = self._modules[event.process].kernel(thread, call.handle)
        except Unrecordable as reason:
            seen.left_out[str(reason)] = None
            self._slots.ignore(event.kernel)
            return
        with self._lock:
            is_kept = self._selector.take(seen, (kernel.image, *call.shape))
        if is_kept or self._selector.wants_spare_copies:
            self._copy(thread, event, call, kernel, is_kept)
        if not is_kept:
            with self._lock:
                self._selector.count_spare_copy(time.monotonic() - started)
        if not self._selector.wants_spare_copies:
            self._slots.ignore(event.kernel if seen.is_full else event.shape)

    def _copy(
        self,
        thread: StoppedThread,
        event: DriverEvent,
        call: LaunchCall,
        kernel: ProgramKernel,
        is_kept: bool,
    ) -> None:
        """Copy a launch. One that is not to be kept is deleted again, unless it faults or never ends."""
        seen = self._seen_by_slot[event.kernel]
        number = sum(map(self._slots.count, tuple(self._slots_of[event.process, seen.symbol])))
        folder = LaunchFolder(self._capture / str(next(self._numbers)))
        copier = LaunchCopier(thread, call.stream, folder, self._settings.max_size)
        try:
            folder.path.mkdir()
            launch = describe_launch(thread, event, call, kernel, seen.symbol, number)
            launch = copier.copy_inputs(launch, kernel.module, self._variables_of(launch))
            if (launch := copier.run(launch)).outcome != "finished":
                self._faults[event.process] = None
                folder.write(launch)
            elif is_kept:
                folder.write(copier.copy_outputs(launch))
            else:
                shutil.rmtree(folder.path)
        except ConnectionError:
            raise
        except (Unrecordable, DriverCallFailed, OSError) as reason:
            shutil.rmtree(folder.path, ignore_errors=True)
            if is_kept:
                with self._lock:
                    self._selector.give_up(seen, str(reason))

    def _variables_of(self, launch: CapturedLaunch) -> dict[str, bytes]:
        key = launch.module, launch.compute
        if key not in self._variables:
            image = module_file(self._capture, launch.module).read_bytes()
            self._variables[key] = read_image(image, launch.compute).variables
        return self._variables[key]
