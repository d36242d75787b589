"""Time launches on the GPU's own clock, from a cold L2 cache."""

from collections.abc import Sequence

import cupy

from specrun.devices.cuda.modules import ReadyLaunch

_runtime = cupy.cuda.runtime
# Writing this many times the L2 cache's size flushes it, and keeps the GPU busy while launches are queued.
_FLUSH_FACTOR = 8


class LaunchTimer:
    """Times launches with CUDA events, after flushing the L2 cache."""

    def __init__(self) -> None:
        cache_bytes = _runtime.deviceGetAttribute(_runtime.cudaDevAttrL2CacheSize, _runtime.getDevice())
        self._flush = cupy.cuda.Memory(_FLUSH_FACTOR * cache_bytes)
        self._start, self._end = cupy.cuda.Event(), cupy.cuda.Event()

    def seconds(self, launches: Sequence[ReadyLaunch]) -> float:
        _runtime.memsetAsync(self._flush.ptr, 0, self._flush.size, 0)
        self._start.record()
        for launch in launches:
            launch.start()
        self._end.record()
        self._end.synchronize()
        return float(cupy.cuda.get_elapsed_time(self._start, self._end)) / 1000
