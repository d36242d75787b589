"""Tensor maps reach a kernel however it takes them, and one that the driver would refuse is an error."""

import json

import pytest
import yaml

from specrun.dtypes import SCALARS, TENSOR_MAP, lay_out
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.spec.cases import load
from specrun.target import cpu_target
from tests.conformance.tensor_maps import MAPS, RECORDING

SOURCE = """
#include <cuda.h>
struct Job { int row; CUtensorMap map; };
__device__ void fetch(const CUtensorMap* map, int row, int* y) {
  __shared__ __align__(128) int tile[8];
  __shared__ long long full;
  unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&full);
  asm volatile("{ .reg .pred p; mbarrier.init.shared.b64 [%2], 1;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 32;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, %3}], [%2];"
      "L: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra L; }"
      ::"r"(to), "l"(map), "r"(barrier), "r"(row) : "memory");
  for (int n = 0; n < 8; n++) y[n] = tile[n];
}
__global__ void direct(char, const __grid_constant__ CUtensorMap map, int* y) { fetch(&map, 1, y); }
__global__ void field(const __grid_constant__ Job job, int* y) { fetch(&job.map, job.row, y); }
__global__ void pointed(const CUtensorMap* maps, int* y) { fetch(maps + 1, 1, y); }
"""
MAP = "{tensor_map: x, box: [2, 4]}"


def spec(kernel, args, y="0", x="{type: i32, shape: [4, 8], formula: i}", more=""):
    text = f"""
        requires: {{compute: 9.0}}
        types:
          Job: {{row: i32, map: tensor_map}}
        buffers:
          x: {x}
          y: {{type: i32, shape: 8}}
          {more}
        launches:
          - {{kernel: {kernel}, grid: 1, block: 1, args: [{args}, y]}}
        expect:
          y: {y}
        """
    return yaml.safe_dump({"modules": {"main": {"source": SOURCE}}} | yaml.safe_load(text), sort_keys=False)


WHOLE = "[12, 13, 14, 15, 20, 21, 22, 23]"
WAYS = {
    "a parameter": spec("direct", f"0, {MAP}", WHOLE),
    "a field": spec("field", f"{{Job: {{row: 1, map: {MAP}}}}}", WHOLE),
    "a buffer": spec("pointed", "maps", WHOLE, more=f"maps: {{type: tensor_map, values: [{MAP}, {MAP}]}}"),
    "a view": spec("direct", '0, {tensor_map: "x[2:, :6]", box: [2, 4]}', "[28, 29, 0, 0, 0, 0, 0, 0]"),
    "its own layout": spec(
        "direct",
        '0, {tensor_map: "x[4:]", shape: [3, 6], strides: [12, 1], box: [2, 4]}',
        "[20, 21, 0, 0, 32, 33, 0, 0]",
        x="{type: i32, shape: 34, formula: i}",
    ),
    "steps": spec(
        "direct",
        "0, {tensor_map: x, box: [4, 4], element_strides: [2, 1]}",
        "[12, 13, 14, 15, 28, 29, 30, 31]",
    ),
}


@pytest.mark.parametrize("text", WAYS.values(), ids=WAYS)
def test_the_kernel_receives_the_map(run_case, device, text):
    case = run_case(text, device)
    assert (case.status, case.findings) == ("passed", ())


@pytest.mark.parametrize(
    ("argument", "says"),
    [
        ("x", "tensor_map"),
        ("{tensor_map: x, box: [4]}", "`box` has 1 number, but `x` has 2 axes"),
        ("{tensor_map: x, box: [2, 3]}", "a row of a box is a multiple of 16 bytes"),
        ("{tensor_map: x, box: [300, 4]}", "`box` cannot contain 300"),
        ("{tensor_map: x, box: [2, 16], swizzle: 32}", "more than its `swizzle`"),
        ("{tensor_map: x, box: [2, 4], swizzle: 16}", "`swizzle` cannot be `16`"),
        ("{tensor_map: x, box: [2, 4], fill: nan}", "`fill: nan` needs floats"),
        ("{tensor_map: x, box: [2, 4], element_strides: [1, 2]}", "ignores the last number"),
        ('{tensor_map: "x[:, 1:]", box: [2, 4]}', "starts at a multiple of 16 bytes"),
        ("{tensor_map: x, shape: [3, 8], strides: [16, 1], box: [2, 4]}", "reaches over 40 elements"),
        ("{tensor_map: x, strides: [8], box: [2, 4]}", "do not fit the shape"),
        ("{tensor_map: x, shape: [0, 8], box: [2, 4]}", "cannot have the shape"),
        ('{tensor_map: "x[:, ::2]", box: [2, 4]}', "needs a contiguous last axis"),
    ],
)
def test_a_wrong_map_is_refused(run_case, argument, says):
    (finding,) = run_case(spec("direct", f"0, {argument}")).findings
    assert finding.kind == "spec" and says in finding.message


@pytest.mark.parametrize(("bindings", "offset", "size"), [("12.9.4", 64, 192), ("13.0.3", 128, 256)])
def test_a_field_is_aligned_as_in_the_cuda_h_of_the_installed_version(monkeypatch, bindings, offset, size):
    monkeypatch.setattr("importlib.metadata.version", {"cuda-bindings": bindings}.get)
    job = lay_out("Job", [("row", SCALARS["i32"]), ("map", TENSOR_MAP)])
    assert (job.fields[1].offset, job.size) == (offset, size)


def test_a_spec_accepts_the_maps_that_the_driver_accepts(write):
    def is_accepted(each):
        start = each.offset // each.element_size
        argument = {
            "tensor_map": f"x[{start}:]" if start else "x",
            "box": list(each.box),
            "element_strides": list(each.element_strides),
            "swizzle": each.swizzle or "none",
            "fill": "nan" if each.fills_nan else "zero",
        }
        x = {"type": each.type, "shape": list(each.shape), "fill": 0}
        text = spec("direct", f"0, {json.dumps(argument)}", x=json.dumps(x))
        (case,) = load(str(write("spec.yaml", text)), {})
        return isinstance(plan_case(case, cpu_target()), Plan)

    recorded = zip(MAPS, json.loads(RECORDING.read_text()), strict=True)
    assert [each for each, accepted in recorded if is_accepted(each) != accepted] == []


def test_explain_shows_the_map(write, command):
    assert "box" in command("explain", write("spec.yaml", WAYS["a parameter"])).stdout
