"""Triton kernels: specialization, autotuning, faults at `.py` lines, and the commands around them."""

import ast
import shutil
import textwrap
from pathlib import Path

import pytest

import specrun
from specrun.execute.suite.unused_goldens import find_unused_goldens
from specrun.kernels.triton import compile as triton_compile
from specrun.kernels.triton.outline import statements_for
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.first_spec import InitRequest, write_first_spec
from specrun.scaffold.kernel_lookup import open_module

pytestmark = pytest.mark.in_process

pytest.importorskip("triton")

KERNELS = Path(__file__).with_name("triton_kernels.py")
VECTORS = """
modules: {main: {file: kernels.py}}
buffers:
  x: {type: f32, shape: 96, formula: i + 1}
  y: {like: x}
expect: {y: {formula: 2 * x}}
"""


@pytest.fixture(autouse=True)
def _kernels(tmp_path):
    shutil.copy(KERNELS, tmp_path / "kernels.py")


@pytest.fixture
def launch(run_spec):
    """Run one case for each launch, on buffers of which `y` must be twice `x`."""

    def launch(*launches, device="cpu", more=""):
        cases = "".join(f"  - launches: [{{{each}}}]\n" for each in launches)
        return run_spec(f"{VECTORS}{more}\ncases:\n{cases}", device, allow_python=True)

    return launch


def line_of(finding):
    return Path(finding.position.file).read_text().splitlines()[finding.position.line - 1].strip()


def test_a_load_without_its_mask_is_found_at_its_line_and_the_masked_twin_passes(launch):
    right, wrong = launch(
        *(f"kernel: double, grid: 1, args: [x, y, 96, 128, {on}]" for on in ("true", "false"))
    )
    assert right.status == "passed"
    assert (wrong.findings[0].kind, wrong.findings[0].buffer) == ("out_of_bounds", "x")
    assert line_of(wrong.findings[0]) == "values = tl.load(x + at)"


def test_arguments_are_specialized_as_tritons_launcher_does(write, command):
    write(
        "spec.yaml",
        VECTORS
        + 'launches: [{kernel: double, grid: 1, args: {x: "x[1:]", y: y, n: 1, BLOCK: 64, num_warps: 2}}]',
    )
    told = " ".join(command("explain", "spec.yaml", "--allow-python").stdout.split())
    assert "in 1 block of 64. It is given `x` = `x` from element 1 and `y`." in told
    assert "It is compiled for `n` = 1, `BLOCK` = 64 and `MASKED` = True." in told


def test_a_pointer_that_is_not_aligned_is_not_compiled_as_if_it_were(run_spec, device):
    cases = run_spec(
        """
        cases:
          - params: {start: 0, offset: 0}
          - params: {start: 1, offset: 0}
          - params: {start: 0, offset: 1}
        modules: {main: {file: kernels.py}}
        buffers:
          x: {type: f32, shape: 520, offset: offset, formula: i}
          y: {type: f32, shape: 512}
        launches: [{kernel: double, grid: 1, args: ["x[start:]", y, 512, 512]}]
        expect: {y: {formula: 2 * (i + start)}}
        """,
        device,
        allow_python=True,
    )
    assert [case.status for case in cases] == ["passed"] * 3


def test_every_autotune_config_runs_and_the_wrong_one_is_named(launch, device):
    right, wrong, chosen = launch(
        "kernel: tuned, grid: 'cdiv(96, BLOCK)', args: [x, y, 96]",
        "kernel: tuned, grid: 3, args: [x, y, 96]",
        "kernel: tuned, grid: 3, args: {x: x, y: y, n: 96, BLOCK: 64}",
        device=device,
    )
    assert (right.status, chosen.status) == ("passed", "passed")
    assert "each of 2 autotune configs" in right.notes[-1]
    assert "1 autotune config that Triton skips" in right.notes[0]
    assert wrong.findings[0].kind == "unwritten"
    assert "BLOCK=16, num_warps=1" in wrong.findings[0].detail


