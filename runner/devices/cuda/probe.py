"""Find the machine's GPUs, and say what to do about one that cannot be used."""

import os
from pathlib import Path

from specrun.devices.protocol import DeviceMissing
from specrun.target import GPU_SEES, Target

# `cuFuncGetParamInfo` came with CUDA 12.4.
_MIN_DRIVER = 12040
_MIN_COMPUTE = (7, 5)
_INSTALL = "Install NVIDIA's driver 580 or later."
_INSTALL_FOR_12 = "Or install specrun for CUDA 12, in a new environment: SPECRUN_CUDA=12 pip install ."
_USE_THE_CPU = "To run without a GPU: --device cpu."


def has_gpu_hardware() -> bool:
    """Whether this process can see a GPU, usable or not. It makes no driver call."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    # WSL has no device files, only the driver's library.
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/usr/lib/wsl/lib/libcuda.so.1").exists()


def gpus() -> tuple[Target, ...]:
    """The GPUs in the driver's order. Raises `DeviceMissing` if there are some but none can be used."""
    if not has_gpu_hardware():
        return ()
    from specrun.devices.cuda.driver import DriverError, call, driver

    try:
        version = call(driver.cuDriverGetVersion())
        _check_driver(version)
        call(driver.cuInit(0))
        return tuple(_describe(ordinal) for ordinal in range(call(driver.cuDeviceGetCount())))
    except DriverError as error:
        if error.name == "NO_DEVICE" and (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")):
            raise DeviceMissing(f"CUDA_VISIBLE_DEVICES is `{chosen}`, which names no GPU here.") from None
        raise DeviceMissing(
            f"There is a GPU, but its driver does not start ({error}). See whether `nvidia-smi` works; after "
            "a driver update the machine needs a restart.",
            _USE_THE_CPU,
        ) from None
    except RuntimeError:  # how cuda.bindings reports that it cannot load libcuda
        raise DeviceMissing(
            f"There is a GPU, but its driver library is missing. {_INSTALL}", _USE_THE_CPU
        ) from None


def _check_driver(version: int) -> None:
    from cuda.bindings import __version__ as bindings_version

    found = f"The GPU's driver is for CUDA {version // 1000}.{version % 1000 // 10}"
    if version < _MIN_DRIVER:
        raise DeviceMissing(f"{found}, and specrun needs 12.4 or later. {_INSTALL}", _USE_THE_CPU)
    if version // 1000 < (installed := int(bindings_version.partition(".")[0])):
        message = f"{found}, and specrun is installed for CUDA {installed}. {_INSTALL} {_INSTALL_FOR_12}"
        raise DeviceMissing(message, _USE_THE_CPU)


def usable_gpu(ordinal: int) -> Target:
    found = gpus()
    if not found:
        raise DeviceMissing("This machine has no NVIDIA GPU with a driver.", _USE_THE_CPU)
    if ordinal >= len(found):
        raise DeviceMissing(f"There is no cuda:{ordinal}. The last GPU here is cuda:{len(found) - 1}.")
    target = found[ordinal]
    if target.compute < _MIN_COMPUTE:
        raise DeviceMissing(
            f"The {target.name} is too old for specrun, which needs compute capability 7.5.", _USE_THE_CPU
        )
    return target


def is_exclusive(ordinal: int) -> bool:
    """Whether a usable GPU is in exclusive-process mode, in which only one process may have a context."""
    from specrun.devices.cuda.driver import call, driver

    which = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_MODE
    mode = call(driver.cuDeviceGetAttribute(which, call(driver.cuDeviceGet(ordinal))))
    return int(mode) == int(driver.CUcomputemode.CU_COMPUTEMODE_EXCLUSIVE_PROCESS)


def _describe(ordinal: int) -> Target:
    from specrun.devices.cuda.driver import call, driver

    device = call(driver.cuDeviceGet(ordinal))

    def attribute(name: str) -> int:
        which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(driver.cuDeviceGetAttribute(which, device)))

    return Target(
        kind="cuda",
        name=call(driver.cuDeviceGetName(256, device)).partition(b"\0")[0].decode(),
        memory=call(driver.cuDeviceTotalMem(device)),
        sees=GPU_SEES,
        compute=(attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")),
        max_shared=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        shared_per_multiprocessor=attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
        threads_per_multiprocessor=attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        multiprocessors=attribute("MULTIPROCESSOR_COUNT"),
    )
