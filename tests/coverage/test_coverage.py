import json

import pytest

from specrun.coverage.run import CoverageRunner
from specrun.execute.settings import RunSettings
from specrun.execute.suite import run
from specrun.execute.suite.observer import SilentObserver
from specrun.reports.coverage import coverage_text, lcov_report
from specrun.reports.html.page import html_report

SOURCE = """\
    __device__ int halved(int value) { return value / 2; }
    __global__ void clip(const int* x, int* y, int n) {
      int value = x[threadIdx.x];
      if (value < 0)
        value = halved(value);
      if (n > 0 && value != 99)
        y[threadIdx.x] = value;
    }
    """
SPEC = """\
    modules: {main: {file: clip.cu}}
    matrix: {first: %s}
    buffers:
      x: {type: i32, values: [first, 2]}
      y: {like: x, fill: 99}
    launches: [{kernel: clip, grid: 1, block: 2, args: [x, y, 2]}]
    expect: {y: {formula: "where(x < 0, x // 2, x)"}}
    """


@pytest.fixture
def measure(write, tmp_path, monkeypatch):
    def measure(firsts, source=SOURCE):
        monkeypatch.chdir(tmp_path)
        write("clip.cu", source)
        paths = [str(write("clip.yaml", SPEC % firsts))]
        return run.apply(paths, RunSettings(device="cpu"), SilentObserver(), runner_type=CoverageRunner)

    return measure


def test_it_names_the_lines_and_branches_that_no_case_ran(measure):
    assert coverage_text(measure([1]).coverage, verbose=False, color=False) == [
        "Coverage: 4 of 6 lines and 3 of 6 branches ran.",
        "  clip.cu:1: `halved` never ran",
        "  clip.cu:4: the condition was never true: if (value < 0)",
        "  clip.cu:5: never ran: value = halved(value);",
        "  clip.cu:6: condition 1 of 2 was never false, and condition 2 of 2 was never false: "
        "if (n > 0 && value != 99)",
    ]


def test_the_cases_add_up(measure):
    lines = lcov_report(measure([1, -4, 99]).coverage).splitlines()
    assert [line for line in lines if line.startswith(("SF", "BR", "L", "FNH"))] == [
        *("SF:clip.cu", "FNH:2", "BRDA:4,0,0,1", "BRDA:4,0,1,1", "BRDA:6,0,0,1", "BRDA:6,0,1,0"),
        *("BRDA:6,1,0,1", "BRDA:6,1,1,1", "BRF:6", "BRH:5", "LF:6", "LH:6"),
    ]


@pytest.mark.parametrize(
    ("condition", "outcomes"),
    [
        ("value == 2 && n == 2", [(True, True), (True, False)]),
        ("value == 2 || n != 2", [(True, True), (False, True)]),
        ("!(n == 3) || value", [(True, False), (False, False)]),
        (
            "n && (value > 5 || !(value < 2)) && n < 9",
            [(True, False), (False, True), (True, True), (True, False)],
        ),
    ],
)
def test_each_operand_of_a_condition_counts_by_itself(condition, outcomes, measure):
    (file,) = measure([1], SOURCE.replace("n > 0 && value != 99", condition)).coverage.files
    assert [(each.was_true, each.was_false) for each in file.branches if each.line == 6] == outcomes


def test_the_page_marks_them_in_the_source(measure, browser):
    page = browser.new_page(offline=True)
    page.set_content(html_report(measure([1])))
    page.click("#coverage")
    assert page.locator(".not-run .number").all_inner_texts() == ["1", "5"]
    assert page.locator(".one-sided em").first.inner_text() == "the condition was never true"


def test_the_option_works_after_a_run_on_any_device_and_spares_other_files(device, write, command):
    write("clip.cu", SOURCE)
    write("clip.yaml", SPEC % [1])
    done = command("apply", "clip.yaml", "--device", device, "--coverage", "out.lcov", "--json", "-")
    report = json.loads(done.stdout)
    assert (done.returncode, report["device"]["kind"]) == (0, device)
    assert report["coverage"]["files"][0]["lines_not_run"] == [1, 5]
    assert "clip.cu:5: never ran" in done.stderr
    refused = command("apply", "clip.yaml", "--coverage", "clip.cu")
    assert (refused.returncode, "would write over" in refused.stderr) == (2, True)
