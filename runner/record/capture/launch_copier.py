"""Copy one launch into its folder: its parameters, and its memory before and after it runs."""

from __future__ import annotations

import filecmp
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from specrun.record.capture.injection import DriverCallFailed, DriverEvent, StoppedThread
from specrun.record.capture.launch_calls import LaunchCall, find_tensor_maps, read_parameters
from specrun.record.capture.memory import copy_region, has_pointers, regions_of, sort_addresses
from specrun.record.capture.modules import ProgramKernel
from specrun.record.capture.python_objects import python_objects
from specrun.record.captures import CapturedLaunch, CapturedRegion, LaunchFolder, Unrecordable, words_of
from specrun.target import format_size

# CUdevice_attribute, CUlimit and CUstreamCaptureMode.
_COMPUTE_MAJOR, _COMPUTE_MINOR = 75, 76
_STACK_SIZE = 0
_RELAXED = 2
_NOT_READY = 600
# A kernel may be waiting for a launch that the stopped thread has yet to make, so no wait is endless.
_LONGEST_WAIT = 20


def describe_launch(
    thread: StoppedThread,
    event: DriverEvent,
    call: LaunchCall,
    kernel: ProgramKernel,
    symbol: str,
    number: int,
) -> CapturedLaunch:
    """Everything about a launch but its memory."""
    device, name = thread.query("cuCtxGetDevice") or 0, bytearray(256)
    thread.driver("cuDeviceGetName", name, len(name), device)
    major, minor = (
        thread.query("cuDeviceGetAttribute", which, device) or 0 for which in (_COMPUTE_MAJOR, _COMPUTE_MINOR)
    )
    parameters = read_parameters(thread, call, kernel)
    return CapturedLaunch(
        symbol=symbol,
        number=number,
        module=kernel.image,
        gpu=name.partition(b"\0")[0].decode(),
        compute=(major, minor),
        grid=call.grid,
        block=call.block,
        shared=call.shared,
        cluster=call.cluster,
        cooperative=call.cooperative,
        stack=thread.query("cuCtxGetLimit", _STACK_SIZE) or 0,
        parameters=parameters,
        tensor_maps=tuple(find_tensor_maps(thread, event, parameters)),
    )


class LaunchCopier:
    """Copies the launch that a thread is about to make. It keeps at most `max_size` bytes of inputs."""

    def __init__(self, thread: StoppedThread, stream: int, folder: LaunchFolder, max_size: int) -> None:
        self._thread, self._stream, self._folder, self._max_size = thread, stream, folder, max_size

    def copy_inputs(
        self, launch: CapturedLaunch, module: int, variables: Mapping[str, bytes]
    ) -> CapturedLaunch:
        thread = self._thread
        with self._waiting_allowed():
            if self._wait_for("the work before it"):
                raise Unrecordable("an earlier launch had already failed")
            launch = self._with_regions(launch, list(self._variables(module, variables)))
            regions = []
            for index, region in enumerate(launch.regions):
                copy_region(thread, region, self._folder.before(index))
                found = has_pointers(thread, region, self._folder.before(index))
                regions.append(replace(region, has_pointers=found))
        launch = replace(launch, regions=tuple(regions))
        self._folder.write(launch)
        return launch

    def run(self, launch: CapturedLaunch) -> CapturedLaunch:
        """Let the launch run to its end, and add its outcome."""
        started, refusal = time.monotonic(), self._thread.finish_call().status
        with self._waiting_allowed():
            fault = self._wait_for("it")
        if refusal and not fault:
            raise Unrecordable(f"the driver refused the launch with {error_name(self._thread, refusal)}")
        outcome = error_name(self._thread, fault) if fault else "finished"
        return replace(launch, outcome=outcome, seconds=time.monotonic() - started)

    def copy_outputs(self, launch: CapturedLaunch) -> CapturedLaunch:
        regions = list(launch.regions)
        with self._waiting_allowed():
            for index, region in enumerate(launch.regions):
                copy_region(self._thread, region, after := self._folder.after(index))
                if filecmp.cmp(self._folder.before(index), after, shallow=False):
                    after.unlink()
                else:
                    regions[index] = replace(region, has_pointers=has_pointers(self._thread, region, after))
        return replace(launch, regions=tuple(regions))

    def _variables(self, module: int, symbols: Mapping[str, bytes]) -> Iterator[CapturedRegion]:
        for symbol in symbols:
            address, size = bytearray(8), bytearray(8)
            if not self._thread.status_of("cuModuleGetGlobal_v2", address, size, module, symbol.encode()):
                yield CapturedRegion(
                    int.from_bytes(address, "little"), int.from_bytes(size, "little"), symbol
                )

    def _with_regions(self, launch: CapturedLaunch, variables: list[CapturedRegion]) -> CapturedLaunch:
        words = (word for parameter in launch.parameters for word in words_of(parameter).values())
        on_device, on_host = sort_addresses(self._thread, words)
        objects = python_objects(self._thread, launch.symbol, on_device, self._folder.path)
        if objects.error:
            raise Unrecordable(f"the program's Python could not describe its arrays: {objects.error}")
        allocated = [word for word in on_device if not any(word in variable for variable in variables)]
        regions = regions_of(self._thread, allocated, objects, self._max_size)
        size = sum(region.size for region in regions)
        if size > self._max_size:
            limit = format_size(self._max_size)
            raise Unrecordable(f"its buffers take {format_size(size)}, and `--max-size` is {limit}")
        # A large variable may belong to another kernel of the module. If not, the replay will show it.
        for variable in sorted(variables, key=lambda each: each.size):
            size += variable.size
            regions += [variable] if size <= self._max_size else []
        return replace(launch, regions=tuple(regions), host_addresses=tuple(on_host), triton=objects.triton)

    def _wait_for(self, subject: str) -> int:
        """Wait until the stream is idle, and return the driver's status."""
        started = time.monotonic()
        while self._thread.status_of("cuStreamQuery", self._stream) == _NOT_READY:
            if (waited := time.monotonic() - started) > _LONGEST_WAIT:
                raise Unrecordable(
                    f"{subject} was still running after {_LONGEST_WAIT} s, and may wait for a later launch"
                )
            time.sleep(waited / 20)
        return self._thread.status_of("cuStreamSynchronize", self._stream)

    @contextmanager
    def _waiting_allowed(self) -> Iterator[None]:
        """Let this thread wait for the GPU without invalidating a graph that another thread is capturing."""
        mode = bytearray(4)  # The exchange reads a mode as well, and this is the default one.
        self._thread.call("cuThreadExchangeStreamCaptureMode", mode)
        self._thread.call("cuThreadExchangeStreamCaptureMode", _RELAXED.to_bytes(4, "little"))
        try:
            yield
        finally:
            self._thread.call("cuThreadExchangeStreamCaptureMode", bytes(mode))


def error_name(thread: StoppedThread, status: int) -> str:
    name = bytearray(8)
    try:
        thread.driver("cuGetErrorName", status, name)
    except DriverCallFailed:
        return f"CUDA error {status}"
    return thread.string(int.from_bytes(name, "little")).decode()
