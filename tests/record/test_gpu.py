"""`specrun record` on each kind of program. Its specs pass on both devices, until a bug is planted."""

import shlex
import shutil
import sys

import pytest

import specrun
from tests.record.recordings import EXTENSION_FLAGS, built

pytestmark = pytest.mark.gpu

UNSOUND = {
    "through_table": "contains pointers",
    "from_host": "host memory",
    "read_clock": "does not give the recorded outputs",
    "overrun": "past the end",
    "idle": "changed none of its buffers",
    "in_graph": "CUDA graph",
}


@pytest.fixture(autouse=True)
def _needs_hopper():
    from specrun.devices.cuda.probe import gpus

    if gpus()[0].compute != (9, 0) or not shutil.which("nvcc"):
        pytest.skip("needs nvcc and compute capability 9.0")


@pytest.fixture
def record(tmp_path, command):
    """Record one kind of program into `specs`, and return the report."""

    def record(kind, output, *options):
        if kind in ("torch", "triton"):
            pytest.importorskip("torch")
        done = command("record", "-o", "specs", *options, "--", *built(kind, tmp_path))
        assert (done.returncode, done.stdout) == (0, output), done.stderr
        return done.stderr

    return record


@pytest.fixture
def statuses(tmp_path):
    def statuses(device):
        cases = specrun.apply(tmp_path / "specs", device=device, allow_python=True).cases
        return {case.id: case.status for case in cases}

    return statuses


def passed(names):
    return dict.fromkeys(names.split(), "passed")


def plant(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_of_an_array_that_is_too_large_only_a_view_is_kept(command, statuses):
    program = "import cupy; x = cupy.array([1.0] * 1000); cupy.negative(x[8:16]); cupy.exp(x)"
    done = command("record", "-o", "specs", "--max-size", "1KiB", "--", sys.executable, "-c", program)
    assert statuses("cuda") == passed("cupy_negative__float64_float64")
    assert "`cupy_exp__float64_float64`: its buffers take 15.62 KiB, and `--max-size` is 1 KiB" in done.stderr


def test_a_fault_in_a_child_process_is_kept_with_its_inputs(tmp_path, command):
    program = shlex.join(built("fault", tmp_path))
    done = command("record", "-o", "specs", "--source", "kernels.cu", "--", "sh", "-c", f"{program}; exit $?")
    assert done.returncode == 7 and "launch 30 of `gather`, which failed with CUDA_ERROR_" in done.stderr
    for device in ("cuda", "cpu"):
        (case,) = specrun.apply(tmp_path / "specs/gather-fault.yaml", device=device).cases
        assert case.findings[0].kind == "out_of_bounds"


def test_a_binary_becomes_specs_that_catch_a_bug(tmp_path, record, statuses):
    report = record("nvcc", "y[0] is 1.60\n", "--source", "kernels.cu")
    left_out = [line for line in report.splitlines() if line.startswith("left out")]
    for line, (kernel, reason) in zip(left_out, UNSOUND.items(), strict=True):
        assert f"`{kernel}`" in line and reason in line
    on_gpu = passed("advance copy_then_double filter halve reverse rotate saxpy saxpy-2 total")
    on_cpu = on_gpu | {"rotate": "failed"}
    assert (statuses("cuda"), statuses("cpu")) == (on_gpu, on_cpu)
    plant(tmp_path / "kernels.cu", "{1, -1}", "{1, 1}")
    broken = {"filter": "failed"}
    assert (statuses("cuda"), statuses("cpu")) == (on_gpu | broken, on_cpu | broken)


@pytest.mark.parametrize(
    ("kind", "output", "options", "kept", "bug"),
    [
        (
            "nvcc",
            "y[0] is 1.60\n",
            ("hopper.cu",),
            "corner exchange mirror",
            ("hopper.cu", "{4, %3}", "{0, %3}"),
        ),
        (
            "torch",
            "the rows add up to 5.0\n",
            ("extension.cu", *EXTENSION_FLAGS),
            "add_bias",
            ("include/bias.cuh", "value +", "value -"),
        ),
        ("cupy", "the first is 49\n", ("kernels.cu",), "saxpy reverse", ("kernels.cu", "< n)", "< n - 1)")),
        (
            "triton",
            "they agree: True\n",
            ("with_triton.py",),
            "scale_rows add_one negate negate-2",
            ("with_triton.py", "/ columns", "/ BLOCK"),
        ),
    ],
    ids=["hopper", "torch", "cupy", "triton"],
)
def test_a_planted_bug_fails_its_spec_alone(tmp_path, record, statuses, kind, output, options, kept, bug):
    report = record(kind, output, "--source", *options)
    assert statuses("cuda") == statuses("cpu") == passed(kept), report
    plant(tmp_path / bug[0], *bug[1:])
    assert statuses("cuda") == statuses("cpu") == passed(kept) | {kept.split()[0]: "failed"}


def test_without_a_source_the_ptx_runs_on_both_devices(record, statuses):
    options = ("--kernel", "filter", "--kernel", "s*py", "--kernel", "corner", "--kernel", "total")
    report = record("nvcc", "y[0] is 1.60\n", *options, "--shapes", "1", "--limit", "3")
    assert statuses("cuda") == statuses("cpu") == passed("saxpy filter total")
    assert "`saxpy`: it has further shapes" in report and "`corner`: `--limit` is 3" in report


def test_the_kernels_of_pytorch_itself_are_kept_as_cubins(tmp_path, record, statuses):
    report = record("torch", "the rows add up to 5.0\n", "--kernel", "softmax", "--kernel", "CUDAFunctor_add")
    assert list(statuses("cuda").values()) == ["passed"] * 2, report
    assert sum(file.stat().st_size for file in tmp_path.glob("specs/*.data/*")) < 4096


def test_a_late_fault_is_kept_only_on_request(tmp_path, command):
    program = [built("fault", tmp_path)[0], "1010"]
    done = command("record", "-o", "specs", "--", *program)
    assert "add `--until-fault`" in done.stderr and not any(tmp_path.glob("specs/*fault*"))
    done = command("record", "-o", "specs", "--until-fault", "--", *program)
    assert "FAULT specs/gather-fault.yaml: launch 1,010 of `gather`" in done.stderr


def test_list_counts_the_launches(tmp_path, command):
    done = command("record", "--list", "--", *built("nvcc", tmp_path))
    rows = [line.split(None, 1) for line in done.stdout.splitlines()]
    assert rows[1:3] == [["launches", "kernel"], ["4", "saxpy"]]
    assert ["1", "ops::filter<float, 3>"] in rows
