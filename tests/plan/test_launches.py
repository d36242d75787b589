"""Geometry, loops, modules and conditions: what a launch comes to, and what is refused."""

import pytest

SHAPE = """
    params: {pair: [3, 5]}
    modules:
      main:
        source: |
          __global__ void %s shape(unsigned* out) {
            out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
            out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
          }
    buffers:
      out: {type: u32, shape: 6}
    launches:
      - {kernel: shape, args: [out], %s}
    expect:
      out: %s
    """


@pytest.mark.parametrize(
    ("geometry", "want"),
    [
        ("threads: 257", [2, 1, 1, 256, 1, 1]),
        ("threads: [17, 16]", [2, 1, 1, 16, 16, 1]),
        ("threads: [9, 8, 9]", [2, 1, 3, 8, 8, 4]),
        ("threads: [10, 3], block: 4", [3, 3, 1, 4, 1, 1]),
        ("grid: pair, block: [1, 2, 3]", [3, 5, 1, 1, 2, 3]),
    ],
)
def test_threads_round_up_to_whole_blocks(run_case, device, geometry, want):
    assert run_case(SHAPE % ("", geometry, want), device).status == "passed"


@pytest.mark.parametrize(
    ("attribute", "geometry", "says"),
    [
        ("", "grid: 1, block: [64, 32]", "1,024"),
        ("", "grid: 1, block: [1, 1, 65]", "along z"),
        ("", "grid: 1, block: 0", "1 or more"),
        ("", "threads: -1", "0 or more"),
        ("", "threads: 1000 / 256", "cdiv"),
        ("", "grid: [1, 65536], block: 1", "65,535"),
        ("", "threads: 1, shared: 232449", "232,448"),
        ("", "grid: 3, block: 1, cluster: 2", "does not divide"),
        ("", "grid: 32, block: 1, cluster: 32", "at most 16"),
        ("", "grid: 265, block: 1024, cooperative: true", "only 264 fit"),
        ("", "threads: 1, timeout: 0", "seconds"),
        ("", "threads: 1, repeat: -1", "0 or more"),
        ("", "threads: 1, for: {step: 4}", "range(4)"),
        ("", "threads: 1, module: mian", "Did you mean `main`?"),
        ("__launch_bounds__(128)", "threads: 1000, block: 256", "`block: 128`"),
    ],
)
def test_what_cuda_would_refuse_is_a_mistake_in_the_spec(run_case, attribute, geometry, says):
    (finding,) = run_case(SHAPE % (attribute, geometry, 0)).findings
    assert (finding.kind, finding.position.line) == ("spec", 12)
    assert says in finding.message


DIGITS = """
    modules:
      main:
        source: |
          __global__ void append(long long* n, int digit) { *n = *n * 10 + digit; }
          __global__ void next(const long long* from, long long* to) { *to = *from + 1; }
    buffers:
      n: {type: i64, values: [9]}
      other: {type: i64, values: [0]}
    x-one: &one {kernel: append, grid: 1, block: 1}
    launches:
      - %s
    expect:
      n: [%s]
    """


@pytest.mark.parametrize(
    ("launch", "want"),
    [
        ("{<<: *one, args: [n, 1], repeat: 3}", 9111),
        ("{<<: *one, args: [n, d], for: {d: [3, 1, 2]}}", 9312),
        ("{<<: *one, args: [n, d], for: {d: range(6)}, if: d % 2}", 9135),
        ("{<<: *one, args: [n, a + b], for: {a: [2, 4], b: range(a // 2)}}", 9245),
        ("{for: {d: [1, 2]}, launches: [{<<: *one, args: [n, d]}, {<<: *one, args: [n, 0]}]}", 91020),
        (
            "{kernel: next, grid: 1, block: 1, for: {s: range(4)},"
            " args: [other if s % 2 else n, n if s % 2 else other]}",
            13,
        ),
    ],
)
def test_loops_launch_in_order(run_case, device, launch, want):
    case = run_case(DIGITS % (launch, want), device)
    assert (case.status, case.findings) == ("passed", ())


def test_a_check_within_a_loop_names_the_pass_that_broke_it(run_case, device):
    launch = '{<<: *one, args: [n, d], for: {d: [1, 7, 1]}, assert: ["n[0] % 10 == 1"]}'
    (finding,) = run_case(DIGITS % (launch, 9171), device).findings
    assert finding.kind == "assertion"
    assert "d=7" in finding.launch


@pytest.mark.parametrize(
    "launch",
    [
        "{<<: *one, args: [n, 1], repeat: 100001}",
        "{<<: *one, args: [n, 1], for: {a: range(100001)}}",
        "{repeat: 1000, launches: [{<<: *one, args: [n, 1], repeat: 1000}]}",
    ],
)
def test_too_many_launches_are_refused(run_case, launch):
    assert [finding.kind for finding in run_case(DIGITS % (launch, 0)).findings] == ["limit"]


def test_zero_threads_launch_nothing_and_say_so(run_case, device):
    case = run_case(DIGITS % ("{kernel: append, threads: 0, args: [n, 1]}", 9), device)
    assert case.status == "passed"
    assert "zero threads" in case.notes[0]


TWO_MODULES = """
    modules:
      a: {source: "__global__ void put(int* y) { *y = 1; } __global__ void only(int* y) { *y = 3; }"}
      b: {source: "__global__ void put(int* y) { *y = VALUE; }", defines: {VALUE: "{{ 4 / 2 }}"}}
    buffers:
      y: {type: i32, shape: 1}
    launches:
      - {%s, threads: 1, args: [y]}
    expect:
      y: [%s]
    """


