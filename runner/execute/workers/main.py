"""The main loop of a worker process: open one device, then run the batches of jobs that the parent sends.

The worker first sends the GPUs that it sees, or a string that says why the device cannot be used. It answers
each job with the outcome and whether it continues with the batch. It answers None, a ping, with None. To
start quickly, it never imports pydantic or `specrun.spec`.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from specrun.devices.cuda.context_warmup import warm_up_context
from specrun.devices.cuda.probe import gpus
from specrun.devices.cuda.quick_import import import_cupy
from specrun.devices.protocol import Device, DeviceMissing
from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.workers.ipc import Connection, CoreShare, LaunchDeadline, share_memory

if TYPE_CHECKING:
    from specrun.execute.case.run_case import CaseOutcome
    from specrun.execute.workers.jobs import Job
    from specrun.plan.model import Launch

# After this long a worker hands back the rest of its batch, so that idle workers can take it.
_BATCH_SECONDS = 0.2
# The cpu device enforces timeouts itself, and names the loop. The parent steps in only this much later.
_CPU_GRACE_SECONDS = 10


def main(kind: str, ordinal: int, sanitize: bool, socket: int, memory: int, parent_pipe: int) -> None:
    threading.Thread(target=_die_with_parent, args=(parent_pipe,), daemon=True).start()
    connection, shared = Connection(socket), share_memory(memory)
    deadline = LaunchDeadline(shared)
    gc.disable()
    try:
        device = _open_device(kind, ordinal, sanitize, deadline, CoreShare(shared))
    except DeviceMissing as missing:
        connection.send(str(missing))
        return
    # Freeing one large block raises glibc's thresholds, so NumPy's temporaries stop taking fresh pages.
    bytes(24 << 20)
    gc.freeze()
    gc.enable()
    connection.send(gpus() if kind == "cuda" else ())
    while True:
        while batch := connection.receive():
            folder, jobs = batch
            os.chdir(folder)
            _run_batch(device, jobs, connection, deadline)
        connection.send(None)


def _die_with_parent(parent_pipe: int) -> None:
    """End this process when the parent does.

    Nothing is written to the pipe, so the read returns only then.
    """
    os.read(parent_pipe, 1)
    os.killpg(0, signal.SIGKILL)


def _open_device(
    kind: str, ordinal: int, sanitize: bool, deadline: LaunchDeadline, cores: CoreShare
) -> Device:
    if kind == "cuda":
        warm_up_context(ordinal)
    import specrun.execute.case.run_case  # noqa: F401 (import it while the parent is still planning)

    if kind == "cuda":
        import_cupy()
        from specrun.devices.cuda.device import CudaDevice

        return CudaDevice(ordinal, sanitize=sanitize)
    from specrun.devices.cpu.device import CpuDevice

    return CpuDevice(cores.get, untimed=deadline.paused)


def _run_batch(device: Device, jobs: list[Job], connection: Connection, deadline: LaunchDeadline) -> None:
    batch_end = time.monotonic() + _BATCH_SECONDS
    for number, job in enumerate(jobs):
        outcome = _run_job(device, job, number, deadline)
        continues = number + 1 < len(jobs) and not outcome.fatal and time.monotonic() < batch_end
        connection.send((outcome, continues))
        if not continues:
            return


def _run_job(device: Device, job: Job, number: int, deadline: LaunchDeadline) -> CaseOutcome:
    plan = job.plan
    steps = {id(step): index for index, step in enumerate(plan.steps)}
    grace = _CPU_GRACE_SECONDS if device.target.kind == "cpu" else 0

    def on_launch(launch: Launch | None) -> None:
        if launch is None:
            deadline.stop()
        else:
            deadline.start(number, steps[id(launch)], launch.timeout + grace)

    try:
        return job.task(device, plan, job.options, on_launch)
    except Exception as error:
        from specrun.execute.case.run_case import CaseOutcome

        # The device may have been left in any state.
        return CaseOutcome(result_of_exception(error, plan.id, plan.spec, plan.position), fatal=True)
    finally:
        deadline.stop()


if __name__ == "__main__":
    ordinal, sanitize, socket, memory, parent_pipe = map(int, sys.argv[2:])
    main(sys.argv[1], ordinal, bool(sanitize), socket, memory, parent_pipe)
