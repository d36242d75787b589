import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from specrun.cli.app import build_app
from specrun.devices.protocol import DeviceMissing

pytestmark = pytest.mark.in_process

SAXPY = """
__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
"""
RANDOM = "random: {min: -1, max: 1}"


def saxpy_spec(sizes="[1, 1000]", x=RANDOM, expect="{formula: 2.5 * x + y}", file="saxpy.cu"):
    return f"""
matrix: {{n: {sizes}}}
modules: {{main: {{file: {file}}}}}
buffers:
  x: {{type: f32, shape: n, {x}}}
  y: {{type: f32, shape: n, {RANDOM}}}
launches:
  - {{kernel: saxpy, threads: n, block: 256, args: [n, 2.5, x, y]}}
expect:
  y: {expect}
"""


def spec_for(x, expect, launch="threads: 64, block: 32", more=""):
    return f"""
modules: {{main: {{file: k.cu}}}}
buffers:
  x: {{type: i32, shape: 64, {x}}}
  y: {{like: x}}
launches:
  - {{kernel: k, {launch}, args: [x, y]}}
expect: {expect}
{more}
"""


def kernel(body, before=""):
    head = "__global__ void k(const int* x, int* y) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;"
    return f"{before}{head}\n{body}\n}}\n"


@pytest.fixture
def mutate(command, write):
    write("saxpy.cu", SAXPY)

    def mutate(spec, *options, source=None):
        if source:
            write("k.cu", source)
        done = command("mutate", write("spec.yaml", spec).name, "--json", "-", *options)
        report = json.loads(done.stdout)
        assert (report["exit_code"], report["unrunnable"]) == (done.returncode, 0)
        advice = {each["description"]: each["advice"] for each in report["survivors"]}
        return report | {"text": done.stderr, "advice": advice}

    return mutate


def test_a_weak_spec_scores_far_below_a_strong_one_and_is_told_why(mutate):
    strong = mutate(saxpy_spec(), "--min-score", "1")
    weak = mutate(saxpy_spec("[256]", "fill: 0"), "--min-score", "90%", "-j", "2")
    assert (strong["score"], strong["survivors"], strong["exit_code"]) == (1, [], 0)
    assert weak["mutants"] == strong["mutants"] == weak["caught"] + len(weak["survivors"])
    assert weak["score"] < 0.6
    assert weak["exit_code"] == 1
    assert "not a multiple of the block" in weak["advice"]["`i < n` has `<=` in place of `<`"]
    assert "`x[i]` was 0" in weak["advice"]["`a * x[i]` ignores `a`"]
    assert "Every value of `x` starts as 0" in weak["advice"]["`x[i]` takes `i` as 0"]
    assert "more than one block" in weak["advice"]["`blockIdx.x * blockDim.x` has `+` in place of `*`"]
    assert "--> saxpy.cu:3:7" in weak["text"]
    assert "below the 90%" in weak["text"]


def test_a_loose_tolerance_is_named(mutate):
    report = mutate(saxpy_spec("[1000]", expect="{formula: 2.5 * x + y, rtol: 0.05}"))
    assert report["exit_code"] == 0
    assert "tighter tolerance" in report["advice"]["`y[i] = a * x[i] + y[i]` stores 1% too much"]


def test_data_without_negative_values_is_named(mutate):
    source = kernel("y[i] = max(x[i], 0) + abs(x[i]);")
    expect = "{y: {formula: 'maximum(x, 0) + abs(x)'}}"
    positive = mutate(spec_for("random: {min: 1, max: 9}", expect), source=source)
    for bug in ("`max(x[i], 0)` ignores `0`", "`abs(x[i])` returns its argument unchanged"):
        assert "Signed data" in positive["advice"][bug]
    assert mutate(spec_for("random: {min: -9, max: 9}", expect))["score"] == 1


def test_a_part_that_nothing_checks_is_named(mutate):
    spec = spec_for("random: permutation", "{'y[:32]': {formula: 'x[:32]'}}")
    report = mutate(spec, source=kernel("if (i < 32) y[i] = x[i];\nelse y[i] = x[i] + 7;"))
    assert "covers only `y[:32]`" in report["advice"]["`x[i] + 7` has 8 in place of 7"]


def test_printing_that_nothing_checks_is_named(mutate):
    source = kernel('y[i] = x[i];\nif (i == 0) printf("%d\\n", i + 1);')
    report = mutate(spec_for("random: permutation", "{y: {formula: x}}"), source=source)
    assert "`expect_printed`" in report["advice"]["`i + 1` has 2 in place of 1"]


def test_lines_that_never_run_are_listed_and_lower_the_score(mutate):
    source = kernel("y[i] = x[i];\nif (x[i] > 100) {\n  y[i] = 100;\n}")
    report = mutate(spec_for("random: permutation", "{y: {formula: x}}"), source=source)
    assert report["unexecuted"] == [{"file": "k.cu", "line": 5}]
    assert [each["line"] for each in report["survivors"] if not each["executed"]] == [5, 5, 5]
    assert "k.cu:5: y[i] = 100;" in report["text"]