def test_the_other_configs_are_checked_against_the_golden_that_the_first_records(run_case):
    spec = VECTORS.replace("{formula: 2 * x}", "golden") + "launches: [{kernel: tuned, grid: 6, args: ARGS}]"
    right = run_case(spec.replace("ARGS", "[x, y, 96]"), allow_python=True, update=True)
    wrong = run_case(spec.replace("ARGS", "[x, y, 96, true]"), allow_python=True, update=True)
    assert (right.status, wrong.findings[0].kind) == ("passed", "mismatch")


def test_a_golden_follows_a_renamed_case_and_is_not_pruned_before_that(run_case, tmp_path):
    spec = VECTORS.replace("{formula: 2 * x}", "golden")
    spec += "launches: [{kernel: double, grid: 1, args: [x, y, 96, 128, true]}]\n"
    run_case(spec + "name: old", allow_python=True, update=True)
    assert run_case(spec + "name: new", allow_python=True).status == "passed"
    assert find_unused_goldens([str(tmp_path)]).unused == []
    assert "were moved" in run_case(spec + "name: new", allow_python=True, update=True).notes[0]
    run_case(spec.replace("96", "97") + "name: last", allow_python=True, update=True)
    assert [each.case_id for each in find_unused_goldens([str(tmp_path)]).unused] == ["new"]


def test_words_are_types_functions_or_text(launch):
    cases = launch(
        "kernel: with_words, grid: 1, args: [x, y, T, twice, plain]",
        "kernel: with_words, grid: 1, args: [x, y, T, twice, negated]",
        more="params: {T: f16}",
    )
    assert [case.status for case in cases] == ["passed", "failed"]


@pytest.mark.parametrize("tile", ["{tensor_map: a, box: [8, 16]}", "a"], ids=["host", "device"])
def test_tensor_descriptors(run_case, device, tile):
    case = run_case(
        f"""
        requires: {{compute: 9.0}}
        modules: {{main: {{file: kernels.py}}}}
        buffers:
          a: {{type: f32, shape: [16, 32], formula: i}}
          y: {{type: f32, shape: [8, 16]}}
        launches: [{{kernel: last_tile, grid: 1, args: [{tile}, y]}}]
        expect: {{y: {{formula: "a[8:, 16:]"}}}}
        """,
        device,
        allow_python=True,
    )
    assert case.findings == ()


MISTAKES = {
    "kernel: double, grid: 1, block: 32, args: [x, y, 96, 128]": "takes no `block`",
    "kernel: doubel, grid: 1, args: [x, y, 96, 128]": "Did you mean `double`?",
    "kernel: double, grid: 1, args: [x, y, 96]": "gives `double` no `BLOCK`",
    "kernel: double, grid: 1, args: [x, z, 96, 128]": "nothing is called `z`",
    "kernel: double, grid: 1, args: [x, y, 96, 128, flase]": "Did you mean `false`?",
    "kernel: double, grid: 1, args: [x, y, {i64: 96}, 128]": "would not pass this as `i64`",
    "kernel: double, grid: 1, args: {x: x, y: y, n: 9, BLOCK: 8, num_warp: 2}": "Did you mean `num_warps`?",
    "kernel: tuned, grid: 1, args: {x: x, y: y, n: 96, BLOCK: 8}": "no autotune config",
    "kernel: tuned, grid: 1, args: {x: x, y: y, n: 96, EVEN: true}": "computed by the `triton.heuristics`",
    "kernel: needs_torch, grid: 1, args: [x]": "this line raised",
}


def test_mistakes_in_a_launch(launch):
    for case, words in zip(launch(*MISTAKES), MISTAKES.values(), strict=True):
        assert case.status == "error"
        assert words in case.findings[0].message


