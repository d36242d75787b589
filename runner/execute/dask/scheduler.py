"""Connect to a Dask scheduler, and find the workers that have a suitable device."""

from __future__ import annotations

import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

from distributed import Client

from specrun.devices.protocol import DeviceMissing
from specrun.execute.dask import remote_worker
from specrun.execute.dask.version import code_version
from specrun.execute.settings import RunSettings
from specrun.target import Target

_CONNECT_SECONDS = 5
# Workers that were started together with the run, or restarted by their nanny, take a moment to join.
_JOIN_SECONDS = 5


class SchedulerConnection:
    """A connection to a Dask scheduler. Creating one chooses the `target`, or raises `DeviceMissing`."""

    def __init__(self, address: str, settings: RunSettings) -> None:
        self.address, self._settings = address, settings
        self.client = _connect(address)
        self._devices: dict[str, Target | str] = {}
        self._claimed: set[str] = set()
        self._lock = threading.Lock()
        try:
            self.target = self._choose_target()
        except BaseException:
            self.client.close()
            raise

    def present(self) -> list[str]:
        try:
            return list(self.client.nthreads())
        except Exception as error:  # Dask has no single exception for a lost connection
            raise DeviceMissing(
                f"The connection to the Dask scheduler at {self.address} was lost."
            ) from error

    def unclaimed(self) -> list[str]:
        devices = self._worker_devices()
        return [
            worker for worker in devices if devices[worker] == self.target and worker not in self._claimed
        ]

    def claim(self, poll: Callable[[], None]) -> str:
        """Reserve a suitable worker that no channel has used yet."""
        deadline = time.monotonic() + _JOIN_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if free := self.unclaimed():
                    self._claimed.add(free[0])
                    return free[0]
            poll()
            time.sleep(0.1)
        raise DeviceMissing(f"The Dask cluster at {self.address} has no worker with a suitable device left.")

    def _worker_devices(self) -> dict[str, Target | str]:
        present = self.present()
        if new := [worker for worker in present if worker not in self._devices]:
            asked = (self._settings.device, self._settings.sanitize, code_version())
            answers = self.client.run(remote_worker.describe, *asked, workers=new, on_error="return")
            self._devices |= {worker: _read_answer(answers.get(worker)) for worker in new}
        return {worker: self._devices[worker] for worker in present}

    def _choose_target(self) -> Target:
        """Choose the most common kind of GPU.

        The CPU is chosen only if no worker has a GPU, usable or not.
        """
        deadline = time.monotonic() + _JOIN_SECONDS
        while not (devices := self._worker_devices()):
            if time.monotonic() > deadline:
                raise DeviceMissing(
                    f"The Dask cluster at {self.address} has no workers. "
                    f"Start one for each GPU with `dask worker {self.address}`."
                )
            time.sleep(0.1)
        targets = Counter(device for device in devices.values() if isinstance(device, Target))
        reasons = [f"  {worker}: {device}" for worker, device in devices.items() if isinstance(device, str)]
        best = max(targets, key=lambda target: (target.kind == "cuda", targets[target]), default=None)
        if not best or (reasons and best.kind == "cpu" and self._settings.device == "auto"):
            title = f"The Dask cluster at {self.address} cannot serve --device {self._settings.device}."
            raise DeviceMissing("\n".join([title, *reasons[:10]]))
        return best


def _connect(address: str) -> Any:
    # This warning advises loading data on the workers, which needs a shared disk.
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False)  # type: ignore[no-untyped-call]
    except Exception as error:  # Dask raises OSError, ValueError, RuntimeError or TypeError
        raise DeviceMissing(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error


def _read_answer(answer: object) -> Target | str:
    if isinstance(answer, Target | str):
        return answer
    return f"It cannot run specrun ({answer}). Install specrun[dask] there, in the same version as here."
