"""Arguments reach the kernel as its signature has them, and what does not fit is refused before launching."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def spec(signature, args, body="", buffers="", expect="out: [1]", before="", extra=""):
    return f"""
        modules:
          main:
            source: |
              {before}
              __global__ void k({signature}, int* out) {{ *out = {body or 1}; }}
        buffers:
          out: {{type: i32, shape: 1}}
          {buffers}
        launches:
          - {{kernel: k, threads: 1, block: 1, args: [{args}, out]}}
        expect:
          {expect}
        {extra}
        """


POINT = "struct Point { float x; short tag; };"
FLOATS = "x: {type: f32, values: [1, 2, 3, 4, 5, 6, 7, 8]}"


@pytest.mark.parametrize(
    ("signature", "args", "holds", "more"),
    [
        ("bool a, signed char b, unsigned short c", "true, -128, 65535", "a && b == -128 && c == 65535", {}),
        ("unsigned long long a", "2 ** 64 - 1", "a == ~0ull", {}),
        ("char a, __int128 b", "1, -(2 ** 100)", "b == -((__int128)1 << 100)", {}),
        ("int a, float b, double c", "8 / 2, 3, 0.1", "a == 4 && b == 3.0f && c == 0.1", {}),
        ("float a, float b", "-inf, nan", "a == -INFINITY && b != b", {}),
        ("char a, float4 v", "1, {f32x4: [1, 2, 3, 4]}", "v.x == 1 && v.w == 4", {}),
        ("Point p", "{Point: {x: 1.5, tag: -2}}", "p.x == 1.5f && p.tag == -2", {"before": POINT}),
        ("Mode m", "2", "m == Mode::c", {"before": "enum class Mode : short { a, b, c };"}),
        ("float* p", "null", "p == nullptr", {}),
        ("const float* p", '"x[2:5]"', "*p == 3", {"buffers": FLOATS}),
        ("float a", '"x[2]"', "a == 3", {"buffers": FLOATS}),
        ("const float* p, size_t n", '{slice: "x[1:4]"}', "*p == 2 && n == 3", {"buffers": FLOATS}),
        ("const float4* p, int n", "{slice: x}", "p[1].x == 5 && n == 2", {"buffers": FLOATS}),
        ("const void* p", "x", "*(float*)p == 1", {"buffers": FLOATS}),
        ("const int* p", "{cast: x}", "*p == 0x3f800000", {"buffers": FLOATS}),
        ("const char* p", "text", "p[1] == 'b'", {"buffers": "text: {type: u8, values: [97, 98]}"}),
        ("const float* p", "which", "*p == 1", {"buffers": FLOATS, "extra": "params: {which: x}"}),
    ],
)
def test_the_kernel_receives_what_the_spec_gives(run_case, device, signature, args, holds, more):
    case = run_case(spec(signature, args, f"({holds})", **more), device)
    assert (case.status, case.findings) == ("passed", ())


@pytest.mark.parametrize(
    ("signature", "args", "says", "more"),
    [
        ("unsigned char a", "256", "0 to 255", {}),
        ("unsigned a", "-1", "0 to 4294967295", {}),
        ("int a", "1.5", "whole number", {}),
        ("bool a", "2", "true or false", {}),
        ("float a", "1e39", "does not fit `a`", {}),
        ("int a", "{u64: 5}", "takes an `int`, but is given u64", {}),
        ("int a", "{f32: 5}", "is given f32", {}),
        ("int a", "null", "is given `null`", {}),
        ("int a", "x", "is given the buffer `x`", {"buffers": FLOATS}),
        ("int a, int b", "1", "Add `out`", {}),
        ("int a", "1, 2", "Remove 1 argument", {}),
        ("float* p", "5", "is not a buffer", {}),
        ("double* p", "x", "{cast: x}", {"buffers": FLOATS}),
        ("unsigned* p", "out", "holds i32", {}),
        ("float* p", '"x[::-1]"', "runs backwards", {"buffers": FLOATS}),
        ("float* p, float n", "{slice: x}", "a slice's length", {"buffers": FLOATS}),
        ("float2 v", "1", "{f32x2: [..., ...]}", {}),
        ("float2 v", "{f32x4: [1, 2, 3, 4]}", "is given f32x4", {}),
        ("cudaTextureObject_t t", "x", "{texture: x}", {"buffers": FLOATS}),
        ("float* p", "{texture: x}", "is given a texture", {"buffers": FLOATS}),
        ("float** p", "table", "leads to f32", {"buffers": "table: {type: ptr, pointers: [out]}"}),
        (
            "Pair p",
            "{Pair: {b: 1, a: 2}}",
            "The kernel has {a: i32, b: i32}",
            {"before": "struct Pair { int a, b; };", "extra": "types: {Pair: {b: i32, a: i32}}"},
        ),
        (
            "Job job",
            "{Job: {data: x}}",
            "the field `data`",
            {"before": "struct Job { double* data; };", "buffers": FLOATS},
        ),
    ],
)
def test_what_does_not_fit_is_refused_at_its_line(run_case, signature, args, says, more):
    case = run_case(spec(signature, args, **more))
    assert case.status == "error"
    assert [(each.kind, each.position.line) for each in case.findings if says in each.message] == [
        ("spec", 10)
    ]


def test_every_wrong_argument_is_reported_at_once(run_case):
    case = run_case(spec("char a, int b, float* c", "300, 0.5, 7"))
    assert len(case.findings) == 3


NAMED = """
    modules:
      main: {source: "__global__ void k(int first, int second, int* out) { *out = first - second; }"}
    buffers:
      out: {type: i32, shape: 1}
    launches:
      - {kernel: k, threads: 1, block: 1, args: %s}
    expect:
      out: [4]
    """


def test_named_arguments_come_in_any_order(run_case, device):
    assert run_case(NAMED % "{out: out, second: 3, first: 7}", device).status == "passed"


@pytest.mark.parametrize(
    ("args", "says"),
    [("{out: out, secnd: 3, first: 7}", "Did you mean `second`?"), ("{out: out, first: 7}", "no `second`")],
)
def test_a_wrong_or_missing_name_is_refused(run_case, args, says):
    (finding,) = run_case(NAMED % args).findings
    assert says in finding.message


PTX = """
    modules:
      main:
        ptx: |
          .version 7.0
          .target sm_75
          .address_size 64
          .visible .entry k(.param .%s value, .param .u64 out) {
            .reg .b32 %%v;
            .reg .b64 %%p;
            ld.param.b32 %%v, [value];
            ld.param.u64 %%p, [out];
            st.b32 [%%p], %%v;
            ret;
          }
    buffers:
      out: {type: i32, shape: 1}
    launches:
      - {kernel: k, threads: 1, block: 1, args: [%s, out]}
    expect:
      out: [-1]
    """


@pytest.mark.parametrize(("declared", "given"), [("u32", "-1"), ("s32", "4294967295"), ("b32", "{i32: -1}")])
def test_ptx_tells_no_sign(run_case, device, declared, given):
    assert run_case(PTX % (declared, given), device).status == "passed"


@pytest.mark.parametrize(
    ("declared", "given", "says"),
    [("b32", "-1", "{i32: -1}"), ("b32", "{i64: -1}", "4 bytes"), ("u32", "{f32: 1}", "is given f32")],
)
def test_ptx_arguments_are_checked_as_far_as_it_tells(run_case, declared, given, says):
    (finding,) = run_case(PTX % (declared, given)).findings
    assert says in finding.message


C_TYPES = {
    "signed char": "i1",
    "unsigned short": "<u2",
    "int": "<i4",
    "unsigned long long": "<u8",
    "float": "<f4",
    "double": "<f8",
}
VECTORS = {"char3": ("i8x3", "i1", 3), "short2": ("i16x2", "<i2", 2), "float4": ("f32x4", "<f4", 4)}


@settings(derandomize=True, max_examples=12, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(st.sampled_from([*C_TYPES, *VECTORS]), st.integers(0, 100)), min_size=1, max_size=12)
)
def test_any_signature_receives_the_bytes_that_numpy_gives(run_case, device, parameters):
    args, want = [], b""
    for ctype, number in parameters:
        name, dtype, lanes = VECTORS.get(ctype) or (None, C_TYPES[ctype], 1)
        numbers = list(range(number, number + lanes))
        args.append(f"{{{name}: {numbers}}}" if name else str(number))
        want += np.array(numbers, dtype).tobytes()
    signature = "".join(f"{ctype} p{at}, " for at, (ctype, _) in enumerate(parameters))
    body = " ".join(
        f"memcpy(out, &p{at}, sizeof p{at}); out += sizeof p{at};" for at in range(len(parameters))
    )
    case = run_case(
        f"""
        modules:
          main: {{source: "__global__ void k({signature}unsigned char* out) {{ {body} }}"}}
        buffers:
          out: {{type: u8, shape: {len(want)}}}
        launches:
          - {{kernel: k, threads: 1, block: 1, args: [{", ".join(args)}, out]}}
        expect:
          out: {list(want)}
        """,
        device,
    )
    assert (case.status, case.findings) == ("passed", ())


WRITES_TO_CONST = """
    modules:
      main: {source: "__global__ void k(const int* x, int* y) { *y = 1; *(int*)x = 1; }"}
    buffers:
      x: {type: i32, values: [5]%s}
      y: {type: i32, shape: 1}
    launches:
      - {kernel: k, threads: 1, block: 1, args: [x, y]}
      - {kernel: k, threads: 1, block: 1, args: [x, %s]}
    expect:
      y: [1]
    """


def test_a_buffer_passed_only_as_const_must_not_change(run_case, device):
    (finding,) = run_case(WRITES_TO_CONST % ("", "y"), device).findings
    assert (finding.kind, finding.buffer) == ("modified", "x")


@pytest.mark.parametrize("way", [("", "x"), (", access: write", "y")])
def test_a_buffer_that_is_also_writable_may_change(run_case, device, way):
    assert run_case(WRITES_TO_CONST % way, device).status == "passed"


def test_an_empty_view_at_the_end_of_a_buffer_points_past_its_last_element(run_case, device):
    case = run_case(
        """
        modules:
          main: {source: "__global__ void length(int* first, int* last, int* y) { *y = last - first; }"}
        buffers:
          x: {type: i32, shape: [2, 4], fill: 0}
          y: {type: i32, shape: 1}
        launches: [{kernel: length, grid: 1, block: 1, args: [x, "x[2:]", y]}]
        expect: {y: [8]}
        """,
        device,
    )
    assert case.status == "passed"
