import subprocess
import sys

import pytest

from tests.execute import specs
from tests.execute.specs import suite


@pytest.fixture
def run_pytest(tmp_path):
    def run_pytest(*arguments):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--strict-markers",
            "-p",
            "no:hypothesispytest",
            *arguments,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run_pytest


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_each_case_is_a_test_with_its_own_outcome(write, run_pytest, options):
    each = {"a": specs.sizes(1, 2), "b": specs.FAILS, "c": specs.BROKEN, "d": specs.SKIPS, "e": specs.XFAILS}
    suite(write, **each, f=specs.spins(0.2), _base=specs.BROKEN)
    write("_old/g.yaml", specs.BROKEN)
    done = run_pytest("--specrun", ".", "--specrun-device", "cpu", "-rsf", *options)
    assert "3 failed, 2 passed, 1 skipped, 1 xfailed in" in done.stdout
    assert "x: {formula: x + 1}" in done.stdout and "Did you mean `buffers`?" in done.stdout
    assert "d.yaml:1: not today" in done.stdout and "specrun: ran on cpu" in done.stdout


def test_k_and_marks_choose_cases(write, run_pytest):
    suite(write, a="tags: [slow, skip, two words]\n" + specs.sizes(10, 20), b=specs.sizes(10, 20, amount=2))
    write("pytest.ini", "[pytest]\nspecrun = true")
    done = run_pytest("-m", "slow", "-k", "20", "-v")
    assert "a.yaml::a[n=20] PASSED" in done.stdout and "1 passed, 3 deselected in" in done.stdout


def test_goldens_are_recorded_only_on_request(write, run_pytest):
    suite(write, a=specs.PASSES.replace("{formula: x + 1}", "golden"))
    assert run_pytest("--specrun").returncode == 1
    assert "specrun: a: golden" in run_pytest("--specrun", "--specrun-update").stdout
    assert run_pytest("--specrun").returncode == 0


def test_a_missing_device_fails_and_an_unknown_param_is_a_usage_error(write, run_pytest):
    suite(write, a=specs.PASSES)
    assert run_pytest("--specrun", "--specrun-device", "cuda:99").returncode == pytest.ExitCode.TESTS_FAILED
    assert run_pytest("--specrun", "--specrun-set", "m=1").returncode == pytest.ExitCode.USAGE_ERROR


def test_without_the_flag_it_collects_and_imports_nothing(write, run_pytest):
    suite(write, a=specs.FAILS)
    write(
        "test_modules.py",
        """
        import sys
        def test_modules():
            ours = {name for name in sys.modules if name.startswith("specrun")}
            assert ours == {"specrun", "specrun.pytest_plugin"}
        """,
    )
    assert "= 1 passed in" in run_pytest().stdout


def test_other_yaml_files_are_left_alone_and_warnings_fail_under_strict(write, run_pytest):
    suite(
        write,
        weak=specs.HEAD
        + "params: {n: 1}\nlaunches: [{kernel: add, threads: n, args: [x, 0, n]}]\nexpect: {x: unchanged}",
    )
    write("mkdocs.yml", "site_name: a\nnav:\n  - buffers: b.md\n")
    write("lint.yaml", "extends: default\n")
    write("chart.yaml", "{{ if .Values.x }}\nkind: Pod\n")
    run = run_pytest("--specrun", "--specrun-device=cpu")
    assert run.returncode == 0 and "1 passed" in run.stdout and "specrun: 1 warning" in run.stdout
    run = run_pytest("--specrun", "--specrun-device=cpu", "--specrun-strict", "weak.yaml", "lint.yaml")
    assert "2 failed" in run.stdout
