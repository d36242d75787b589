"""What `specrun export` writes, what it refuses, and that nvcc builds the result."""

from pathlib import Path

import pytest

from specrun.devices.cuda.probe import has_gpu_hardware
from tests.export.projects import ARGUMENTS, write_modules
from tests.export.test_verdicts import COPY, spec_of

SAXPY = Path(__file__).parents[2] / "specs" / "saxpy.yaml"
PLAIN = spec_of(COPY, "expect: {y: {formula: x}}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_several_cases_are_an_error_that_lists_them(export, tmp_path):
    refusal = export(SAXPY)
    assert refusal.exit_code == 2
    assert "saxpy[n=1]" in refusal.output and "saxpy[n=1000]" in refusal.output
    assert export(SAXPY, "-k", "nothing").exit_code == 2
    assert not (tmp_path / "out").exists()


def test_set_chooses_the_data(export, tmp_path):
    assert export(SAXPY, "--set", "n=7").exit_code == 0
    assert (tmp_path / "out/data/x.bin").stat().st_size == 28


def test_an_export_replaces_an_earlier_one_and_leaves_other_files(export, write, tmp_path):
    export(SAXPY, "--set", "n=7")
    notes = write("out/notes.txt", "mine")
    assert export(write("spec.yaml", PLAIN)).exit_code == 0
    assert notes.read_text() == "mine"
    assert not (tmp_path / "out/kernels/main/saxpy.cu").exists()


@pytest.mark.parametrize("is_edited", [False, True], ids=["someone else's", "edited since"])
def test_a_file_is_never_overwritten(is_edited, export, write, tmp_path):
    if is_edited:
        export(SAXPY, "--set", "n=7")
    write("out/kernels/main/saxpy.cu", "// mine")
    before = contents(tmp_path)
    refusal = export(SAXPY, "--set", "n=9")
    assert (refusal.exit_code, contents(tmp_path)) == (2, before)
    assert "saxpy.cu" in refusal.output


def test_a_file_in_the_folders_place_is_an_error(export, write):
    write("out", "mine")
    refusal = export(SAXPY, "--set", "n=7")
    assert refusal.exit_code == 2 and "cannot be written" in refusal.output


def test_a_case_that_a_gpu_would_skip_is_not_written(export, write, tmp_path):
    refusal = export(write("spec.yaml", spec_of(COPY, "expect_fault: race")))
    assert refusal.exit_code == 3 and "cannot see" in refusal.output
    assert not (tmp_path / "out").exists()


def test_repeated_launches_become_a_loop(export, write, tmp_path):
    export(write("spec.yaml", spec_of(COPY, "expect: {y: {formula: x}}", ", repeat: 9000")))
    text = (tmp_path / "out/case.cpp").read_text()
    assert text.count("c.launch(") == 1 and "iteration < 9000" in text


def test_users_text_stays_text(write, replayed):
    text = r"a \"b\" */ ??/ %s%n {{ 1 }} é \\"
    checks = f'name: "{text}\\n#error"\nxfail: "{text}"\nexpect: {{y: {{formula: x}}}}'
    lines = replayed(write("spec.yaml", spec_of(COPY, checks))).stdout.splitlines()
    plain = 'a "b" */ ??/ %s%n {{ 1 }} é \\'
    assert lines[0] == f"FAILED {plain}\\n#error"
    assert lines[1].endswith(plain)


def test_every_kind_of_module_builds_with_its_lines_kept(write, built, tmp_path):
    spec = write_modules(write)
    assert built(spec).returncode == (0 if has_gpu_hardware() else 3)
    copy = (tmp_path / "moved away/kernels/app/program.cu").read_text()
    assert copy.splitlines()[8:13] == (tmp_path / "app/program.cu").read_text().splitlines()[8:13]
    assert "main" not in copy


def test_every_kind_of_argument_builds(write, built):
    assert built(write("spec.yaml", ARGUMENTS)).returncode == (0 if has_gpu_hardware() else 3)


@pytest.mark.parametrize("kind", ["linked", "deduced", "supplies"])
def test_a_module_that_nvcc_cannot_build_from_a_copy_is_precompiled(kind, write, export, tmp_path):
    write("two.cu", "__device__ int two() { return 2; }")
    code = {
        "linked": "__device__ int two(); __global__ void k(int* y) { *y = two(); }",
        "deduced": "template <class T> __global__ void k(T* y) { *y = 2; }",
        "supplies": "#include <torch/all.h>\n__global__ void k(int* y) { *y = C10_WARP_SIZE / 16; }",
    }
    write("k.cu", code[kind])
    spec = f"""
        modules: {{main: {{file: k.cu, link: [{"two.cu" * (kind == "linked")}]}}}}
        buffers: {{y: {{type: i32, shape: 1}}}}
        launches: [{{kernel: k, grid: 1, block: 1, args: [y]}}]
        expect: {{y: [2]}}
        """
    assert kind in export(write("spec.yaml", spec)).output
    assert {file.suffix for file in (tmp_path / "out/kernels").iterdir()} & {".cubin", ".ptx"}
