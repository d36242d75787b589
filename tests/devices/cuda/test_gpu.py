"""What only a real GPU can show: guard zones, recovery from faults, clusters, the sanitizer."""

import pytest

from specrun.devices.cuda.probe import gpus
from specrun.devices.cuda.sanitizer import find_sanitizer

pytestmark = pytest.mark.gpu

STRAY = """
    modules:
      main: {source: "__global__ void k(const %(c)s* x, %(c)s* y, long long n) { %(body)s }"}
    buffers:
      x: {type: %(c)s, shape: %(n)s, fill: 1}
      y: {type: %(c)s, shape: %(n)s, fill: 1}
    launches:
      - {kernel: k, grid: 1, block: 1, args: [x, y, %(n)s], repeat: %(repeat)s}
    expect:
      y: unchanged
    """


def stray(body, c="float", n=100, repeat=1):
    return STRAY % {"body": body, "c": c, "n": n, "repeat": repeat}


@pytest.mark.parametrize(
    ("spec", "index"),
    [
        (stray("y[n] = 0;"), 100),
        (stray("y[-1] = 0;"), -1),
        (stray("y[n + 1000] = 0;"), 1100),
        (stray("y[n] = x[n];"), 100),
        (stray("y[n] = x[n];", "unsigned char"), 100),
        (stray("y[n] += x[0] - 1;"), 100),
        (stray("y[n] += x[0] - 1;", "double"), 100),
        (stray("y[n] = 0;", n=3_000_000), 3_000_000),
        (stray("static int calls; if (++calls == 50) y[n] = 0;", repeat=60), 100),
    ],
)
def test_guard_zones_show_a_near_write(run_case, spec, index):
    (finding,) = run_case(spec, "cuda").findings
    assert (finding.kind, finding.buffer, finding.first_index) == ("out_of_bounds", "y", (index,))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("y[n << 36] = 0;", "out_of_bounds"),
        ("*(float*)((char*)y + n / 100) = 0;", "misaligned"),
        ("__trap();", "trap"),
        ("assert(n < 5);", "trap"),
    ],
)
def test_a_fault_fails_its_own_case_only(run_spec, body, kind):
    cases = run_spec(stray(body) + "---\n    name: after" + stray(""), "cuda")
    assert [finding.kind for finding in cases[0].findings] == [kind]
    assert cases[1].status == "passed"


def test_a_failed_assert_names_its_line_and_thread(run_case):
    (finding,) = run_case(stray("assert(n < 5);"), "cuda").findings
    assert "n < 5" in finding.title
    assert (finding.position.line, finding.thread) == (2, (0, 0, 0))


@pytest.mark.parametrize("size", [2, 16])
def test_blocks_of_a_cluster_read_each_others_shared_memory(run_case, size):
    if gpus()[0].compute < (9, 0):
        pytest.skip("clusters need compute capability 9.0")
    case = run_case(
        f"""
        requires: {{compute: 9.0}}
        modules:
          main:
            source: |
              #include <cooperative_groups.h>
              __global__ void swap(int* y) {{
                __shared__ int mine;
                auto cluster = cooperative_groups::this_cluster();
                mine = blockIdx.x;
                cluster.sync();
                y[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % {size});
                cluster.sync();
              }}
        buffers:
          y: {{type: i32, shape: 32}}
        launches:
          - {{kernel: swap, grid: 32, block: 1, cluster: {size}, args: [y]}}
        expect:
          y: {{formula: i // {size} * {size} + (i + 1) % {size}}}
        """,
        "cuda",
    )
    assert case.status == "passed", case.findings


def test_no_printed_line_is_dropped(run_case):
    case = run_case(
        """
        modules:
          main: {source: '__global__ void k(int* y) { printf("%d\\n", blockIdx.x); *y = 1; }'}
        buffers:
          y: {type: i32, shape: 1}
        launches:
          - {kernel: k, grid: 50000, block: 1, args: [y]}
        expect:
          y: [1]
        """,
        "cuda",
    )
    assert sorted(map(int, case.printed.split())) == list(range(50000))


def test_a_cases_memory_is_freed_when_it_ends(run_spec):
    """Together the cases take more than any GPU has."""
    cases = run_spec(
        """
        matrix: {turn: range(100)}
        requires: {memory: 6GiB}
        modules:
          main: {source: "__global__ void k(char* big, int* y) { *y = 1; }"}
        buffers:
          big: {type: i8, shape: 4 * 2 ** 30 + turn * 2 ** 22}
          y: {type: i32, shape: 1}
        launches:
          - {kernel: k, threads: 1, args: [big, y]}
        expect:
          y: [1]
        """,
        "cuda",
        jobs=1,
    )
    assert {case.status for case in cases} == {"passed"}


SANITIZED = """
    modules:
      main:
        source: |
          __global__ void k(const int* x, int* y) {
            __shared__ int tile[64];
            %s
            y[threadIdx.x] = 1;
          }
    buffers:
      x: {type: i32, shape: 64, fill: 0}
      y: {type: i32, shape: 64}
    launches:
      - {kernel: k, grid: 1, block: 64, args: [x, y]}
    expect:
      y: {fill: 1}
    """

needs_sanitizer = pytest.mark.skipif(not find_sanitizer(), reason="needs compute-sanitizer")


@needs_sanitizer
@pytest.mark.parametrize(
    ("line", "kind", "buffer"),
    [
        ("if (x[threadIdx.x + 1] == 12345) return;", "out_of_bounds", "x"),
        (
            "tile[threadIdx.x] = x[threadIdx.x] + threadIdx.x; if (tile[63 - threadIdx.x] == 99) return;",
            "race",
            None,
        ),
        ("__syncwarp(0xffff + x[0]);", "barrier", None),
    ],
)
def test_the_sanitizer_finds_what_a_plain_run_lets_pass(run_case, line, kind, buffer):
    finding = run_case(SANITIZED % line, "cuda", sanitize=True).findings[0]
    assert (finding.kind, finding.buffer, finding.position.line) == (kind, buffer, 6)


@needs_sanitizer
def test_the_sanitizer_passes_a_correct_kernel(run_case):
    line = "tile[threadIdx.x] = x[threadIdx.x]; __syncthreads(); if (tile[63 - threadIdx.x]) return;"
    assert run_case(SANITIZED % line, "cuda", sanitize=True).status == "passed"


def test_bench_keeps_the_shared_memory_limit_of_an_earlier_launch(write, command):
    spec = """
        modules:
          main:
            source: |
              __global__ void k(int* y, int last) {
                extern __shared__ volatile int s[];
                s[last] = last, *y = s[last];
              }
        buffers: {y: {type: i32, shape: 1}}
        launches:
          - {kernel: k, grid: 1, block: 1, shared: 64000, args: [y, 15999]}
          - {kernel: k, grid: 1, block: 1, shared: 52000, args: [y, 12999]}
        expect: {y: 12999}
        """
    run = command("bench", write("shared.yaml", spec))
    assert run.returncode == 0, run.stdout


@needs_sanitizer
def test_a_clean_run_under_the_sanitizer_has_no_warning(run_case):
    assert (
        run_case(SANITIZED % "tile[threadIdx.x] = 0;", "cuda", sanitize=True, strict=True).status == "passed"
    )


def test_processes_that_share_a_suite_each_get_a_gpu():
    from specrun.execute.workers.local_backend import device_for_process, find_devices

    ordinals = find_devices("cuda", False).ordinals
    chosen = {device_for_process("auto", number) for number in range(len(ordinals) + 1)}
    assert chosen == {f"cuda:{ordinal}" for ordinal in ordinals} and device_for_process("cpu", 1) == "cpu"
