"""Exported programs, built by nvcc and run on a GPU, end as specrun does."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from specrun.spec.cases import load
from tests.export.conftest import needs
from tests.export.projects import ARGUMENTS, LAYOUT_CASES, LAYOUTS, write_modules
from tests.export.test_verdicts import CASES, COPY, spec_of
from tests.plan.test_tensor_maps import WAYS

pytestmark = pytest.mark.gpu

SPECS = Path(__file__).parents[2] / "specs"
EXAMPLES = [str(path.relative_to(SPECS)) for path in sorted(SPECS.rglob("[!_.]*.yaml"))]

SPOILER = "__global__ void spoil(void* to) { ((unsigned char*)to)[threadIdx.x] ^= 0x41; }"
# An extra launch would make a golden stale, and cannot write an array. These get a wrong kernel instead.
MISCOUNTED = {"heat.yaml": "heat.cu", "mandelbrot.yaml": "mandelbrot.cu", "image-filter.yaml": "sharpen.cu"}


def spoil(spec):
    if kernel := MISCOUNTED.get(spec.name):
        source = spec.parent / "kernels" / kernel
        source.write_text(re.sub(r"threadIdx\.x|thread_rank\(\)", r"\g<0> + 2", source.read_text()))
        return
    body = yaml.safe_load(spec.read_text())
    target = list(body["expect"])[-1].partition("[")[0].partition(".")[0]
    launches = body.get("launches") or [{"module": "main"}]
    block = f"minimum(sizeof({target}), 8)"
    body["launches"] = [*launches, {"kernel": "spoil", "grid": 1, "block": block, "args": [target]}]
    body["modules"]["spoiler"] = {"source": SPOILER}
    spec.write_text(yaml.safe_dump(body, sort_keys=False))


@pytest.mark.parametrize("status", ["passed", "failed"])
@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_ends_as_in_specrun(example, status, tmp_path, built, agree):
    spec = shutil.copytree(SPECS, tmp_path / "specs") / example
    if spec.name == "triton-rms-norm.yaml":  # An export has one autotune config.
        spec.write_text(spec.read_text().replace("eps: eps}", "eps: eps, BLOCK: 512}"))
    if status == "failed":
        spoil(spec)
    chosen = load(str(spec), {})[-1].id
    ran = built(spec, "-k", chosen, "--allow-python")
    assert agree(ran, spec, "cuda", keywords=[chosen], allow_python=True).startswith(status)


def test_every_kind_of_argument_and_launch_arrives(write, built, agree):
    spec = write("spec.yaml", ARGUMENTS)
    assert agree(built(spec), spec, "cuda") == "passed"


@pytest.mark.parametrize("text", WAYS.values(), ids=WAYS)
def test_a_tensor_map_is_encoded(write, built, agree, text):
    path = write("spec.yaml", text)
    assert agree(built(path), path, "cuda") == "passed"


@pytest.mark.parametrize("options", [[], ["--precompiled"]], ids=["as source", "precompiled"])
def test_every_kind_of_module_runs(options, write, built, agree):
    spec = write_modules(write)
    assert agree(built(spec, *options, whole=not options), spec, "cuda") == "passed"


WITH_GAPS = LAYOUT_CASES | {
    "a write to a gap": ("y[7] = 1;", "failed out_of_bounds"),
    "a write before the offset": ("y[-1] = 1;", "failed out_of_bounds"),
}


@pytest.mark.parametrize(("line", "verdict"), WITH_GAPS.values(), ids=WITH_GAPS)
def test_a_buffer_has_its_layout_and_its_gaps_are_watched(line, verdict, write, built, agree):
    spec = write("spec.yaml", LAYOUTS % line)
    assert agree(built(spec), spec, "cuda") == verdict


ON_A_GPU = {
    **{name: CASES[name] for name in ("unwritten", "printed", "an expected fault", "a const input changed")},
    "a guard zone": (COPY + "y[t + 8] += 0;", "expect: {y: {formula: x}}", "failed out_of_bounds"),
    "a guard's buffer": ("count[-1] = 0;", "expect_fault: {kind: out_of_bounds, buffer: count}", "passed"),
    "misaligned": ("*(int*)((char*)y + 1 + t) = 1;", "expect: {y: 0}", "failed misaligned"),
    "timeout": ("while (((volatile float*)x)[0]) {}", "expect: {y: 0}", "failed timeout"),
}


@pytest.mark.parametrize(("body", "checks", "verdict"), ON_A_GPU.values(), ids=ON_A_GPU)
def test_what_a_gpu_shows_is_checked_as_in_specrun(body, checks, verdict, write, built, agree):
    spec = write("spec.yaml", spec_of(body, checks, ", timeout: 0.5" if "timeout" in verdict else ""))
    assert agree(built(spec), spec, "cuda") == verdict


def test_nvidias_tools_see_the_lines_of_the_copied_source(write, built, tmp_path):
    needs("compute-sanitizer")
    assert built(write("spec.yaml", spec_of("y[t + (1ll << 36)] = 1;", "expect: {y: 0}"))).returncode == 1
    report = subprocess.run(
        ["compute-sanitizer", tmp_path / "moved away/case"], capture_output=True, text=True
    )
    assert "main.cu:4" in report.stdout
