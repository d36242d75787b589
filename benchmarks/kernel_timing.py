"""Compare `specrun bench` with cupyx.profiler.benchmark, and see what its baseline flags. Needs a GPU."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cupy
import numpy as np
from cupyx.profiler import benchmark

COUNT, TURNS, RERUNS = 1 << 22, 7000, 20
KERNEL = """
extern "C" __global__ void settle(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i];
  for (int turn = 0; turn < TURNS; ++turn) value = 0.5f * value + 1;
  y[i] = value;
}
"""
SPEC = """
modules:
  main: {file: settle.cu, defines: {TURNS: %d}}
buffers:
  x: {type: f32, shape: %d, random: {min: 0, max: 1}}
  y: {like: x}
launches:
  - {kernel: settle, threads: size(x), args: [x, y]}
expect:
  y: {fill: 2}
"""


def bench(folder: Path, turns: int, *options: str) -> dict:
    (folder / "settle.yaml").write_text(SPEC % (turns, COUNT))
    command = [sys.executable, "-m", "specrun", "bench", "settle.yaml", "--json", "-", *options]
    (case,) = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)["cases"]
    return case


def peer_seconds() -> float:
    kernel = cupy.RawKernel(KERNEL, "settle", options=(f"-DTURNS={TURNS}",))
    x, y = cupy.asarray(np.ones(COUNT, np.float32)), cupy.empty(COUNT, np.float32)
    return float(np.median(benchmark(kernel, ((COUNT // 256,), (256,), (x, y)), n_repeat=200).gpu_times))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "settle.cu").write_text(KERNEL)
        ours = bench(folder, TURNS, "--save", "times.json")["timing"]["median"]
        slower = bench(folder, TURNS * 6 // 5, "--against", "times.json")
        reruns = [bench(folder, TURNS, "--against", "times.json") for _ in range(RERUNS)]
    peer = peer_seconds()
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    print(f"specrun bench              {ours * 1e3:.4f} ms")
    print(f"cupyx.profiler.benchmark   {peer * 1e3:.4f} ms ({ours / peer - 1:+.1%})")
    print(f"20% more work              {slower['timing']['median'] / ours - 1:+.1%}, {slower['status']}")
    print(f"flagged in {RERUNS} reruns       {sum(case['status'] != 'passed' for case in reruns)}")


if __name__ == "__main__":
    main()
