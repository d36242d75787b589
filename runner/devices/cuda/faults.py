"""Translate the CUDA driver's errors into findings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cupy

from specrun.devices.assertions import message_in
from specrun.devices.cuda.driver import DriverError
from specrun.devices.protocol import Fault
from specrun.plan.model import Launch
from specrun.results import Finding, Kind, Position, Problem, counted

_FIND_THE_LINE = "A GPU does not say where. --device cpu or --sanitize names the line and the thread."

# After any of these, the process cannot use the GPU again.
_FAULTS: dict[str, tuple[Kind, str]] = {
    "ILLEGAL_ADDRESS": ("out_of_bounds", "used an address outside every buffer"),
    "INVALID_ADDRESS_SPACE": ("out_of_bounds", "used an address in the wrong kind of memory"),
    "MISALIGNED_ADDRESS": (
        "misaligned",
        "used an address that is not a multiple of the size it reads or writes",
    ),
    "ASSERT": ("trap", "failed an assertion"),
    "LAUNCH_FAILED": ("trap", "stopped at a trap"),
    "ILLEGAL_INSTRUCTION": ("trap", "stopped at a trap or an illegal instruction"),
    "LAUNCH_TIMEOUT": ("timeout", "ran longer than the GPU's display watchdog allows"),
    "HARDWARE_STACK_ERROR": ("crash", "overran its call stack"),
    "INVALID_PC": ("crash", "called an address that is not a function"),
}

_REFUSALS: dict[str, tuple[Kind, str, str]] = {
    "OUT_OF_MEMORY": (
        "limit",
        "the GPU has too little free memory for this case",
        "Make the buffers smaller, stop what else uses the GPU, or skip the case with `requires`.",
    ),
    "LAUNCH_OUT_OF_RESOURCES": (
        "spec",
        "a block of this size needs more registers than the GPU has",
        "Make `block` smaller.",
    ),
    "COOPERATIVE_LAUNCH_TOO_LARGE": (
        "spec",
        "this cooperative grid has more blocks than the GPU can run at once",
        "Make the grid smaller, and let each block loop over its share.",
    ),
    "INVALID_CLUSTER_SIZE": ("spec", "the GPU cannot run a cluster of this size", "Make `cluster` smaller."),
    "NO_BINARY_FOR_GPU": (
        "unsupported",
        "the module was not built for this GPU",
        "Build it for this GPU, or skip the case with `requires: {compute: ...}`.",
    ),
    "INVALID_IMAGE": ("compile", "the driver cannot read the module", "Build the file again."),
    "INVALID_PTX": ("compile", "the driver cannot compile the module's PTX", "Run ptxas on it to see why."),
    "UNSUPPORTED_PTX_VERSION": (
        "unsupported",
        "the module's PTX is newer than the GPU's driver",
        "Update the driver, or build the PTX with an older compiler.",
    ),
    "INVALID_VALUE": ("unsupported", "the GPU's driver refuses these settings", ""),
}

_FAILED_ASSERT = re.compile(
    r"^(.*?):(\d+): .*?block: \[(\d+),(\d+),(\d+)\], thread: \[(\d+),(\d+),(\d+)\] Assertion `(.*)` failed",
    re.MULTILINE,
)


@contextmanager
def as_driver_errors() -> Iterator[None]:
    """Convert CuPy's exceptions to `DriverError`, with the same error code."""
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError:
        raise DriverError(2) from None
    except (cupy.cuda.driver.CUDADriverError, cupy.cuda.runtime.CUDARuntimeError) as error:
        raise DriverError(error.status) from None


def refusal(error: DriverError, position: Position) -> Problem:
    """The problem for an error in loading or launching.

    An unknown error is fatal: the context may be lost.
    """
    if error.name not in _REFUSALS:
        return Fault(Finding("crash", f"the GPU's driver failed: {error}", position), fatal=True)
    kind, title, fix = _REFUSALS[error.name]
    return Problem(Finding(kind, title, position, mend=fix))


def launch_problem(error: DriverError, launch: Launch, messages: str) -> Problem:
    """The problem for an error during a launch. `messages` is what the driver wrote to standard error."""
    if error.name not in _FAULTS:
        return refusal(error, launch.position)
    kind, what = _FAULTS[error.name]
    position = launch.kernel.position or launch.position
    finding = Finding(
        kind, f"`{launch.kernel.name}` {what}", position, mend=_FIND_THE_LINE, launch=launch.label
    )
    if failures := _FAILED_ASSERT.findall(messages):
        finding = _with_assertion(finding, failures)
    return Fault(finding, fatal=True)


def _with_assertion(finding: Finding, failures: list[tuple[str, ...]]) -> Finding:
    file, line, *numbers, condition = min(failures, key=lambda failure: list(map(int, failure[2:8])))
    block_x, block_y, block_z, x, y, z = map(int, numbers)
    thread, block = (x, y, z), (block_x, block_y, block_z)
    return replace(
        finding,
        title=f"{finding.title}: {message_in(condition) or condition}",
        position=Position(file, int(line)),
        detail=f"It failed in {counted(len(failures), 'thread')}, first in thread {thread} of block {block}.",
        mend="",
        thread=thread,
        block=block,
    )