def test_a_compile_error_is_shown_at_its_line(launch):
    (case,) = launch("kernel: tuned_badly, grid: 1, args: [x, y]")
    (finding,) = case.findings
    assert (finding.kind, "power of 2" in finding.title) == ("compile", True)
    assert line_of(finding) == "at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)"
    assert line_of(finding.notes[0]) == "double(x, y, 96, BLOCK)"


def test_an_edit_to_an_imported_file_is_noticed(write, launch):
    statuses = []
    for factor in (2, 3):
        write("factors.py", f"import triton.language as tl\nFACTOR = tl.constexpr({factor})")
        statuses += [case.status for case in launch("kernel: scale, grid: 1, args: [x, y]")]
    assert statuses == ["passed", "failed"]


def test_no_command_runs_the_file_without_permission(write, command, tmp_path):
    write("kernels.py", "import triton\nout = open('ran', 'w')\n@triton.jit\ndef k(y):\n    out")
    write("spec.yaml", VECTORS + "launches: [{kernel: k, grid: 1, args: [y]}]")
    for arguments in (("check", "spec.yaml"), ("explain", "spec.yaml"), ("inspect", "kernels.py")):
        run = command(*arguments)
        assert (run.returncode, "--allow-python" in run.stdout + run.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()
    assert command("inspect", "kernels.py", "--allow-python").returncode == 0
    assert (tmp_path / "ran").exists()


def test_a_missing_triton_is_named(launch, monkeypatch):
    monkeypatch.setattr(triton_compile, "find_spec", lambda name: None)
    (case,) = launch("kernel: double, grid: 1, args: [x, y, 96, 128]")
    assert "specrun[triton]" in case.findings[0].mend


def test_the_example_is_skipped_without_permission():
    result = specrun.apply([Path(__file__).parents[2] / "specs" / "triton-rms-norm.yaml"], device="cpu")
    assert {(case.status, case.reason) for case in result.cases} == {("skipped", "needs `--allow-python`")}


def test_init_drafts_a_spec_that_runs_and_export_asks_for_one_config(command, tmp_path):
    assert command("init", "kernels.py", "tuned", "--allow-python").returncode == 0
    (case,) = specrun.apply([tmp_path / "tuned.yaml"], device="cpu", allow_python=True, update=True).cases
    assert case.status == "passed"
    assert "one autotune config" in command("export", "tuned.yaml", "-o", "out", "--allow-python").stderr


def test_init_takes_a_sheet_for_a_kernel_that_works_element_by_element(write, tmp_path):
    source = open_module(tmp_path / "kernels.py", [], [], None, allow_python=True)
    files, spec = DataFiles(write("rows.csv", "x,y\n1,2\n3,7\n5,10\n")), tmp_path / "a.yaml"
    write_first_spec(InitRequest(source, "double", None, files, None, spec))
    (case,) = specrun.apply([spec], device="cpu", allow_python=True).cases
    assert [(each.kind, each.count, each.first_index) for each in case.findings] == [("mismatch", 1, (1,))]


def test_only_the_statements_that_a_kernel_depends_on_are_run():
    code = textwrap.dedent("""
        import os, torch  # in part
        os.environ["MODE"] = "1"  # kept
        x = torch.rand(4)
        configs = []  # kept
        def add(size): configs.append(size)  # kept
        add(64)  # kept
        def trim(items): items.pop()  # kept
        trim(configs)  # kept
        print(configs)
        sizes = 1, 2  # kept
        for size in sizes: configs.append(size)  # kept
        @tune(configs)  # kept
        def kernel(x): return later(x)  # kept
        sizes = [torch.float16]
        def later(x): return x  # kept
        kernel[1](x)
        if __name__ == "__main__": later = None
    """)
    kept = "\n".join(["import os", *(line for line in code.splitlines() if line.endswith("# kept"))])
    statements = statements_for(ast.parse(code), {"kernel"})
    assert list(map(ast.unparse, statements)) == list(map(ast.unparse, ast.parse(kept).body))
