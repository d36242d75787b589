"""The wide engine gives the bytes and the findings of the one-thread engine.

Compiling for it is slow, so the longer lists are sampled with a seed. `pytest --exhaustive` runs them whole.
"""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from specrun.coverage.debug_build import has_triton, with_debug_option, with_more_time, without_debug_data
from specrun.mutate.catalog import MutantCatalog
from specrun.plan.build import plan_case
from specrun.plan.ptx_edits import modules_of, with_edits
from specrun.spec.cases import load
from specrun.target import cpu_target
from tests.conformance.suite import FAMILIES, recorded
from tests.corpus import test_kernels as corpus
from tests.devices.cpu.wide import random_kernels, random_ptx
from tests.devices.cpu.wide.widths import (
    WatchedDevice,
    at_both_widths,
    plans_of,
    sample,
    unoptimized_wide_code,
    with_timeout,
)

SPECS = Path(__file__).parents[4] / "specs"
EXAMPLES = sorted(SPECS.rglob("[!_.]*.yaml"))
# Probes that only the one-thread engine runs, by their PTX. Division by zero is a warning.
NEEDS_THREADS = re.compile(
    r"\b(div|rem)\.[su]|volatile|relaxed|acquire|release|fence|membar|mbarrier|alloca|nanosleep|call|brx|"
    r"\batom\.|red\S*\.v\d|cp\.async\S*\.(bulk|mbarrier)|bar\S* \d, 64|bar\S* [^;]*, 1, 64|"
    r"isspacep\.const|pmevent"
)
ONLY_IN_THREADS = ("sparse_matrices", "warpgroups", "bulk_copies", "clusters")


def pytest_generate_tests(metafunc):
    config = metafunc.config
    if "program" in metafunc.fixturenames:
        programs = [
            pytest.param(family, program, id=program.name)
            for family in FAMILIES
            if family not in ONLY_IN_THREADS
            for program in sample(config, wide_programs(family), 1)
        ]
        metafunc.parametrize(("family", "program"), programs)
    if "mutated" in metafunc.fixturenames:
        written_by_hand = [each for each in EXAMPLES if "file: kernels/" in each.read_text()]
        chosen = written_by_hand if config.getoption("exhaustive") else [SPECS / "matmul.yaml"]
        metafunc.parametrize("mutated", chosen, ids=lambda path: path.stem)
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(200 if config.getoption("exhaustive") else 2))


def wide_programs(family):
    probes = [probe for program in FAMILIES[family] for probe in program.probes]
    wide = [probe for probe in probes if not NEEDS_THREADS.search(probe.name)]
    return type(FAMILIES[family][0]).batches(family, wide)


@pytest.fixture
def quick_compiles(request):
    """Leave the wide code unoptimized, unless every test is to be run in full."""
    with nullcontext() if request.config.getoption("exhaustive") else unoptimized_wide_code():
        yield


def test_a_recording_of_a_gpu_is_matched(quick_compiles, family, program, tmp_path):
    device = WatchedDevice("wide", cores=2)
    outputs = program.run(device, tmp_path)
    assert device.wide_launches == 1
    assert outputs == {each.name: recorded(family)[each.name, each.fingerprint] for each in program.probes}


@pytest.mark.parametrize("spec", EXAMPLES, ids=lambda path: str(path.relative_to(SPECS).with_suffix("")))
def test_an_example(quick_compiles, spec, pytestconfig):
    for plan in sample(pytestconfig, plans_of(spec), 1):
        assert at_both_widths(plan).result.status == "passed"


@pytest.mark.parametrize("file", sorted(corpus.FOLDER.glob("*/*.cu")), ids=lambda file: file.stem)
def test_the_kernels_of_the_corpus(quick_compiles, file, tmp_path, pytestconfig):
    correct = sample(pytestconfig, plans_of(corpus.write_spec(tmp_path, file, bad=0)), 4)
    assert {at_both_widths(plan).result.status for plan in correct} == {"passed"}
    if file.parent.name == "wrong":
        wrong = plans_of(corpus.write_spec(tmp_path, file, bad=1))
        assert "failed" in {at_both_widths(plan).result.status for plan in wrong}


def test_the_mutants_of_an_example(quick_compiles, mutated, pytestconfig):
    case = load(str(mutated), {})[-1]
    if has_triton(case):
        pytest.skip("`mutate` does not cover Triton kernels")
    plan = with_more_time(without_debug_data(plan_case(with_debug_option(case), cpu_target())))
    catalog = MutantCatalog()
    for key, module in modules_of(plan).items():
        catalog.add(module, {launch.kernel.symbol for launch in plan.launches if launch.module.key == key})
    if not catalog.mutants:
        pytest.skip("all of its work is done in a library")
    mutants = sample(pytestconfig, catalog.mutants, 12)
    compared = [at_both_widths(with_timeout(with_edits(plan, each.edits), 10)) for each in mutants]
    assert any(each.result.status == "failed" for each in compared)


def test_random_kernels(quick_compiles, seed, tmp_path):
    compared = [at_both_widths(plan) for plan in plans_of(random_kernels.write_spec(tmp_path, seed, 24))]
    assert any(each.wide_launches for each in compared)
    assert any(finding.kind == "race" for each in compared for finding in each.result.findings)


def test_random_ptx(quick_compiles, seed, tmp_path):
    compared = [at_both_widths(plan) for plan in plans_of(random_ptx.write_spec(tmp_path, seed, 12))]
    assert any(each.wide_launches for each in compared)
