"""The exported program's checks, on the host, give specrun's verdicts for right and wrong kernels."""

import pytest

import specrun
from tests.export.projects import LAYOUT_CASES, LAYOUTS

SPEC = """
types:
  Pair: {{key: u8, value: f32x2}}
modules:
  main:
    source: |
      struct Pair {{ unsigned char key; float2 value; }};
      __global__ void k(const float* x, float* y, int* count, Pair* p) {{
        int t = threadIdx.x;
        {body}
      }}
buffers:
  x: {{type: f32, values: [1, 2, 3, 4, 5, 6, 7, 8]}}
  y: {{like: x}}
  count: {{type: i32, shape: 1}}
  p: {{type: Pair, shape: 8, fields: {{key: {{formula: i}}, value: {{formula: "[1e-6, 1e6] * x[:, None]"}}}}}}
launches:
  - {{kernel: k, grid: 1, block: 8, args: [x, y, count, p]{launch}}}
{checks}
"""
COPY = "y[t] = x[t];"
KEEP = "if (t < 3) y[t] = x[2 - t]; *count = %d;"
KEPT = 'expect: {"y[:count[0]]": {formula: "x[:3]", order: any}}'
NEAR = "y[t] = x[t] + (t < 2 ? 0.004f : 0);"
TURN = "Pair q = p[7 - t]; __syncthreads(); q.value.x *= %s; p[t] = q;"
TURNED = "expect: {p: {formula: p, order: any, rtol: 1e-3}}"

CASES = {
    "within the default": ("y[t] = x[t] * 1.000005f;", "expect: {y: {formula: x}}", "passed"),
    "past the default": ("y[t] = x[t] * 1.00003f;", "expect: {y: {formula: x}}", "failed mismatch"),
    "nan": ('y[t] = t ? x[t] : nanf("");', "expect: {y: {formula: x, atol: 1e30}}", "failed mismatch"),
    "given tolerances": (
        NEAR,
        """expect:
  y: {formula: x, atol: 0.005}
  "y[:]": {formula: x, decimals: 2}
  "y[0:]": {formula: x, ulp: 40000}
  "y[:8]": {formula: x, allow_mismatch: 25%}
  "y[2:]": {same_as: "x[2:]", exact: true}
  x: unchanged""",
        "passed",
    ),
    "too many mismatches": (NEAR, "expect: {y: {formula: x, allow_mismatch: 1}}", "failed mismatch"),
    "a view that results decide": (KEEP % 3, KEPT, "passed"),
    "a view that is too short": (KEEP % 2, KEPT, "failed mismatch"),
    "a view beyond its buffer": (KEEP % 9, KEPT, "failed mismatch"),
    "a count below zero": (KEEP % -5, KEPT, "failed mismatch"),
    "an index that results put out of range": (
        "*count = 8;",
        "assert: ['x[count[0]] > 0']",
        "failed assertion",
    ),
    "an index that is always out of range": ("*count = 0;", "assert: ['x[8] > count[0]']", "error spec"),
    "structs in any order": (TURN % "1.0001f", TURNED, "passed"),
    "a small component is wrong": (TURN % "1.1f", TURNED, "failed mismatch"),
    "unwritten": ("if (t) y[t] = x[t];", "expect: {y: {formula: x}}", "failed unwritten"),
    "unwritten in an assert": ("if (t) y[t] = 1;", "assert: ['not any(y > 1e38)']", "failed unwritten"),
    "unwritten on both sides": ("", 'expect: {"y[:4]": {same_as: "y[4:]"}}', "failed unwritten"),
    "the poison written rightly": ("*count = 0xa5a5a5a5;", "expect: {count: [-1515870811]}", "passed"),
    "a const input changed": (COPY + "((float*)x)[t] = 0;", "expect: {y: {formula: x}}", "failed modified"),
    "a formula over final": (
        COPY + "*count = 5;",
        'expect: {"y[:count[0]]": {formula: "final(count)[0] + i - 4"}}',
        "passed",
    ),
    "a check that cannot fail": (
        "y[t] = p[t].value.y * 1.000001f;",
        "expect: {p.value.y: {same_as: y}}",
        "error spec",
    ),
    "printed": ('if (t < 2) printf("t=%d \\n", t);', "expect_printed: [t=1, t=0]", "passed"),
    "printed twice": ('if (t < 2) printf("t\\n");', "expect_printed: [t]", "failed printed"),
    "an expected fault": ("__trap();", "expect_fault: trap", "passed"),
    "no fault": (COPY, "expect_fault: trap", "failed no_fault"),
    "xfail": (NEAR, "xfail: known\nexpect: {y: {formula: x}}", "xfailed mismatch"),
    "xfail of another kind": (
        NEAR,
        "xfail: {reason: a, kind: trap}\nassert: ['all(y == x)']",
        "failed assertion",
    ),
    "a pass under xfail": (COPY, "xfail: known\nexpect: {y: {formula: x}}", "failed unexpected_pass"),
    "no golden": (COPY, "xfail: known\nexpect: {y: golden}", "failed golden_missing"),
}


def spec_of(body, checks, launch=""):
    return SPEC.format(body=body, checks=checks, launch=launch)


@pytest.mark.parametrize(("body", "checks", "verdict"), CASES.values(), ids=CASES)
def test_the_program_gives_specruns_verdict(body, checks, verdict, write, replayed, agree):
    spec = write("spec.yaml", spec_of(body, checks))
    assert agree(replayed(spec), spec, "cpu") == verdict


@pytest.mark.parametrize(("line", "verdict"), LAYOUT_CASES.values(), ids=LAYOUT_CASES)
def test_strides_offsets_and_four_bit_values_are_read_as_in_specrun(line, verdict, write, replayed, agree):
    spec = write("spec.yaml", LAYOUTS % line)
    assert agree(replayed(spec), spec, "cpu") == verdict


def test_a_check_within_a_loop_fails_in_its_iteration(write, replayed, agree):
    launch = ", for: {step: range(4)}, assert: ['p.key[0] != 3 or step > 5']"
    spec = write("spec.yaml", spec_of("p[t].key++;", "", launch))
    program = replayed(spec)
    assert agree(program, spec, "cpu") == "failed assertion"
    assert "step=2" in program.stdout


def test_a_changed_kernel_is_checked_against_its_golden(write, replayed, agree):
    specrun.apply([write("spec.yaml", spec_of(COPY, "expect: {y: golden}"))], device="cpu", update=True)
    spec = write("spec.yaml", spec_of(NEAR, "expect: {y: golden}"))
    program = replayed(spec)
    assert agree(program, spec, "cpu") == "failed mismatch"
    assert "2 of 8 values of `y` are wrong" in program.stdout