def test_a_change_that_provably_alters_nothing_is_not_counted(mutate):
    source = kernel("int unused = x[i] * 3;\ny[i] = x[i];")
    report = mutate(spec_for("random: permutation", "{y: {formula: x}}"), source=source)
    assert report["equivalent"] >= 3
    assert report["score"] == 1


def test_barriers_and_atomics_are_caught_by_the_race_check_unless_it_is_off(mutate):
    source = kernel(
        "__shared__ int sum;\nif (threadIdx.x == 0) sum = 0;\n__syncthreads();\natomicAdd(&sum, x[i]);\n"
        "cooperative_groups::this_thread_block().sync();\ny[i] = sum;\n__syncthreads();",
        "#include <cooperative_groups.h>\n",
    )
    spec = spec_for("random: permutation", "{y: {formula: sum(x) + 0 * x}}", "grid: 1, block: 64")
    checked = mutate(spec, source=source)
    needless = [each["line"] for each in checked["survivors"] if each["mutation"] in ("barrier", "atomic")]
    assert needless == [10]
    unchecked = mutate(spec + "allow: [race]")
    assert "allow: [race]" in unchecked["advice"]["`atomicAdd(&sum, x[i])` is not atomic"]


def test_a_loop_without_end_is_stopped_long_before_the_specs_timeout(mutate):
    source = kernel("int sum = 0;\nfor (long long k = 0; k < 3; ++k) sum += x[i];\ny[i] = sum;")
    spec = spec_for("random: permutation", "{y: {formula: 3 * x}}", "threads: 64, block: 32, timeout: 3000")
    assert mutate(spec, source=source)["score"] == 1


def test_specs_that_share_a_kernel_catch_its_mutants_together(mutate, write):
    alone = mutate(saxpy_spec("[256]"))
    write("more/ragged.yaml", saxpy_spec("[1000]", "fill: 0", file="../saxpy.cu"))
    together = mutate(saxpy_spec("[256]"), "more")
    assert alone["score"] < together["score"] == 1
    assert together["mutants"] == alone["mutants"]


def test_keywords_and_sets_choose_the_cases(mutate):
    assert mutate(saxpy_spec("[256, 1000]"), "-k", "n=256")["score"] < 1
    assert mutate(saxpy_spec("[256]"), "--set", "n=1000")["score"] == 1


def test_a_spec_must_pass_first(mutate):
    report = mutate(saxpy_spec(expect="{formula: x + y}"))
    assert (report["exit_code"], report["mutants"], report["score"]) == (1, 0, None)
    assert "must pass" in report["text"]


def test_neither_goldens_nor_the_cache_are_written_to(mutate, command, write, tmp_path):
    def files(folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    spec = saxpy_spec("[1000]", expect="golden")
    assert mutate(spec)["exit_code"] == 1
    assert not (tmp_path / "spec.golden").exists()
    assert command("apply", "spec.yaml", "--update", "--device", "cpu").returncode == 0
    machine_code = Path(os.environ["SPECRUN_CACHE"], "cpu")
    before = files(tmp_path), files(machine_code)
    assert mutate(spec)["score"] == 1
    assert (files(tmp_path), files(machine_code)) == before


def test_a_built_in_template_is_left_alone_and_passes_no_gate(mutate):
    spec = """
    modules: {main: {template: transpose, with: {from: x, to: y}}}
    buffers:
      x: {type: i32, shape: [3, 5], random: permutation}
      y: {type: i32, shape: [5, 3]}
    expect: {y: {formula: x.T}}
    """
    report = mutate(spec, "--min-score", "0.5")
    assert (report["mutants"], report["exit_code"]) == (0, 3)


def test_a_spec_that_passes_only_when_optimised_fails_the_gate(mutate, write):
    write("good.yaml", saxpy_spec())
    source = kernel("#ifndef __CUDACC_DEBUG__\ny[i] = x[i];\n#endif")
    spec = spec_for("random: permutation", "{y: {formula: x}}")
    report = mutate(spec, "good.yaml", "--min-score", "0.5", source=source)
    assert (report["score"], report["exit_code"]) == (1, 1)
    assert "spec is left out" in report["notes"][0]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--device", "cuda", "only on the cpu device"),
        ("--min-score", "90", "not a score"),
        ("--min-score", "nan", "not a score"),
    ],
)
def test_an_option_that_makes_no_sense_is_refused(command, option, value, message):
    done = command("mutate", "spec.yaml", option, value)
    assert done.returncode == 2
    assert message in done.stderr


def test_losing_the_last_worker_gives_a_reason_and_no_score(write, monkeypatch):
    def lose_it(*_):
        raise DeviceMissing("No worker is left.")

    monkeypatch.setattr("specrun.mutate.run.run_until_decided", lose_it)
    write("saxpy.cu", SAXPY)
    done = CliRunner().invoke(
        build_app(), ["mutate", str(write("spec.yaml", saxpy_spec("[1]"))), "--json", "-"]
    )
    assert (done.exit_code, json.loads(done.stdout)["score"]) == (3, None)
    assert "error: No worker is left." in done.stderr
