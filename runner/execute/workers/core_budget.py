"""Divide a run's cores among the workers that are busy, so that a large launch uses those that are idle."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from specrun.execute.workers.ipc import CoreShare


class CoreBudget:
    """A number of cores. A worker's share changes whenever another worker starts or ends a batch."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._busy: list[CoreShare] = []
        self._lock = threading.Lock()

    @contextmanager
    def shared_with(self, share: CoreShare) -> Iterator[None]:
        with self._lock:
            self._busy.append(share)
            self._divide()
        try:
            yield
        finally:
            with self._lock:
                self._busy.remove(share)
                self._divide()

    def _divide(self) -> None:
        for place, share in enumerate(self._busy):
            each, extra = divmod(self._cores, len(self._busy))
            share.set(max(1, each + (place < extra)))
