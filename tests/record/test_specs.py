"""From captures that a GPU made of tests/record/programs to specs, which are replayed on the cpu device."""

import lzma
import re
import shutil
import struct
import tarfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import yaml

import specrun
from specrun.dtypes import SCALARS, c_array, lay_out
from specrun.kernels.module import ModuleSource, Parameter, pointer_type
from specrun.record import report
from specrun.record.captures import CapturedRegion, launches_in
from specrun.record.specs.buffers import describe_buffer
from specrun.record.specs.code import KernelCode, base_name
from specrun.record.specs.drafting import DraftChoices, SpecInputs, draft_spec
from specrun.record.specs.pointers import PointerUse
from specrun.record.specs.replay import SpecSettings, record_spec
from specrun.results import Position
from specrun.scaffold.kernel_lookup import open_module
from specrun.target import cpu_target
from tests.record.recordings import CAPTURES, PROGRAMS


class Workspace:
    """A copy of the programs and their captures. All tests share one, so that the sources compile once."""

    def __init__(self, folder):
        self.folder = shutil.copytree(PROGRAMS, folder / "programs")
        with tarfile.open(CAPTURES) as archive:
            archive.extractall(self.folder, filter="data")
        (self.folder / "specs").mkdir()
        self.record = cache(self._record)

    def launch(self, kind, kernel, is_last=False):
        found = [each for each in launches_in(self.folder / kind) if base_name(each.read()) == kernel]
        return found[-1 if is_last else 0]

    def _record(self, kind, kernel, source=None, is_last=False):
        sources = [open_module(self.folder / source, [], [], None, True)] if source else []
        settings = SpecSettings(self.folder / "specs", sources, cpu_target())
        return record_spec(self.launch(kind, kernel, is_last), settings)

    def spec(self, *arguments):
        recorded = self.record(*arguments)
        assert recorded.spec, recorded.reason
        return yaml.safe_load(recorded.spec.read_text())

    def edited(self, source, old, new):
        text = (self.folder / source).read_text()
        assert old in text
        (self.folder / f"edited_{source}").write_text(text.replace(old, new))
        return f"edited_{source}"

    def files(self):
        return sorted((self.folder / "specs").rglob("*"))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("record"))


def arguments_of(spec):
    return spec["launches"][0]["args"]


def test_a_spec_has_named_arguments_and_the_programs_data(workspace):
    spec = workspace.spec("nvcc", "saxpy", "kernels.cu")
    arguments = {"a": 1.1, "x": "x", "y": "y", "n": 100}
    assert spec["launches"] == [{"kernel": "saxpy", "grid": 1, "block": 128, "args": arguments}]
    path = workspace.record("nvcc", "saxpy", "kernels.cu").spec
    x, y = (np.load(path.parent / spec["buffers"][name]["file"]) for name in "xy")
    assert x.dtype == np.float32 and np.array_equal(x, np.arange(1, 301) / 4)
    golden = next(path.with_suffix(".golden").glob("*/y-0-100-*.npy"))
    np.testing.assert_allclose(np.load(golden), (1.1 * x + y)[:100], rtol=1e-6)


