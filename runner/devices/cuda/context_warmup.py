"""Start the driver and a GPU's context in the background: they take about as long as importing CuPy."""

import ctypes
import os
import threading
from contextlib import suppress


def warm_up_context(ordinal: int) -> None:
    """Start creating the context in a thread. Failures are ignored: opening the device reports them."""
    # Launches never overlap, and a context with one work queue instead of eight starts and ends twice as
    # fast.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    threading.Thread(target=_create_context, args=(ordinal,), daemon=True).start()


def _create_context(ordinal: int) -> None:
    # ctypes is available at once, whereas cuda.bindings is slow to import.
    with suppress(OSError):
        driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
        if not driver.cuInit(0) and not driver.cuDeviceGet(ctypes.byref(device), ordinal):
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
