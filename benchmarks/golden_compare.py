"""Compare a 1 GiB f32 result on the GPU with its golden: specrun beside `torch.testing.assert_close`.

Both start with the result on the GPU and the golden in the page cache, and both have run on small data.
specrun's time runs from the end of the launch to the verdict, so it includes the search for poison.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from specrun.devices.cuda.device import CudaDevice
from specrun.execute.case.run_case import CaseOptions, run_case
from specrun.plan.build import plan_case
from specrun.spec.cases import load

REPEATS = 7
SPEC = """
matrix:
  n: [2097152, 268435456]
modules:
  main:
    source: |
      __global__ void wave(float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = sinf(0.001f * (i % 1000003)) + NOISE;
      }
    defines: {NOISE: %s}
buffers:
  y: {type: f32, shape: n}
launches:
  - {kernel: wave, threads: n, args: [y, n]}
expect:
  y: golden
"""


def write_spec(path, noise):
    path.write_text(SPEC.replace("%s", noise))


def peak_gib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def time_specrun(device, case):
    plan, stops = plan_case(case, device.target), []

    def on_launch(launch):
        stops.clear() if launch else stops.append(time.perf_counter())

    result = run_case(device, plan, CaseOptions(), on_launch).result
    assert result.status == "passed", result.findings
    return time.perf_counter() - stops[0]


def time_torch(golden):
    import torch

    result = torch.from_numpy(np.load(golden)).cuda() + 1e-6
    times = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        started = time.perf_counter()
        torch.testing.assert_close(result, torch.from_numpy(np.load(golden)).cuda())
        times.append(time.perf_counter() - started)
    return times


def main(folder):
    spec, rows = folder / "wave.yaml", []
    write_spec(spec, "0")
    subprocess.run([sys.executable, "-m", "specrun", "apply", spec, "--device=cuda", "--update"], check=True)
    device = CudaDevice(0)
    time_specrun(device, load(str(spec), {})[0])
    before = peak_gib()
    for label, noise in (("the same bits", "0"), ("every value 1e-6 off", "1e-6f")):
        write_spec(spec, noise)
        large = load(str(spec), {})[1]
        times = [time_specrun(device, large) for _ in range(REPEATS)]
        rows.append((f"specrun, {label}", times, peak_gib() - before))
    golden = max(folder.rglob("*.npy"), key=lambda file: file.stat().st_size)
    import torch

    torch.testing.assert_close(torch.ones(9).cuda(), torch.ones(9).cuda())
    before = peak_gib()
    peer = time_torch(golden)
    rows.append(("np.load and torch.testing.assert_close", peer, peak_gib() - before))

    print(f"\n{device.target.name}, {REPEATS} runs each\n")
    print("| comparison | first, s | median, s | times faster | extra host memory, GiB |")
    print("| --- | --- | --- | --- | --- |")
    for label, times, memory in rows:
        median = statistics.median(times)
        lead = statistics.median(peer) / median
        print(f"| {label} | {times[0]:.3f} | {median:.3f} | {lead:.1f} | {memory:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
