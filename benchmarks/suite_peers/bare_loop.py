"""The suite with no framework and no safety: compile on threads, then copy, launch and compare."""

import ctypes
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cuda.bindings import driver, nvrtc

SUITE = json.loads(Path("suite.json").read_text())
CACHE = Path(os.environ["CUPY_CACHE_DIR"])


def call(result):
    code, *values = result
    assert not code, code
    return values[0] if values else None


def cubin(name, architecture):
    if not (CACHE / name).exists():
        program = call(nvrtc.nvrtcCreateProgram(Path(f"{name}.cu").read_bytes(), name.encode(), 0, [], []))
        call(nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{architecture}".encode()]))
        image = b" " * call(nvrtc.nvrtcGetCUBINSize(program))
        call(nvrtc.nvrtcGetCUBIN(program, image))
        (CACHE / name).write_bytes(image)
    return (CACHE / name).read_bytes()


def run(kernel, factor, n, addresses):
    random = np.random.default_rng(n)
    x, y = (random.random(n, np.float32) * 2 - 1 for _ in range(2))
    out = np.empty(n, np.float32)
    call(driver.cuMemcpyHtoD(addresses[0], x.ctypes.data, x.nbytes))
    call(driver.cuMemcpyHtoD(addresses[1], y.ctypes.data, y.nbytes))
    arguments = (n, *addresses), (ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    call(driver.cuLaunchKernel(kernel, -(-n // 256), 1, 1, 256, 1, 1, 0, 0, arguments, 0))
    call(driver.cuMemcpyDtoH(out.ctypes.data, addresses[2], out.nbytes))
    assert np.allclose(out, factor * x + y, rtol=1e-5, atol=1e-5)


def main():
    CACHE.mkdir(exist_ok=True)
    call(driver.cuInit(0))
    device = call(driver.cuDeviceGet(0))
    parts = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
    architecture = "".join(
        str(call(driver.cuDeviceGetAttribute(getattr(driver.CUdevice_attribute, part), device)))
        for part in parts
    )
    images = ThreadPoolExecutor(8).map(lambda name: cubin(name, architecture), SUITE["factors"])
    call(driver.cuCtxSetCurrent(call(driver.cuDevicePrimaryCtxRetain(device))))
    addresses = [int(call(driver.cuMemAlloc(4 * max(SUITE["sizes"])))) for _ in range(3)]
    for (name, factor), image in zip(SUITE["factors"].items(), images, strict=True):
        kernel = call(driver.cuModuleGetFunction(call(driver.cuModuleLoadData(image)), name.encode()))
        for n in SUITE["sizes"]:
            run(kernel, factor, n, addresses)


if __name__ == "__main__":
    main()
