"""Launches two kernels of kernels.cu through CuPy, and one of CuPy's own."""

from pathlib import Path

import cupy
import numpy as np

module = cupy.RawModule(code=Path(__file__).with_name("kernels.cu").read_text())
x, y = (cupy.asarray(np.linspace(0, last, 30, dtype="f4").reshape(3, 10)) for last in (1, 5))
module.get_function("saxpy")((1,), (32,), (np.float32(3), x, y[1:], np.int32(20)))
numbers, backwards = cupy.asarray(np.arange(50, dtype="i4")), cupy.empty(50, "i4")
module.get_function("reverse")((1,), (50,), (numbers, backwards), shared_mem=200)
print("the first is", (backwards + numbers).get()[0])
