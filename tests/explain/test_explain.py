from pathlib import Path

import pytest

from specrun.explain.case import explain_case
from specrun.spec.cases import load

pytestmark = pytest.mark.in_process

KERNELS = """
    struct Job { float gain; float* out; };
    __global__ void scale(const float* x, float* y, float factor, int n) { y[0] = factor * x[0] + n; }
    __global__ void mixed(Job job, cudaTextureObject_t picture, const int* maybe) { *job.out = job.gain; }
"""
BASE = """
    modules: {main: {file: kernels.cu}}
    params: {n: 1000}
    buffers:
      x: {type: f32, shape: n, random: {min: -1, max: 1}}
      y: {like: x}
    launches: [{kernel: scale, threads: n, args: [x, y, 2.5, n]}]
    expect: {y: {formula: 2.5 * x}}
"""


@pytest.fixture(autouse=True)
def _files(write):
    write("kernels.cu", KERNELS)
    write("base.yaml", BASE)
    write("data.csv", "Name,Weight\na,1.5\nb,2\n")


def test_a_whole_explanation(command):
    run = command("explain", "base.yaml")
    assert (run.returncode, run.stdout) == (0, Path(__file__).with_name("explained.txt").read_text())


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        (
            "buffers: {z: {type: u8, shape: [2, 3], fill: 7}}",
            "`z` contains 2 by 3 whole numbers (u8). It starts as 7 everywhere.",
        ),
        ("buffers: {z: {type: f32, file: data.csv, column: Weight}}", "the column `Weight` of"),
        ("buffers: {z: {type: i32, values: [1, 2, 3, 4, 5, 6, 7]}}", "1, 2, 3, 4, 5, 6 and so on."),
        ("buffers: {z: {type: i32, shape: 9, random: permutation}}", "0 to 8 in a random order"),
        ("{types: {P: {a: u8}}, buffers: {z: {type: P, shape: 1, fields: {a: 3}}}}", "`z.a` starts as 3."),
        (
            "launches: [{kernel: scale, threads: [40, 8], args: [x, y, 1, n]}]",
            "768 threads, in 3 blocks of 16 by 16.",
        ),
        ("launches: [{kernel: scale, threads: 1, args: ['x[4:]', y, 1, n]}]", "`x` = `x` from element 4"),
        ("launches: [{kernel: scale, threads: 1, args: [x, y, 1, n], repeat: 3}]", "runs 3 times."),
        (
            "launches: [{kernel: scale, threads: 1, args: [x, y, k, n], for: {k: [1, 2]}}]",
            "2 times, and its values change",
        ),
        (
            "launches: [{kernel: mixed, threads: 1, args: [{Job: {gain: 2, out: y}}, {texture: x}, null]}]",
            "`job` = {gain: 2, out: `y`}, `picture` = a texture over `x` that takes the nearest element",
        ),
        ("expect: {y: {fill: 1, atol: 0.5}}", "Each value may be off by 0.5."),
        ("expect: {y: {fill: 1, rtol: 0.01, atol: 0}}", "Each value may be off by 1% of its expected value."),
        (
            "expect: {y: {fill: 1, decimals: 4, allow_mismatch: 2}}",
            "4 decimal places. Up to 2 values may be wrong.",
        ),
        ("expect: {y: {golden: true, exact: true}}", "`--update` recorded. Every bit must be the same."),
        ("assert: [all(y > 0)]", "`all(y > 0)` must be true."),
        ("expect_fault: race", "passes only if a kernel has a race"),
        ("requires: {device: cuda, memory: 2GiB}", "2 GiB of memory. - The case runs only on a GPU."),
        (
            "xfail: {reason: it rounds, device: cpu}",
            "The case is expected to fail on the cpu device: it rounds.",
        ),
        ("skip: not yet", "The case is skipped: not yet."),
    ],
)
def test_each_feature_has_its_sentence(write, change, sentence):
    entry = change if change.startswith("{") else f"{{{change}}}"
    (case,) = load(str(write("spec.yaml", f"extends: base.yaml\ncases: [{entry}]")), {})
    assert sentence in " ".join(explain_case(case).split())


def test_a_mistake_is_shown_and_the_other_cases_are_still_explained(command, write):
    write("wrong.yaml", "extends: base.yaml\nlaunches: [{kernel: sacle, threads: 1}]")
    run = command("explain", "wrong.yaml", "base.yaml")
    assert run.returncode == 2
    assert "`scale`?" in run.stdout and "`scale` runs on 1,024 threads" in run.stdout


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "specs").glob("[!_]*.yaml")), ids=lambda path: path.stem
)
def test_every_example_is_explained(path):
    assert "  Steps:\n    1. The kernel `" in explain_case(load(str(path), {})[-1], allow_python=True)


def test_a_mistake_that_shows_only_in_the_data_is_reported(write):
    spec = write("spec.yaml", "extends: base.yaml\nbuffers: {extra: {type: u8, shape: 300, formula: i}}")
    (case,) = load(str(spec), {})
    assert "256 does not fit" in explain_case(case).findings[0].message
