"""`specrun explore`: its speed on one core, its false alarms over specs/, and the planted bugs that it finds.

Name the parts to run, as in `python benchmarks/explore.py speed alarms`. The default is all three.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

import specrun

ROOT = Path(__file__).resolve().parent.parent
PLANTED = ROOT / "tests" / "explore" / "kernels"
TRIES = 2000
ALARM_TRIES = 170
SEEDS = range(2)
SMALL_KERNEL = """
params: {n: 100}
vary: {n: {min: 0, max: 1000}, x: {min: -1000, max: 1000}}
modules:
  main:
    source: |
      __global__ void twice(const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
      }
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: twice, threads: n, args: [x, y, n]}]
expect: {y: {formula: 2 * x}}
"""


def explore(path: Path, *options: object) -> tuple[list[dict], float, float]:
    """The cases, and the seconds by the clock and of CPU time in all the command's processes."""
    command = [sys.executable, "-m", "specrun", "explore", path, "--device", "cpu", "--json", "-", *options]
    before = os.times()
    report = subprocess.run(list(map(str, command)), capture_output=True, check=False).stdout
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(report)["cases"], after.elapsed - before.elapsed, used


def speed() -> None:
    """The time of a single try is subtracted, which leaves out the start. The peer is a loop over the API."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "twice.yaml")).write_text(SMALL_KERNEL)
        explore(spec, "--tries", 1)
        (_, *start), ((case,), *whole) = (explore(spec, "--tries", tries) for tries in (1, TRIES + 1))
        assert (case["status"], case["tries"]) == ("passed", TRIES + 1)
        clock, cpu = (TRIES / (long - short) for long, short in zip(whole, start, strict=True))
        print(f"explore: {clock:.0f} tries a second by the clock, {cpu:.0f} by CPU time")

        random = np.random.default_rng(0)
        specrun.apply(spec, device="cpu")
        started = time.perf_counter()
        for n in random.integers(1, 1000, TRIES // 4).tolist():
            x = random.uniform(-1000, 1000, n).astype(np.float32)
            assert specrun.apply(spec, device="cpu", params={"n": n}, buffers={"x": x}).exit_code == 0
        print(f"a loop over specrun.apply: {TRIES // 4 / (time.perf_counter() - started):.0f} by the clock")
    os.sched_setaffinity(0, cores)


def alarms() -> None:
    cases, _, _ = explore(ROOT / "specs", "--tries", ALARM_TRIES, "--allow-python")
    blamed = [case["id"] for case in cases if case["status"] in ("failed", "error")]
    tries = sum(case["tries"] for case in cases)
    print(f"specs/: {len(blamed)} false alarms in {tries:,} tries of {len(cases)} cases", *blamed)


def planted() -> None:
    specs = {
        spec["name"]: spec
        for path in PLANTED.glob("[!_]*.yaml")
        for spec in yaml.safe_load_all(path.read_text())
    }
    for seed in SEEDS:
        cases, _, _ = explore(PLANTED, "--seed", seed)
        wrong = [case for case in cases if "bug=true" in case["id"]]
        found = [case for case in wrong if case["status"] == "failed"]
        smallest = [
            case
            for case in found
            if specs[case["id"].partition("[")[0]].get("x-smallest", {}).items() <= case["params"].items()
        ]
        right = [case for case in cases if case not in wrong]
        blamed = [case for case in right if case["status"] != "passed"]
        print(
            f"seed {seed}: found {len(found)} of {len(wrong)} bugs, {len(smallest)} with the smallest "
            f"params; blamed {len(blamed)} of {len(right)} correct kernels",
            *(case["id"] for case in (*blamed, *wrong) if case not in smallest),
            flush=True,
        )


if __name__ == "__main__":
    parts = {"speed": speed, "alarms": alarms, "planted": planted}
    for name in sys.argv[1:] or parts:
        parts[name]()
