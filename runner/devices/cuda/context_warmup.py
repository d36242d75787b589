"""Start the driver and a GPU's context in the background: they take about as long as importing CuPy."""

import ctypes
import os
import threading
from contextlib import suppress


def warm_up_context(ordinal: int) -> None:
    """Only a head start. Opening the device does the same again, waits for this, and explains a failure."""
    # Launches go one at a time, and a context with one queue in place of eight comes and goes twice as fast.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    threading.Thread(target=_create_context, args=(ordinal,), daemon=True).start()


def _create_context(ordinal: int) -> None:
    # Through ctypes, which is there at once, where cuda.bindings must first be imported.
    with suppress(OSError):
        driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
        if not driver.cuInit(0) and not driver.cuDeviceGet(ctypes.byref(device), ordinal):
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
