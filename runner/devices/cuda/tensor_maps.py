"""Have the driver encode a tensor map."""

from __future__ import annotations

import ctypes

from specrun.data.buffers import TensorMap
from specrun.devices.cuda.driver import call, driver


def encode_tensor_map(tensor_map: TensorMap, buffer_address: int) -> bytes:
    """Return the bytes of a `CUtensorMap`. The driver takes every list with the last axis first."""
    swizzle = f"{tensor_map.swizzle}B" if tensor_map.swizzle else "NONE"
    encoded = call(
        driver.cuTensorMapEncodeTiled(
            getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{tensor_map.driver_type}"),
            len(tensor_map.shape),
            buffer_address + tensor_map.offset,
            [driver.cuuint64_t(length) for length in reversed(tensor_map.shape)],
            # The driver refuses a null pointer, which an empty list would become.
            [driver.cuuint64_t(stride) for stride in (*reversed(tensor_map.strides), 0)],
            [driver.cuuint32_t(length) for length in reversed(tensor_map.box)],
            [driver.cuuint32_t(step) for step in reversed(tensor_map.element_strides)],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill(int(tensor_map.fills_nan)),
        )
    )
    return ctypes.string_at(encoded.getPtr(), TensorMap.SIZE)
