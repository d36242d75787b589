"""How long the command takes to start, each figure beside its peer in the same run.

Run it with `python benchmarks/startup.py`. Caches are warm, and the figures are medians.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from specrun.devices.cuda.probe import has_gpu_hardware

ROUNDS = 7
SPECRUN = shutil.which("specrun", path=Path(sys.executable).parent) or "specrun"

KERNEL = """\
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
SPEC = """\
params: {n: 1000, a: 2.0}
modules:
  main: {file: saxpy.cu}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: n, formula: i / 10}
launches:
  - {kernel: saxpy, threads: n, args: [n, a, x, y]}
expect:
  y: {formula: a * x + y}
"""
BARE_CUPY = """\
import cupy
import numpy as np
x = np.random.default_rng(0).uniform(-1, 1, 1000).astype(np.float32)
y = np.arange(1000, dtype=np.float32) / 10
on_gpu = cupy.asarray(y)
kernel = cupy.RawKernel(open("saxpy.cu").read(), "saxpy")
kernel((4,), (256,), (np.int32(1000), np.float32(2), cupy.asarray(x), on_gpu))
assert np.allclose(on_gpu.get(), 2 * x + y, rtol=1e-5, atol=1e-5)
"""


def seconds(command: list[str], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def side_by_side(ours: list[str], code: str, folder: Path) -> tuple[float, float]:
    """The commands alternate, so that other load slows both. The first round fills the caches."""
    peer = [sys.executable, "-c", code]
    rounds = [(seconds(ours, folder), seconds(peer, folder)) for _ in range(ROUNDS + 1)][1:]
    return statistics.median(pair[0] for pair in rounds), statistics.median(pair[1] for pair in rounds)


def save_to_verdict(command: list[str], folder: Path) -> float:
    times = []
    with subprocess.Popen([*command, "--watch"], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        for number in range(ROUNDS):
            next(line for line in process.stdout if line.startswith("Watching"))
            time.sleep(0.3)
            started = time.perf_counter()
            (folder / "saxpy.yaml").write_text(SPEC.replace("2.0", f"{number + 3}.0"))
            next(line for line in process.stdout if line.startswith("1 passed"))
            times.append(time.perf_counter() - started)
        process.terminate()
    return statistics.median(times)


def show(what: str, peer: str, ours: float, theirs: float) -> None:
    print(
        f"| {what} | {ours * 1000:.0f} ms | {peer} | {theirs * 1000:.0f} ms | {ours / theirs:.2f} |",
        flush=True,
    )


def main(folder: Path) -> None:
    (folder / "saxpy.cu").write_text(KERNEL)
    (folder / "saxpy.yaml").write_text(SPEC)
    print("| specrun | time | peer | time | ratio |\n| --- | --- | --- | --- | --- |")
    show("`--help`", "`import typer`", *side_by_side([SPECRUN, "--help"], "import typer", folder))
    imports = "import numpy, pydantic, yaml, typer"
    peers = {"cpu": (f"`{imports}`", imports)}
    if has_gpu_hardware():
        peers["cuda"] = ("a bare CuPy script", BARE_CUPY)
    for device, (peer, code) in peers.items():
        command = [SPECRUN, "apply", "saxpy.yaml", "--device", device]
        fresh, theirs = side_by_side(command, code, folder)
        show(f"one small spec on {device}", peer, fresh, theirs)
        show(
            f"`--watch` on {device}, save to verdict", "a fresh run", save_to_verdict(command, folder), fresh
        )


if __name__ == "__main__":
    # An installed package has its bytecode, so a checkout should too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
