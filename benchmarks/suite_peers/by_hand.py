"""The suite as one would write it with pytest and CuPy."""

import json
from functools import cache
from pathlib import Path

import cupy
import numpy as np
import pytest

SUITE = json.loads(Path("suite.json").read_text())


@cache
def kernel(name):
    return cupy.RawKernel(Path(f"{name}.cu").read_text(), name)


@pytest.mark.parametrize("n", SUITE["sizes"])
@pytest.mark.parametrize(("name", "factor"), SUITE["factors"].items())
def test_kernel_agrees_with_numpy(name, factor, n):
    random = np.random.default_rng(n)
    x, y = (random.uniform(-1, 1, n).astype(np.float32) for _ in range(2))
    out = cupy.empty(n, np.float32)
    kernel(name)((-(-n // 256),), (256,), (np.int32(n), cupy.asarray(x), cupy.asarray(y), out))
    np.testing.assert_allclose(out.get(), factor * x + y, rtol=1e-5, atol=1e-5)
