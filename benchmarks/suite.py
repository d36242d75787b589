"""A suite of 1,000 small cases: specrun beside the same tests written by hand, and beside a bare loop.

Run it with `python benchmarks/suite.py` on a machine with a GPU. The suite is 50 kernels, each in its own
file, at 20 sizes from 1K to 64K floats. A cold run starts with every compiler's cache empty.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = 50
SIZES = [round(1024 * 64 ** (step / 19)) for step in range(20)]
PEERS = Path(__file__).with_name("suite_peers")
SPECRUN = shutil.which("specrun", path=Path(sys.executable).parent) or "specrun"
PYTEST = [sys.executable, "-m", "pytest", "-q", "by_hand.py"]
OURS = "`specrun apply`"
BY_HAND = {"pytest and CuPy, by hand": PYTEST, "the same with `-n 8`": [*PYTEST, "-p", "xdist", "-n", "8"]}
FLOOR = {"a bare loop on the driver API": [sys.executable, "bare_loop.py"]}

KERNEL = """\
extern "C" __global__ void {name}(int n, const float* x, const float* y, float* out) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = {factor}f * x[i] + y[i];
}}
"""
SPEC = """\
matrix:
  n: {sizes}
modules:
  main: {{file: {name}.cu}}
buffers:
  x: {{type: f32, shape: n, random: {{min: -1, max: 1}}}}
  y: {{type: f32, shape: n, random: {{min: -1, max: 1}}}}
  out: {{type: f32, shape: n}}
launches:
  - {{kernel: {name}, threads: n, args: [n, x, y, out]}}
expect:
  out: {{formula: {factor} * x + y}}
"""


def write_suite(folder: Path, sizes: list[int] = SIZES) -> None:
    factors = {f"axpy_{number:03}": 1 + number / 8 for number in range(KERNELS)}
    for name, factor in factors.items():
        (folder / f"{name}.cu").write_text(KERNEL.format(name=name, factor=factor))
        (folder / f"{name}.yaml").write_text(SPEC.format(name=name, factor=factor, sizes=sizes))
    (folder / "suite.json").write_text(json.dumps({"factors": factors, "sizes": sizes}))
    shutil.copytree(PEERS, folder, dirs_exist_ok=True)


def cold_and_warm(command: list[str], folder: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as caches:
        places = {name: f"{caches}/{name}" for name in ("SPECRUN_CACHE", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")}
        # Unused plugins are disabled, so that they do not add to pytest's time.
        environment = os.environ | places | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        times = []
        for _ in range(2):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - started)
    return times


def measure(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, list[float]]:
    """The commands alternate, so that other load slows them all. The figures are medians."""
    runs = [
        {name: cold_and_warm(command, folder) for name, command in commands.items()} for _ in range(rounds)
    ]
    return {
        name: [statistics.median(run[name][column] for run in runs) for column in (0, 1)] for name in commands
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-specrun", action="store_true", help="leave out the peers")
    parser.add_argument("--device", default="cuda", help="for specrun; the peers need a GPU")
    parser.add_argument("--rounds", type=int, default=1)
    asked = parser.parse_args()
    commands = {OURS: [SPECRUN, "apply", ".", "--device", asked.device]}
    if not asked.only_specrun:
        commands |= BY_HAND | FLOOR
    # An installed package has its bytecode, so a checkout should too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        write_suite(Path(scratch))
        times = measure(commands, Path(scratch), asked.rounds)
    print("| 1,000 cases | cold cache | warm |\n| --- | --- | --- |")
    for name, (cold, warm) in times.items():
        print(f"| {name} | {cold:.2f} s | {warm:.2f} s |")
    if not asked.only_specrun:
        cold, warm = (min(times[name][column] for name in BY_HAND) / times[OURS][column] for column in (0, 1))
        print(f"| times faster than the best pytest | {cold:.2f} | {warm:.2f} |")


if __name__ == "__main__":
    main()
