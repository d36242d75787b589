"""Small specs for the tests of running and reporting, and ways to look at processes."""

import time

import psutil

KERNELS = """
__global__ void add(float* x, float amount, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += amount;
}
__global__ void spin(volatile float* x) {
    while (x[0] >= 0) {}
}
__global__ void wild(float* x) {
    x[1ll << 33] = 1;
}
"""

HEAD = """
modules: {main: {file: kernels.cu}}
buffers:
  x: {type: f32, shape: n, formula: i}
"""

ADDS = f"""{HEAD}
launches: [{{kernel: add, threads: n, args: [x, amount, n]}}]
expect:
  x: {{formula: x + 1}}
"""
PASSES = f"params: {{n: 8, amount: 1}}{ADDS}"
FAILS = f"params: {{n: 8, amount: 2}}{ADDS}"
SKIPS = f"skip: not today\n{PASSES}"
XFAILS = f"xfail: adds too much\n{FAILS}"
BROKEN = PASSES.replace("buffers", "bufers")


def sizes(*values, amount=1):
    return f"params: {{amount: {amount}}}\nmatrix: {{n: {list(values)}}}{ADDS}"


def spins(timeout, verdict="expect: {x: 0}"):
    launch = f"{{kernel: spin, threads: 1, args: [x], timeout: {timeout}}}"
    return f"params: {{n: 1}}{HEAD}launches: [{launch}]\n{verdict}\n"


def by_python(function):
    return PASSES.replace("{formula: x + 1}", f'{{python: "ref.py:{function}"}}')


def suite(write, **specs):
    """Write the specs beside their kernels, and give the folder."""
    for name, text in specs.items():
        write(f"{name}.yaml", text)
    return write("kernels.cu", KERNELS).parent


def statuses(run):
    return [(case.id, case.status) for case in run.cases]


def workers_of(pid=None):
    children = psutil.Process(pid).children(recursive=True)
    return [child for child in children if _is_worker(child)]


def _is_worker(process):
    try:
        return "specrun.execute.workers.main" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.02)
    return seen
