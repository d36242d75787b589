"""A selection of the wrong kernels in kernels/, with their correct twins.

benchmarks/explore.py runs them all.
"""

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
    *("empty_input", "full_last_block", "row_stride", "unguarded", "skips_negatives", "any_winner"),
    *("nearest", "nested_conditions", "keep_nan", "flush", "variance", "accelerate", "two_sums", "shares"),
]
RIGHT = ["running_sum", "atomic_golden", "gelu", "quantize", "blend", "sum_that_overflows"]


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


@pytest.mark.parametrize("name", [*WRONG, *RIGHT])
def test_a_correct_kernel_is_not_blamed(name):
    keyword = f"{name}[bug=false]" if name in WRONG else name
    (case,) = explore([SPECS[name][0]], keyword, tries=40).cases
    assert (case.status, case.findings, case.exploration.tries) == ("passed", (), 40)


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
