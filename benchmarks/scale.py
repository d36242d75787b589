"""Time and peak host memory as the work grows tenfold: more cases, larger buffers, longer specs.

Run it with `python benchmarks/scale.py` on a GPU with 24 GiB or more. Caches are warm. The memory is that of
the largest process, which is the worker for large buffers and the command itself for many cases.
"""

import argparse
import ctypes
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from suite import KERNELS, SPECRUN, write_suite

PR_SET_CHILD_SUBREAPER = 36

KERNEL = """\
extern "C" __global__ void line(long long n, const float* x, float* y) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3 * x[i] + 1;
}
"""
SPEC = """\
params: {{n: {n}}}
modules:
  main: {{file: line.cu}}
buffers:
  x: {{type: f32, shape: n, {given}}}
  y: {{type: f32, shape: n}}
launches:
  - {{kernel: line, threads: n, args: [n, x, y]}}
expect:
  y: {{{expected}}}
"""


def write_spec(folder: Path, n: int, given: str, expected: str) -> None:
    (folder / "line.cu").write_text(KERNEL)
    (folder / "line.yaml").write_text(SPEC.format(n=n, given=given, expected=expected))


def write_cases(folder: Path, count: float) -> None:
    sizes = int(count) // KERNELS
    write_suite(folder, [round(1024 * 64 ** (step / (sizes - 1))) for step in range(sizes)])


def write_buffers(folder: Path, gibibytes: float) -> None:
    write_spec(folder, int(gibibytes * 2**28), "random: {min: -1, max: 1}", "formula: 3 * x + 1")


def write_values(folder: Path, count: float) -> None:
    given = [number / 4 for number in range(int(count) // 2)]
    write_spec(folder, len(given), f"values: {given}", f"values: {[3 * value + 1 for value in given]}")


@dataclass(frozen=True)
class Series:
    """A run at the first size fills the caches, and the others are measured."""

    what: str
    write: Callable[[Path, float], None]
    sizes: tuple[float, float, float]


SERIES = {
    "cases": Series("{:,} cases", write_cases, (100, 1_000, 10_000)),
    "buffers": Series("a random input and an output, each of {} GiB", write_buffers, (0.125, 1, 10)),
    "values": Series("a spec with {:,} values", write_values, (100, 10_000, 100_000)),
}


def seconds_and_mebibytes(folder: Path, device: str) -> tuple[float, float]:
    started = time.perf_counter()
    command = [SPECRUN, "apply", ".", "--device", device]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds, peaks = time.perf_counter() - started, [usage.ru_maxrss]
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    with suppress(ChildProcessError):
        while True:
            peaks.append(os.wait3(0)[2].ru_maxrss)
    return seconds, max(peaks) / 1024


def show(series: Series, folder: Path, device: str) -> None:
    figures = []
    for size in series.sizes:
        series.write(folder, size)
        figures.append(seconds_and_mebibytes(folder, device))
    _, small, large = figures
    growths = "", f"{large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} times the memory"
    for size, (seconds, memory), growth in zip(series.sizes[1:], (small, large), growths, strict=True):
        print(f"| {series.what.format(size)} | {seconds:.2f} s | {memory:,.0f} MiB | {growth} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SERIES, action="append", help="leave out the other series")
    parser.add_argument("--device", default="cuda")
    asked = parser.parse_args()
    # An installed package has its bytecode, so a checkout should too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Adopt the workers that outlive the command, so that their peak memory can be read.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    print("| work | time | peak memory | for 10 times the work |\n| --- | --- | --- | --- |")
    for name in asked.only or SERIES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["SPECRUN_CACHE"] = f"{scratch}/.cache"
            show(SERIES[name], Path(scratch), asked.device)


if __name__ == "__main__":
    main()
