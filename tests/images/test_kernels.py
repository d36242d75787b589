"""Textures and surfaces as CUDA C++ uses them, rightly and wrongly."""

import pytest

SPEC = """
modules:
  main:
    source: |
      __global__ void run(unsigned long long image, float* out) {{
        int t = threadIdx.x;
        {body}
      }}
arrays:
  plane: {{format: f32, values: [[1, 2], [3, 4]]}}
  layers: {{format: f32, values: [[1, 2], [3, 4]], layered: true}}
  doubles: {{format: f64, channels: 2, values: [[0, 0.5], [0, 1.5]]}}
  blank: {{format: f32, shape: [2, 2]}}
buffers:
  line: {{type: f32, values: [5, 6]}}
  out: {{type: f32, shape: 2}}
launches:
  - {{kernel: run, grid: 1, block: 2, args: [{handle}, out]}}
expect: {{{expect}}}
"""


@pytest.fixture
def run_kernel(run_case):
    def run_kernel(body, handle, expect="out: [0, 0]", device="cpu"):
        return run_case(SPEC.format(body=body, handle=handle, expect=expect), device)

    return run_kernel


@pytest.mark.parametrize(
    ("body", "handle", "expect"),
    [
        (
            "out[t] = tex2D<float>(image, 1.0f, t + 0.5f);",
            "{texture: plane, filter: linear}",
            "out: [1.5, 3.5]",
        ),
        ("out[t] = tex2DLod<float>(image, t, 1, 3.0f);", "{texture: plane}", "out: [3, 4]"),
        ("out[t] = tex1DLayered<float>(image, 1, t);", "{texture: layers}", "out: [2, 4]"),
        ("out[t] = tex1Dfetch<float>(image, t + 1);", "{texture: line}", "out: [6, 0]"),
        ("out[t] = tex2Dgather<float4>(image, 1, 1).x;", "{texture: plane}", "out: [3, 3]"),
        (
            "int4 v = tex1D<int4>(image, t); out[t] = __hiloint2double(v.w, v.z);",
            "{texture: doubles}",
            "out: [0.5, 1.5]",
        ),
        (
            "out[t] = surf2Dread<float>(image, 4, t + 1, cudaBoundaryModeZero);",
            "{surface: plane}",
            "out: [4, 0]",
        ),
        ("surf1DLayeredwrite(9.0f, image, 4, t);", "{surface: layers}", "layers: [[1, 9], [3, 9]]"),
    ],
)
def test_cuda_functions_give_their_values(run_kernel, device, body, handle, expect):
    result = run_kernel(body, handle, expect, device)
    assert (result.status, result.findings) == ("passed", ())


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("out[t] = surf2Dread<float>(image, 0, t + 1);", "out_of_bounds"),
        ("surf2Dwrite(1.0f, image, 8 * t, 0);", "out_of_bounds"),
        ("surf2Dwrite(1.0f, image, t, 0);", "misaligned"),
    ],
)
def test_a_surface_access_that_a_gpu_refuses_is_a_fault(run_kernel, device, body, kind):
    (finding,) = run_kernel(body, "{surface: plane}", device=device).findings
    assert finding.kind == kind
    if device == "cpu":
        assert (finding.buffer, finding.position.line) == ("plane", 6)


@pytest.mark.parametrize(
    ("body", "handle", "words"),
    [
        ("out[t] = tex3D<float>(image, 0, 0, 0);", "{texture: plane}", "three axes"),
        ("out[t] = tex2D<float>(image, 0, 0);", "{texture: layers}", "two axes"),
        ("out[t] = tex1D<float>(image, 0);", "{texture: line}", "one axis"),
        ("out[t] = tex1Dfetch<float>(image, 0);", "{texture: doubles}", "over a buffer"),
        ("out[t] = surf1Dread<float>(image, 0);", "{surface: plane}", "one axis"),
        ("out[t] = tex2D<float>(image, 0, 0);", "{surface: plane}", "not a texture"),
        ("out[t] = surf2Dread<float>(image, 0, 0);", "0", "not a surface"),
    ],
)
def test_the_cpu_device_names_an_image_of_the_wrong_kind(run_kernel, body, handle, words):
    (finding,) = run_kernel(body, handle).findings
    assert words in finding.message


@pytest.mark.parametrize(
    ("body", "handle", "expect", "kind"),
    [
        ("surf2Dwrite((float)t, image, 0, 0);", "{surface: plane}", "plane: [[1, 2], [3, 4]]", "race"),
        ("surf2Dwrite(1.0f, image, 4 * t, 0);", "{surface: blank}", "blank: 1", "unwritten"),
        ("out[t] = fmaxf(0, tex2D<float>(image, t, 0));", "{texture: blank}", "out: 0", "uninitialized"),
    ],
)
def test_arrays_are_checked_like_buffers(run_kernel, body, handle, expect, kind):
    assert [finding.kind for finding in run_kernel(body, handle, expect).findings] == [kind]
