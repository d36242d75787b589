"""The cpu device, with every check on, beside `gcc -O2` and Numba's CUDA simulator.

python benchmarks/cpu_device.py [--numba PYTHON]

PYTHON is an interpreter that has Numba, by default this one. A peer that is not there is left out.
"""

import argparse
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from specrun.data.contents import Contents
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.protocol import SessionSettings
from specrun.plan.build import plan_case
from specrun.spec.cases import load
from specrun.target import cpu_target, host_cores

PEERS = Path(__file__).parent / "cpu_device_peers"
LENGTH, SIDE = 1 << 24, 512
# The value that each kernel writes to every element of its last buffer, in the order of the spec's cases.
RESULTS = {"saxpy": np.float32(3), "matmul": np.float32(SIDE), "brighten": np.uint8(3), "smooth": np.uint8(2)}
RESULTS |= {"softmax": np.float32(1 / 256), "gemm": np.float32(SIDE)}
# Starting and joining the cores takes a millisecond or two, so they are also timed on a longer launch.
LARGER = {"length": str(4 * LENGTH), "side": str(2 * SIDE)}
# The simulator takes hours at full size, so it is timed at these and scaled by the work.
SIMULATED = {"saxpy": (1 << 13, LENGTH / (1 << 13)), "matmul": (32, (SIDE / 32) ** 3)}
ROUNDS = 7


def seconds_of(work, clock=time.thread_time):
    started = clock()
    work()
    return clock() - started


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def on_device(plan, expected, cores=1, engine="auto", rounds=ROUNDS):
    """Return a launch's shortest time, and the memory that the first adds as a multiple of the buffers' size.

    On one core the time is processor time, as for C. On more it is time by the clock.
    """
    device, contents, times, added = CpuDevice(lambda: cores, engine), Contents(plan.dataset), [], []
    clock = time.thread_time if cores == 1 else time.perf_counter
    for _ in range(rounds):
        with device.open(plan, contents, SessionSettings()) as session:
            before = resident_bytes()
            times.append(seconds_of(lambda: session.launch(plan.launches[0]), clock))
            added.append(resident_bytes() - before)
            output = list(plan.dataset.buffers)[-1]
            assert np.all(session.read(output).view(expected.dtype) == expected)
    return min(times), added[0] / sum(buffer.nbytes for buffer in plan.dataset.buffers.values())


def in_c(folder):
    if not shutil.which("gcc"):
        return {}
    subprocess.run(
        ["gcc", "-O2", "-shared", "-fPIC", PEERS / "loops.c", "-o", folder / "loops.so"], check=True
    )
    library = ctypes.CDLL(str(folder / "loops.so"))
    arrays = [np.ones(size, np.float32) for size in (LENGTH, LENGTH, SIDE**2, SIDE**2, SIDE**2)]
    arrays += [np.ones(LENGTH, np.uint8) for _ in range(2)]
    x, y, a, b, c, light, image = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
    calls = {
        "saxpy": lambda: library.saxpy(LENGTH, ctypes.c_float(2), x, y),
        "matmul": lambda: library.matmul(SIDE, a, b, c),
        "brighten": lambda: library.brighten(LENGTH, light, image),
        "smooth": lambda: library.smooth(LENGTH, image),
    }
    return {name: min(seconds_of(call) for _ in range(ROUNDS)) for name, call in calls.items()}


def in_simulator(python, name):
    if name not in SIMULATED:
        return None
    size, scale = SIMULATED[name]
    run = subprocess.run([python, PEERS / "simulated.py", name, str(size)], capture_output=True, text=True)
    return None if run.returncode else float(run.stdout) * scale


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--numba", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        c_times = in_c(Path(folder))
    counts = sorted({2, host_cores()}) if host_cores() > 1 else []
    heads = [
        "kernel",
        "one core",
        "gcc -O2",
        "times C",
        "one thread at a time",
        "times faster than the simulator",
    ]
    heads += ["check state", *(f"speed-up on {count} cores" for count in counts), "the same, larger"]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    plans, larger_plans = (
        [plan_case(case, cpu_target()) for case in load(str(PEERS / "spec.yaml"), sizes)]
        for sizes in ({}, LARGER)
    )
    for plan, larger, (name, expected) in zip(plans, larger_plans, RESULTS.items(), strict=True):
        on_device(plan, expected, engine="wide", rounds=1)  # Fill the cache of compiled code.
        seconds, state = on_device(plan, expected)
        c, simulated = c_times.get(name), in_simulator(options.numba, name)
        cells = [name, f"{seconds * 1e3:.0f} ms"]
        cells += [f"{c * 1e3:.1f} ms", f"{seconds / c:.1f}"] if c else ["", ""]
        cells += [f"{on_device(plan, expected, engine='thread', rounds=2)[0] * 1e3:,.0f} ms"]
        cells += [f"{simulated / seconds:,.0f}" if simulated else "", f"{state:.2f}"]
        cells += [f"{seconds / on_device(plan, expected, count)[0]:.1f}" for count in counts]
        expected *= 2 if name in ("matmul", "gemm") else 1
        one, every = (on_device(larger, expected, count, rounds=3)[0] for count in (1, host_cores()))
        print(f"| {' | '.join(cells)} | {one / every:.1f} |")


if __name__ == "__main__":
    main()