@pytest.mark.parametrize(("launch", "want"), [("kernel: put, module: b", 2), ("kernel: only", 3)])
def test_a_kernel_is_found_among_several_modules(run_case, device, launch, want):
    assert run_case(TWO_MODULES % (launch, want), device).status == "passed"


def test_a_kernel_in_two_modules_needs_its_module_named(run_case):
    (finding,) = run_case(TWO_MODULES % ("kernel: put", 1)).findings
    assert "`module: a`" in finding.mend


VARIABLES = """
    matrix: {turn: [1, 2]}
    modules:
      main:
        source: |
          __constant__ int steps[4];
          __device__ int total = 100;
          __global__ void add(int* y) { total += steps[1]; *y = total; }
    buffers:
      steps: {%s}
      y: {type: i32, shape: 1}
    launches:
      - {kernel: add, threads: 1, block: 1, args: [y], repeat: 2}
    expect:
      y: [114]
    """


def test_each_case_starts_from_fresh_module_variables(run_spec, device):
    cases = run_spec(VARIABLES % "type: i32, values: [0, 7], symbol: steps", device)
    assert [case.status for case in cases] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("buffer", "says"),
    [
        ("type: i32, values: [0, 7], symbol: stpes", "no module has a variable"),
        ("type: f32, values: [0, 7], symbol: steps", "holds f32"),
        ("type: i32, shape: 5, fill: 7, symbol: steps", "16 bytes"),
    ],
)
def test_a_symbol_must_fit_its_variable(run_spec, buffer, says):
    assert says in run_spec(VARIABLES % buffer)[0].findings[0].message


@pytest.mark.parametrize(
    ("line", "status", "reason"),
    [
        ("requires: {device: cuda}", "skipped", "needs a GPU"),
        ("requires: {compute: 10.0}", "skipped", "needs compute capability 10.0"),
        ("requires: {memory: 900TiB}", "skipped", "needs 900 TiB"),
        ("requires: {device: cpu, compute: 9.0, memory: 1MiB}", "passed", ""),
        ("skip: not today", "skipped", "not today"),
        ("skip: {reason: slow, device: cuda}", "passed", ""),
        ("skip: {reason: slow, if: 1 > 2}", "passed", ""),
    ],
)
def test_conditions_skip_a_case_with_the_reason(run_case, line, status, reason):
    case = run_case(TWO_MODULES % ("kernel: only", 3) + line)
    assert case.status == status
    assert reason in case.reason


@pytest.mark.parametrize(("limit", "status"), [("23", "error"), ("24", "passed")])
def test_the_memory_limit_counts_a_cases_buffers(run_case, limit, status):
    case = run_case(SHAPE % ("", "grid: 1, block: 1", 1), memory_limit=int(limit))
    assert case.status == status


def test_a_missing_file_names_the_nearest_one(run_case, write):
    write("saxpy.cu", "")
    case = run_case("modules: {main: {file: saxpi.cu}}\nexpect_printed: []")
    assert any("Did you mean `saxpy.cu`?" in finding.message for finding in case.findings)


def test_a_loop_runs_over_the_names_of_kernels_and_buffers(run_case):
    case = run_case("""
        modules:
          main: {source: "__global__ void inc(int* p) { *p += 1; } __global__ void dbl(int* p) { *p *= 2; }"}
        buffers:
          a: {type: i32, values: [1]}
          b: {type: i32, values: [5]}
        launches:
          - {for: {step: [inc, dbl], data: [a, b]}, kernel: "{{ step }}", grid: 1, block: 1, args: [data]}
        expect: {a: 4, b: 12}
        """)
    assert case.status == "passed", case.findings


@pytest.mark.parametrize(("size", "says"), [("228KiB", "233,472"), ("48KB", "`shared: 48KiB`")])
def test_shared_memory_may_be_given_in_kibibytes(run_case, size, says):
    (finding,) = run_case(SHAPE % ("", f"grid: 1, block: 1, shared: {size}", 1)).findings
    assert says in finding.message


def test_two_modules_of_the_same_code_keep_their_variables_apart(run_case, write, device):
    write("count.cu", "__device__ int calls; __global__ void count(int* out) { *out = ++calls; }")
    spec = """
        modules: {a: {file: count.cu}, b: {file: count.cu}}
        buffers:
          out: {type: i32, shape: 1}
        launches:
          - {module: a, kernel: count, grid: 1, block: 1, args: [out]}
          - {module: b, kernel: count, grid: 1, block: 1, args: [out]}
        expect: {out: 1}
        """
    assert run_case(spec, device).status == "passed"


@pytest.mark.parametrize(
    "loops",
    [
        "for: {a: range(100000), b: range(100000)}, if: a < 0",
        "for: {a: range(100000), b: range(100000), c: range(0)}",
        "for: {a: range(100000)}, launches: [{for: {b: range(100000)}, if: b < 0, kernel: k, threads: 1}]",
    ],
)
def test_loops_that_launch_nothing_are_limited_too(run_case, loops):
    kernel = "" if "launches" in loops else ", kernel: k, threads: 1"
    case = run_case(f"""
        modules: {{main: {{source: "__global__ void k() {{}}"}}}}
        launches: [{{{loops}{kernel}}}]
        expect_printed: []
        """)
    assert [(finding.kind, "iterations" in finding.title) for finding in case.findings] == [("limit", True)]
