"""A module loaded on the GPU, and launching its kernels."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

import cupy

from specrun.data.buffers import Reference
from specrun.devices.cuda.driver import call, driver
from specrun.devices.cuda.ptx_version import for_driver
from specrun.kernels.module import Kernel, Module, ModuleVariable
from specrun.plan.model import Launch
from specrun.results import mistake

# A kernel must opt in to more shared memory than this, and to clusters of more blocks than this.
_DEFAULT_SHARED = 48 * 1024
_PORTABLE_CLUSTER = 8

_DECLARES_VARIABLE = re.compile(r"(?<![\w.:])\.(?:global|const)\b")


class GpuModule:
    """A loaded module.

    `has_state` means that it may have global variables, and `prints` that it may call `printf` or `assert`.
    Both are assumed for a binary without PTX.
    """

    def __init__(self, module: Module) -> None:
        self.has_state = module.ptx is None or bool(_DECLARES_VARIABLE.search(module.ptx))
        self.prints = module.ptx is None or "vprintf" in module.ptx or "__assertfail" in module.ptx
        image = for_driver(module.image, call(driver.cuDriverGetVersion()))
        self.handle = call(driver.cuModuleLoadData(image + b"\0"))
        self.functions: dict[str, int] = {}
        self._shared_limits: dict[str, int] = {}

    def unload(self) -> None:
        driver.cuModuleUnload(self.handle)

    def variable(self, variable: ModuleVariable) -> Any:
        address, size = call(driver.cuModuleGetGlobal(self.handle, variable.symbol.encode()))
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(int(address), size, self), 0)

    def prepare(self, launch: Launch, resolve: Callable[[Reference], bytes]) -> ReadyLaunch:
        kernel = launch.kernel
        if kernel.symbol not in self.functions:
            function = call(driver.cuModuleGetFunction(self.handle, kernel.symbol.encode()))
            _check_parameters(function, kernel)
            self.functions[kernel.symbol] = int(function)
        function = self.functions[kernel.symbol]
        # The limit is only ever raised, since launches that were prepared earlier may not have started yet.
        if launch.shared > self._shared_limits.get(
            kernel.symbol, max(_DEFAULT_SHARED - kernel.static_shared, 0)
        ):
            _set_attribute(function, "MAX_DYNAMIC_SHARED_SIZE_BYTES", launch.shared)
            self._shared_limits[kernel.symbol] = launch.shared
        if (cluster := launch.cluster) and cluster[0] * cluster[1] * cluster[2] > _PORTABLE_CLUSTER:
            _set_attribute(function, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
        return ReadyLaunch(function, launch, resolve)


def _set_attribute(function: int, name: str, value: int) -> None:
    attribute = getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
    call(driver.cuFuncSetAttribute(driver.CUfunction(function), attribute, value))


def _check_parameters(function: Any, kernel: Kernel) -> None:
    """Check the parameter sizes against the driver's, which would read past a shorter argument."""
    sizes: list[int] = []
    while not (answer := driver.cuFuncGetParamInfo(function, len(sizes)))[0]:
        sizes.append(answer[2])
    if sizes != [parameter.size for parameter in kernel.parameters]:
        raise mistake(
            f"the driver and specrun read the parameters of `{kernel.name}` differently",
            kernel.position,
            "Give the module as CUDA C++ or PTX, and report this as a bug of specrun.",
            detail=f"The driver finds parameters of {sizes} bytes.",
            kind="unsupported",
        )


class ReadyLaunch:
    """A launch with its addresses filled in. It owns its parameter bytes, and can be started repeatedly."""

    def __init__(self, function: int, launch: Launch, resolve: Callable[[Reference], bytes]) -> None:
        self.function, self.launch = function, launch
        block = bytearray(launch.parameters)
        for relocation in launch.relocations:
            value = resolve(relocation.target)
            block[relocation.offset : relocation.offset + len(value)] = value
        self.storage = ctypes.create_string_buffer(bytes(block))
        start = ctypes.addressof(self.storage)
        parameters = launch.kernel.parameters
        self.pointers = (ctypes.c_void_p * len(parameters))(*(start + each.offset for each in parameters))

    def start(self) -> None:
        """Queue the launch on the default stream."""
        launch, pointers = self.launch, ctypes.addressof(self.pointers)
        if launch.cluster or launch.cooperative:
            call(
                driver.cuLaunchKernelEx(_configuration(launch), driver.CUfunction(self.function), pointers, 0)
            )
        else:
            geometry = (*launch.grid, *launch.block, launch.shared)
            cupy.cuda.driver.launchKernel(self.function, *geometry, 0, pointers, 0)


def _configuration(launch: Launch) -> Any:
    """The configuration for `cuLaunchKernelEx`. CuPy has no clusters, and shrinks large cooperative grids."""
    attributes = []
    if launch.cluster:
        attributes.append(cluster := driver.CUlaunchAttribute())
        cluster.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = launch.cluster
    if launch.cooperative:
        attributes.append(cooperative := driver.CUlaunchAttribute())
        cooperative.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        cooperative.value.cooperative = 1
    configuration = driver.CUlaunchConfig()
    configuration.gridDimX, configuration.gridDimY, configuration.gridDimZ = launch.grid
    configuration.blockDimX, configuration.blockDimY, configuration.blockDimZ = launch.block
    configuration.sharedMemBytes = launch.shared
    configuration.attrs, configuration.numAttrs = attributes, len(attributes)
    return configuration
