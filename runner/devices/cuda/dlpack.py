"""Copies another library's GPU array to the host."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray


def download_dlpack(array: Any) -> NDArray[Any]:
    return np.asarray(cupy.from_dlpack(array).get())