def test_structs_keep_their_pointers_and_only_changed_variables_are_set(workspace):
    spec = workspace.spec("nvcc", "ops::filter", "kernels.cu")
    job = {"in": "in[8:]", "length": 32, "out": "out", "range": [-6, 7]}
    assert arguments_of(spec) == {"job": {"Job<float>": job}}
    assert {each.get("symbol") for each in spec["buffers"].values()} == {None, "ops::weights", "ops::calls"}
    assert spec["buffers"]["out"] == {"type": "f32", "shape": 32}
    assert spec["expect"] == {"out": "golden", "calls": "golden"}


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("copy_then_double", {"args": {"whole": "whole", "upper": "whole[64:]"}}),
        ("total", {"args": {"first": "first", "last": "first[128:]", "sum": "sum"}}),
        ("advance", {"args": {"particles": "particles", "step": 0.1}}),
        ("reverse", {"shared": 512}),
    ],
)
def test_the_launch_is_kept_as_the_program_made_it(workspace, kernel, expected):
    (launch,) = workspace.spec("nvcc", kernel, "kernels.cu")["launches"]
    assert {key: launch[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("kernel", "key", "value"), [("exchange", "cluster", 2), ("mirror", "cooperative", True)]
)
def test_the_attributes_of_a_launch_are_kept(workspace, kernel, key, value):
    assert workspace.spec("nvcc", kernel)["launches"][0][key] == value


def test_a_tensor_map_keeps_its_layout(workspace):
    tensor_map = arguments_of(workspace.spec("nvcc", "corner"))[0]
    assert tensor_map == {"tensor_map": "arg1[8:]", "shape": [4, 6], "strides": [12, 1], "box": [2, 4]}


@pytest.mark.parametrize(
    ("launch", "buffers"),
    [
        (("torch", "add_bias"), [("f16", [5, 24]), ("f32", [3, 24]), ("f16", [5, 24])]),
        (("cupy", "saxpy", "kernels.cu"), [("f32", [3, 10])] * 2),
    ],
)
def test_a_buffer_is_its_tensor_and_not_the_pool(workspace, launch, buffers):
    assert [(each["type"], each["shape"]) for each in workspace.spec(*launch)["buffers"].values()] == buffers


@pytest.mark.parametrize(("axes", "is_short"), [((5, 24, 24, 1), True), ((24, 5, 1, 24), False)])
def test_the_name_of_a_buffer_fills_an_accessor_with_its_layout(workspace, axes, is_short):
    folder = workspace.launch("torch", "add_bias")
    launch, pair = folder.read(), c_array(SCALARS["i32"], (2,))
    accessor = lay_out(
        "PackedTensorAccessor",
        [("data_", pointer_type(SCALARS["f16"])), ("sizes_", pair), ("strides_", pair)],
    )
    launch = replace(launch, parameters=(launch.parameters[0][:8] + struct.pack("4i", *axes),))
    source = open_module(workspace.folder / "extension.cu", [], [], None)
    code = KernelCode(source, "add_bias", launch.symbol, (Parameter("x", "", 0, 24, accessor),), None)
    drafted = draft_spec(SpecInputs(launch, folder, code, (), workspace.folder, cpu_target()), DraftChoices())
    in_full = {"PackedTensorAccessor": {"data_": "x", "sizes_": [24, 5], "strides_": [1, 24]}}
    assert arguments_of(yaml.safe_load(drafted.text)) == {"x": "x" if is_short else in_full}


def test_a_tensor_map_in_a_struct_of_unknown_type_is_a_field(workspace):
    folder = workspace.launch("nvcc", "corner")
    launch = folder.read()
    encoded, row, output = launch.parameters
    launch = replace(launch, parameters=(encoded + output + row.ljust(120, b"\0"),))
    source = ModuleSource("ptx", "", Position("corner.ptx"))
    code = KernelCode(source, "corner", launch.symbol, (Parameter("job", "", 0, 256, None),), None)
    drafted = draft_spec(SpecInputs(launch, folder, code, (), workspace.folder, cpu_target()), DraftChoices())
    fields = {"at0": "tensor_map", "at128": "ptr", "at136": "i32[30]"}
    assert yaml.safe_load(drafted.text)["types"] == {"Job": fields}


def test_raw_words_that_look_like_floats_get_a_tolerance_for_the_cpu_device(workspace):
    loaded = workspace.spec("nvcc", "ops::filter")
    assert loaded["buffers"]["arg1_at16"]["type"] == "f32" and loaded["expect"]["arg1_at16"] == "golden"
    assert loaded["buffers"]["calls"]["type"] == "u32"


def test_a_triton_launch_keeps_its_constexprs_and_options(workspace):
    assert arguments_of(workspace.spec("triton", "scale_rows", "with_triton.py")) == {
        **{"x_ptr": "x", "y_ptr": "y", "bias_ptr": None, "columns": 20, "factor": 0.5},
        **{"STEP": "doubled", "SUM": "f32", "MODE": "'centered'", "num_warps": 2},
    }


def test_a_triton_descriptor_keeps_its_strides(workspace):
    source = arguments_of(workspace.spec("triton", "add_one", "with_triton.py"))["source"]
    assert source == {"tensor_map": "source", "shape": [16, 16], "strides": [24, 1], "box": [8, 16]}


@pytest.mark.parametrize(
    ("kind", "kernel"), [("nvcc", "ops::filter"), ("nvcc", "corner"), ("triton", "scale_rows")]
)
def test_without_a_source_the_spec_has_the_ptx_that_was_loaded(workspace, kind, kernel):
    assert workspace.spec(kind, kernel)["modules"]["main"]["file"].endswith(".ptx")


def test_bugs_planted_in_the_source_fail_the_specs(workspace):
    launches = [("nvcc", "saxpy"), ("cupy", "saxpy"), ("nvcc", "reverse")]
    specs = [workspace.record(*each, "kernels.cu").spec for each in launches]
    specs.append(workspace.record("triton", "scale_rows", "with_triton.py").spec)
    bugs = [
        ("kernels.cu", "(i < n)", "(i < n - 1)"),
        (
            "kernels.cu",
            "y[threadIdx.x] = tile[blockDim.x",
            "if (threadIdx.x) y[threadIdx.x] = tile[blockDim.x",
        ),
        ("with_triton.py", "/ columns", "/ BLOCK"),
    ]

    def kinds():
        cases = specrun.apply(specs, device="cpu", allow_python=True, jobs=1).cases
        return [[finding.kind for finding in case.findings][:1] for case in cases]

    assert kinds() == [[]] * 4
    try:
        for source, old, new in bugs:
            (workspace.folder / workspace.edited(source, old, new)).replace(workspace.folder / source)
        assert kinds() == [["mismatch"], ["mismatch"], ["unwritten"], ["mismatch"]]
    finally:
        shutil.copytree(PROGRAMS, workspace.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("kernel", "says"),
    [
        ("through_table", "`rows` contains pointers"),
        ("from_host", "`pinned` points to host memory"),
        ("read_clock", "does not give the recorded outputs"),
        ("overrun", "faults: a write past the end of `y`"),
        ("idle", "changed none of its buffers"),
        ("rotate", "two threads race"),
    ],
)
def test_an_unsound_launch_is_named_and_leaves_no_file(workspace, kernel, says):
    before = workspace.files()
    line = report.spec_line(workspace.record("nvcc", kernel, "kernels.cu"))
    assert line.startswith(f"left out: launch 1 of `{kernel}`") and says in line
    assert workspace.files() == before


@pytest.mark.parametrize("sign", "+-")
def test_a_source_is_bound_only_with_the_macros_of_the_programs_build(workspace, tmp_path, write, sign):
    write("headers/formula.cuh", "#define FORMULA a * x[i] SIGN y[i]")
    file = write(
        "saxpy.cu",
        """
        #include <formula.cuh>
        extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
          if (int i = threadIdx.x; i < n) y[i] = FORMULA;
        }
        """,
    )
    sources = [open_module(file, [f"SIGN={sign}"], [tmp_path / "headers"], None)]
    recorded = record_spec(workspace.launch("nvcc", "saxpy"), SpecSettings(tmp_path, sources, cpu_target()))
    if sign == "+":
        module = {"file": "saxpy.cu", "defines": {"SIGN": "+"}, "include": ["headers"]}
        assert yaml.safe_load(recorded.spec.read_text())["modules"] == {"main": module}
    else:
        assert not recorded.spec and "does not give the recorded outputs" in recorded.reason


def test_a_launch_that_faulted_is_kept_and_fails(workspace):
    recorded = workspace.record("fault", "gather", "kernels.cu", True)
    assert "launch 30 of `gather`, which failed with CUDA_ERROR_ILLEGAL_ADDRESS" in report.spec_line(recorded)
    assert np.load(recorded.spec.with_suffix(".data") / "indices.npy").tolist() == [3, -(1 << 40)]
    (case,) = specrun.apply(recorded.spec, device="cpu").cases
    assert [finding.kind for finding in case.findings] == ["out_of_bounds"]


def test_a_launch_that_was_only_interrupted_is_left_out(workspace):
    launch = workspace.launch("fault", "gather")
    launch.write(replace(launch.read(), outcome="unfinished"))
    assert workspace.record("fault", "gather", "kernels.cu").reason == "the program ended while it ran"


def test_no_file_in_the_folder_is_overwritten(workspace, tmp_path):
    theirs = ["saxpy.yaml", "saxpy-2.yml", "saxpy-3.data", ".saxpy-4.yaml", ".saxpy-5.golden/notes.txt"]
    for name in theirs:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    sources = [open_module(workspace.folder / "kernels.cu", [], [], None)]
    recorded = record_spec(workspace.launch("nvcc", "saxpy"), SpecSettings(tmp_path, sources, cpu_target()))
    assert recorded.spec.name == "saxpy-6.yaml"
    assert [(tmp_path / name).read_text() for name in theirs] == ["mine"] * 5
    assert {each.name for each in tmp_path.glob(".*")} == {".saxpy-4.yaml", ".saxpy-5.golden"}


def test_numbers_that_spell_an_address_are_not_taken_for_pointers():
    region = CapturedRegion(1 << 40, 64, has_pointers=True)
    uses = {name: [PointerUse(1 << 40, "x", pointee=SCALARS.get(name))] for name in ("i32", "i64", "unknown")}
    found = {name: describe_buffer("x", 0, region, each, None).has_pointers for name, each in uses.items()}
    assert found == {"i32": False, "i64": True, "unknown": True}


def test_the_captures_have_no_path_of_the_machine_that_made_them():
    assert not re.search(rb"/(tmp|home|root|opt|usr|work)/", lzma.decompress(CAPTURES.read_bytes()))
