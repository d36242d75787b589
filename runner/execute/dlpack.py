"""Copies an array from another library, such as PyTorch, to the host through DLPack."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_DLPACK_CPU = 1


def to_host(name: str, array: Any) -> NDArray[Any]:
    if isinstance(array, np.ndarray):
        return array
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"Buffer `{name}` needs a NumPy, CuPy, PyTorch or other DLPack array.")
    if hasattr(array, "detach"):
        array = _exportable(array)
    try:
        return _from_dlpack(array)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"The array for buffer `{name}` cannot be read through DLPack: {error}") from error


def _from_dlpack(array: Any) -> NDArray[Any]:
    if array.__dlpack_device__()[0] == _DLPACK_CPU:
        return np.from_dlpack(array)
    try:
        return np.from_dlpack(array, device="cpu")
    except TypeError:  # before DLPack 1.0, a producer cannot be asked to copy to the host
        from specrun.devices.cuda.dlpack import download_dlpack

        return download_dlpack(array)


def _exportable(tensor: Any) -> Any:
    """Prepare a PyTorch tensor for DLPack: detach it, and widen bf16 and f8, which NumPy lacks, to f32."""
    tensor = tensor.detach().cpu().resolve_conj()
    return tensor.float() if "bfloat16" in str(tensor.dtype) or "float8" in str(tensor.dtype) else tensor
