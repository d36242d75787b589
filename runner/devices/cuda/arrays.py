"""CUDA arrays, and texture and surface objects. They use the driver API: CuPy refuses 1D layered arrays."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import CudaArray, Texture
from specrun.data.textures import buffer_format
from specrun.devices.cuda.driver import call, driver
from specrun.devices.cuda.memory import GpuBuffer


class GpuArray:
    """A CUDA array, the opaque memory behind a texture or surface. It is destroyed when `owner` closes."""

    def __init__(self, array: CudaArray, has_surface: bool, owner: ExitStack) -> None:
        self.array = array
        planes = array.shape[1:] if array.layered else array.shape
        width, height, depth = (*reversed(planes), 0, 0)[:3]
        self.extent = (width, height, array.shape[0] if array.layered else depth)
        description = driver.CUDA_ARRAY3D_DESCRIPTOR()
        description.Width, description.Height, description.Depth = self.extent
        description.Format = driver.CUarray_format(array.format.code)
        description.NumChannels = array.channels * array.format.channels_each
        description.Flags = driver.CUDA_ARRAY3D_LAYERED if array.layered else 0
        if has_surface:  # only then, because the flag lowers the limits on an array's size
            description.Flags |= driver.CUDA_ARRAY3D_SURFACE_LDST
        self.handle = call(driver.cuArray3DCreate(description))
        owner.callback(driver.cuArrayDestroy, self.handle)

    def fill(self, data: NDArray[np.uint8]) -> None:
        self._copy(data, host="src", array="dst")

    def read(self) -> NDArray[np.uint8]:
        data = np.empty(self.array.nbytes, np.uint8)
        self._copy(data, host="dst", array="src")
        return data

    def _copy(self, data: NDArray[np.uint8], host: str, array: str) -> None:
        width, height, depth = self.extent
        copy = driver.CUDA_MEMCPY3D()
        copy.WidthInBytes, copy.Height, copy.Depth = width * self.array.type.size, height or 1, depth or 1
        settings = {
            f"{host}MemoryType": driver.CUmemorytype.CU_MEMORYTYPE_HOST,
            f"{host}Host": data.ctypes.data,
            f"{host}Pitch": copy.WidthInBytes,
            f"{host}Height": copy.Height,
            f"{array}MemoryType": driver.CUmemorytype.CU_MEMORYTYPE_ARRAY,
            f"{array}Array": self.handle,
        }
        for name, value in settings.items():
            setattr(copy, name, value)
        call(driver.cuMemcpy3D(copy))


def _resource(source: GpuArray | GpuBuffer) -> Any:
    resource = driver.CUDA_RESOURCE_DESC()
    if isinstance(source, GpuArray):
        resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
        resource.res.array.hArray = source.handle
        return resource
    array_format, channels = buffer_format(source.buffer)
    resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_LINEAR
    resource.res.linear.devPtr = source.address
    resource.res.linear.format = driver.CUarray_format(array_format.code)
    resource.res.linear.numChannels = channels * array_format.channels_each
    resource.res.linear.sizeInBytes = source.size
    return resource


def texture_object(texture: Texture, source: GpuArray | GpuBuffer, owner: ExitStack) -> int:
    settings = driver.CUDA_TEXTURE_DESC()
    settings.addressMode = [
        getattr(driver.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{texture.address.upper()}")
    ] * 3
    settings.filterMode = getattr(driver.CUfilter_mode, f"CU_TR_FILTER_MODE_{texture.filter.upper()}")
    if texture.coords == "normalized":
        settings.flags |= driver.CU_TRSF_NORMALIZED_COORDINATES
    if texture.read == "element":
        settings.flags |= driver.CU_TRSF_READ_AS_INTEGER
    handle = call(driver.cuTexObjectCreate(_resource(source), settings, None))
    owner.callback(driver.cuTexObjectDestroy, handle)
    return int(handle)


def surface_object(source: GpuArray, owner: ExitStack) -> int:
    handle = call(driver.cuSurfObjectCreate(_resource(source)))
    owner.callback(driver.cuSurfObjectDestroy, handle)
    return int(handle)
