"""Run a scene on a GPU through the driver alone, so that the recording owes nothing to specrun."""

from contextlib import ExitStack
from functools import cache

import numpy as np
from cuda.bindings import driver

CODES = {"u8": 0x01, "u16": 0x02, "u32": 0x03, "i8": 0x08, "i16": 0x09, "i32": 0x0A, "f16": 0x10, "f32": 0x20}


def call(result):
    code, *values = result
    if code:
        raise RuntimeError(driver.CUresult(code).name)
    return values[0] if values else None


@cache
def open_gpu():
    """Make the first GPU current, and give its name."""
    call(driver.cuInit(0))
    device = call(driver.cuDeviceGet(0))
    call(driver.cuCtxSetCurrent(call(driver.cuDevicePrimaryCtxRetain(device))))
    return call(driver.cuDeviceGetName(100, device)).split(b"\0")[0].decode()


@cache
def kernel_of(ptx):
    module = call(driver.cuModuleLoadData(ptx.encode() + b"\0"))
    return call(driver.cuModuleGetFunction(module, b"scene"))


def run(scene):
    """The output words, or the array's bytes afterwards if the scene writes to it."""
    open_gpu()
    with ExitStack() as owner:
        texels = np.array(scene.texels, order="C")
        resource = buffer_resource(scene, owner) if scene.over_buffer else array_resource(scene, owner)
        outputs = np.zeros((len(scene.inputs), 4), np.uint32)
        addresses = [upload(scene.inputs, owner), upload(outputs, owner)]
        words = np.array([handle_of(scene, resource, owner), *addresses, scene.rounds], np.uint64)
        pointers = words.ctypes.data + 8 * np.arange(4, dtype=np.uint64)
        grid = len(scene.inputs) // scene.rounds
        call(driver.cuLaunchKernel(kernel_of(scene.ptx), grid, 1, 1, 1, 1, 1, 0, 0, pointers.ctypes.data, 0))
        call(driver.cuMemcpyDtoH(outputs.ctypes.data, addresses[1], outputs.nbytes))
        if scene.writes:
            copy(scene, texels, resource.res.array.hArray, host="dst", array="src")
            return texels.view(np.uint8).reshape(-1)
        return outputs


def upload(data, owner):
    data = np.ascontiguousarray(data)
    address = call(driver.cuMemAlloc(data.nbytes))
    owner.callback(driver.cuMemFree, address)
    call(driver.cuMemcpyHtoD(address, data.ctypes.data, data.nbytes))
    return int(address)


def extent_of(scene):
    shape = scene.texels.shape[:-1]
    width, height, depth = (*reversed(shape[1:] if scene.layered else shape), 0, 0)[:3]
    return width, height, shape[0] if scene.layered else depth


def copy(scene, texels, handle, host, array):
    width, height, depth = extent_of(scene)
    job = driver.CUDA_MEMCPY3D()
    job.WidthInBytes, job.Height, job.Depth = (
        width * texels.itemsize * texels.shape[-1],
        height or 1,
        depth or 1,
    )
    setattr(job, f"{host}MemoryType", driver.CUmemorytype.CU_MEMORYTYPE_HOST)
    setattr(job, f"{host}Host", texels.ctypes.data)
    setattr(job, f"{host}Pitch", job.WidthInBytes)
    setattr(job, f"{host}Height", job.Height)
    setattr(job, f"{array}MemoryType", driver.CUmemorytype.CU_MEMORYTYPE_ARRAY)
    setattr(job, f"{array}Array", handle)
    call(driver.cuMemcpy3D(job))


def array_resource(scene, owner):
    layout = driver.CUDA_ARRAY3D_DESCRIPTOR()
    layout.Width, layout.Height, layout.Depth = extent_of(scene)
    layout.Format, layout.NumChannels = driver.CUarray_format(CODES[scene.format]), scene.texels.shape[-1]
    layout.Flags = driver.CUDA_ARRAY3D_LAYERED * scene.layered
    layout.Flags |= driver.CUDA_ARRAY3D_SURFACE_LDST * scene.is_surface
    handle = call(driver.cuArray3DCreate(layout))
    owner.callback(driver.cuArrayDestroy, handle)
    texels = np.ascontiguousarray(scene.texels)
    copy(scene, texels, handle, host="src", array="dst")
    resource = driver.CUDA_RESOURCE_DESC()
    resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
    resource.res.array.hArray = handle
    return resource


def buffer_resource(scene, owner):
    resource = driver.CUDA_RESOURCE_DESC()
    resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_LINEAR
    resource.res.linear.devPtr = upload(scene.texels, owner)
    resource.res.linear.format = driver.CUarray_format(CODES[scene.format])
    resource.res.linear.numChannels = scene.texels.shape[-1]
    resource.res.linear.sizeInBytes = scene.texels.nbytes
    return resource


def handle_of(scene, resource, owner):
    if scene.is_surface:
        handle = call(driver.cuSurfObjectCreate(resource))
        owner.callback(driver.cuSurfObjectDestroy, handle)
        return int(handle)
    chosen = {"filter": "point", "address": "clamp", "coords": "pixel", "read": "element"} | scene.settings
    settings = driver.CUDA_TEXTURE_DESC()
    settings.addressMode = [
        getattr(driver.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{chosen['address'].upper()}")
    ] * 3
    settings.filterMode = getattr(driver.CUfilter_mode, f"CU_TR_FILTER_MODE_{chosen['filter'].upper()}")
    settings.flags = driver.CU_TRSF_NORMALIZED_COORDINATES * (chosen["coords"] == "normalized")
    settings.flags |= driver.CU_TRSF_READ_AS_INTEGER * (chosen["read"] == "element")
    handle = call(driver.cuTexObjectCreate(resource, settings, None))
    owner.callback(driver.cuTexObjectDestroy, handle)
    return int(handle)
