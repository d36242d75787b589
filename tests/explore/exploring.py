"""Runs `explore` in this process, whose worker stays warm between tests."""

from functools import partial
from pathlib import Path

from specrun.execute.settings import CaseFilter, RunSettings
from specrun.execute.suite import run
from specrun.execute.suite.observer import SilentObserver
from specrun.explore.run import ExploreRequest, ExploreRunner

KERNELS = Path(__file__).with_name("kernels")

SOURCE = """\
    // Wrong when three values are left over.
    __global__ void twice(const float* x, float* y, int n) {
      int at = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
      int count = at + 4 <= n ? 4 : min(n - at, 2);
      for (int k = 0; k < count; k++) y[at + k] = 2 * x[at + k];
    }
    """
SPEC = """\
# Doubles each value.
params: {n: 8}  # two threads
modules:
  main: {file: twice.cu}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {like: x}
launches:
  - {kernel: twice, threads: "cdiv(n, 4)", args: [x, y, n]}
expect:
  y: {formula: 2 * x}
"""


def explore(paths, *keywords, tries=300, seed=0, device="cpu", sets=None, entries=None, **options):
    """The result of the run. `entries` receives what `--keep` would add."""
    request = ExploreRequest(seed, tries, entries=[] if entries is None else entries)
    settings = RunSettings(CaseFilter(keywords, sets=sets or {}), device=device, **{"jobs": 1, **options})
    runner_type = partial(ExploreRunner, request)
    return run.apply(list(map(str, paths)), settings, SilentObserver(), runner_type=runner_type)
