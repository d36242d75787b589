"""Times the compiling of 50 small kernels, cold and from the caches, beside bare NVRTC on as many threads."""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cuda.bindings import nvrtc

from specrun.kernels.compile import clear_memory_cache, compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position
from specrun.target import cpu_target

COUNT = 50
THREADS = len(os.sched_getaffinity(0))
TARGET = cpu_target()
PLACE = Position("scale.cu", 1)
KERNEL = """
__global__ void scale(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * FACTOR;
}
"""


def with_specrun(code: str) -> None:
    assert compile_module(ModuleSource("cuda", code, PLACE), {"scale": PLACE}, {}, TARGET).kernels


def with_bare_nvrtc(code: str) -> None:
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"scale.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, 2, [b"-arch=sm_90", b"--no-cache"])
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS


def seconds(compile_one: Callable[[str], None], threads: int) -> float:
    sources = [KERNEL.replace("FACTOR", str(factor)) for factor in range(2, 2 + COUNT)]
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(compile_one, sources))
    return time.perf_counter() - start


def main() -> None:
    rows = {f"bare NVRTC, {THREADS} threads (no signatures)": seconds(with_bare_nvrtc, THREADS)}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SPECRUN_CACHE"] = cache
        rows[f"specrun, cold, {THREADS} threads"] = seconds(with_specrun, THREADS)
        clear_memory_cache()
        rows["specrun, from the disk"] = seconds(with_specrun, 1)
        rows["specrun, from memory"] = seconds(with_specrun, 1)
    print(f"| {COUNT} kernels | in all, ms | each, ms |\n| --- | --- | --- |")
    for name, total in rows.items():
        print(f"| {name} | {1000 * total:.1f} | {1000 * total / COUNT:.3f} |")


if __name__ == "__main__":
    main()
