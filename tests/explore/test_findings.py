"""A selection of the wrong kernels in kernels/, with their correct twins.

benchmarks/explore.py runs them all.
"""

from copy import deepcopy

import pytest
import yaml

import specrun
from tests.explore.exploring import KERNELS, explore

SPECS = {
    spec["name"]: (path, spec)
    for path in KERNELS.glob("[!_]*.yaml")
    for spec in yaml.safe_load_all(path.read_text())
}
WRONG = [
    *("full_last_block", "row_stride", "unguarded", "skips_negatives", "any_winner"),
    *("nearest", "nested_conditions", "keep_nan", "flush", "variance", "two_sums", "shares"),
]
# For some correct kernels, params and contents with which rounding takes a result out of its tolerance.
ROUNDED = {
    "running_sum": ({"n": 5000}, {"x": "0.7"}),
    "two_pass": ({"n": 999}, {"x": "1000.1"}),
    "gelu": ({}, {"x": "-5"}),
    "quantize": ({"scale": 0.1}, {"x": "(i + 0.5) * 0.1"}),
    "blend": ({"share": 1.0}, {"a": "9999", "b": "0.001"}),
    "sum_that_overflows": ({"n": 3}, {"x": "where(i < 2, 2e38, -2e38)"}),
}


@pytest.mark.parametrize("name", WRONG)
def test_the_bug_is_found_and_shrunk_and_its_entry_repeats_it(name, write):
    path, spec = SPECS[name]
    (case,) = explore([path], f"{name}[bug=true]").cases
    assert case.status == "failed"
    assert case.findings[0].kind in spec["x-kind"]
    assert spec.get("x-smallest", {}).items() <= case.exploration.params.items()

    spec = spec | {"extends": str(KERNELS / spec["extends"]), "cases": yaml.safe_load(case.exploration.entry)}
    text = yaml.safe_dump(spec, sort_keys=False).replace("prices.csv", str(KERNELS / "prices.csv"))
    update = any("--update" in note for note in case.notes)
    (again,) = specrun.apply(write("again.yaml", text), device="cpu", update=update).cases
    assert case.findings[0].kind in [finding.kind for finding in again.findings]


@pytest.mark.parametrize("name", WRONG)
def test_the_correct_twin_is_not_blamed(name):
    (case,) = explore([SPECS[name][0]], f"{name}[bug=false]", tries=25).cases
    assert (case.status, case.findings, case.exploration.tries) == ("passed", (), 25)


@pytest.mark.parametrize("name", ROUNDED)
def test_a_mismatch_that_rounding_explains_is_no_finding(name, write):
    (params, contents), spec = ROUNDED[name], deepcopy(SPECS[name][1])
    spec |= {"params": params, "modules": {"main": {"file": str(KERNELS / "right.cu")}}}
    for buffer, formula in contents.items():
        del spec["buffers"][buffer]["random"]
        spec["buffers"][buffer]["formula"] = formula
    (case,) = explore([write("spec.yaml", yaml.safe_dump(spec, sort_keys=False))], tries=1).cases
    assert case.status == "passed"
    assert "fails under `apply`, but by no more than rounding explains" in case.notes[0]


def test_a_kernel_that_hangs_is_told_from_one_that_ends():
    wrong, right = explore([SPECS["never_ends"][0]], "never_ends", tries=10).cases
    assert (wrong.findings[0].kind, wrong.exploration.params["n"]) == ("timeout", 1)
    assert right.status == "passed"


@pytest.mark.gpu
def test_a_gpu_finds_the_same_bugs_and_measures_no_coverage():
    names = ("vector_tail", "row_maximum", "variance", "unguarded")
    run = explore([KERNELS / "sizes.yaml", KERNELS / "values.yaml"], *names, tries=100, device="cuda")
    assert (run.device.kind, run.coverage) == ("cuda", None)
    assert [case.status for case in run.cases] == ["failed", "passed"] * len(names)
    assert [run.cases[number].exploration.params["n"] for number in (0, 2)] == [1, 31]
