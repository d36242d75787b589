"""The kernels of kernels.cu under Numba's CUDA simulator: prints the seconds for one of them, at one size."""

import os
import sys
import time

import numpy as np

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
from numba import cuda, float32

TILE = 16


@cuda.jit
def saxpy(n, a, x, y):
    i = cuda.grid(1)
    if i < n:
        y[i] = a * x[i] + y[i]


@cuda.jit
def matmul(n, a, b, c):
    left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, n, TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


name, n = sys.argv[1], int(sys.argv[2])
started = time.perf_counter()
if name == "saxpy":
    saxpy[n // 256, 256](n, float32(2), np.ones(n, np.float32), np.ones(n, np.float32))
else:
    matmul[(n // TILE, n // TILE), (TILE, TILE)](n, *np.ones((3, n, n), np.float32))
print(time.perf_counter() - started)
