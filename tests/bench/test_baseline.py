"""Saved timings open in every release, and only a real slowdown fails a case."""

from pathlib import Path

import pytest

from specrun.bench.baseline import compared_with, read_baseline, read_threshold, write_baseline
from specrun.execute.settings import BadOption
from specrun.reports.timings import timing_table
from specrun.results import CaseResult, Timing

pytestmark = pytest.mark.in_process

VERSION_1 = Path(__file__).with_name("baseline-version-1.json")


def timed(case, median, spec="a.yaml"):
    return CaseResult(case, spec, "passed", timing=Timing(median, 1e-6, 201, 4096))


@pytest.mark.parametrize(
    ("case", "status"),
    [
        (timed("steady", 0.00104), "passed"),
        (timed("steady", 0.0005), "passed"),
        (timed("steady", 0.00106), "failed"),
        (timed("steady", 0.0012, spec="moved/a.yaml"), "failed"),
        (timed("noisy", 0.0012), "passed"),
        (timed("noisy", 0.0015), "failed"),
        (timed("twin", 0.002, spec="a.yaml"), "failed"),
        (timed("twin", 0.002, spec="b.yaml"), "passed"),
    ],
)
def test_a_slowdown_must_exceed_both_the_threshold_and_the_noise(case, status):
    assert compared_with(read_baseline(VERSION_1), case, 0.05).status == status


def test_saving_keeps_the_cases_that_did_not_run(tmp_path):
    write_baseline(read_baseline(VERSION_1).with_cases([timed("steady", 0.5)]), tmp_path / "new.json")
    saved = read_baseline(tmp_path / "new.json")
    assert [saved.timing_of(timed(case, 1)).median for case in ("steady", "noisy")] == [0.5, 0.001]


def test_another_kind_of_gpu_is_refused():
    with pytest.raises(BadOption, match="Some GPU, not Other GPU"):
        read_baseline(VERSION_1).require_gpu("Other GPU", VERSION_1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "not a baseline"),
        ("[]", "not a baseline"),
        ('{"specrun_baseline": 2}', "later specrun"),
        (VERSION_1.read_text().replace("0.002", "NaN"), "not a baseline"),
    ],
)
def test_a_file_that_is_no_baseline_is_neither_used_nor_overwritten(command, write, text, says):
    path = write("times.json", text)
    run = command("bench", "spec.yaml", "--save", path)
    assert (run.returncode, path.read_text()) == (2, text)
    assert says in run.stderr


def test_thresholds_are_percentages_or_fractions():
    assert read_threshold("10%") == read_threshold("0.1") == 0.1
    for unclear in ("10", "-1%", "fast", "nan"):
        with pytest.raises(BadOption):
            read_threshold(unclear)


def test_variants_are_ranked_within_their_spec():
    cases = [timed("k[b=32]", 0.003), timed("k[b=64]", 0.002), timed("other", 0.001)]
    lines = timing_table(cases, lambda case: None).splitlines()
    assert [line.split()[0] for line in lines] == ["case", "k[b=64]", "k[b=32]", "other"]
    assert lines[2].endswith("2 (1.50x)")


def test_the_cpu_device_is_refused(command):
    run = command("bench", "spec.yaml", "--device", "cpu")
    assert run.returncode == 2
    assert "say nothing about a GPU" in run.stderr


def test_only_apply_suggests_the_cpu_device_when_there_is_no_gpu(command, write, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    write("spec.yaml", SPEC)
    runs = [command(name, "spec.yaml", "--device", "cuda") for name in ("apply", "bench")]
    assert all("no NVIDIA GPU" in run.stdout for run in runs)
    assert ["--device cpu" in run.stdout for run in runs] == [True, False]


SPEC = """
    cases:
      - {name: right, params: {by: 2}}
      - {name: wrong, params: {by: 3}}
    modules:
      main:
        source: |
          __global__ void scale(int* x, const int* factor) { assert(*x == 1); *x *= *factor; }
    buffers:
      x: {type: i32, values: [1]}
      factor: {type: i32, values: [by]}
    launches:
      - {kernel: scale, grid: 1, block: 1, args: [x, factor]}
    expect:
      x: [2]
    """


@pytest.mark.gpu
def test_only_passing_cases_are_timed_and_each_sample_starts_from_fresh_data(command, write, tmp_path):
    write("spec.yaml", SPEC)
    run = command("bench", "spec.yaml", "--save", "times.json")
    assert run.returncode == 1
    timings = read_baseline(tmp_path / "times.json").timings
    assert list(timings) == ["spec[right]"]
    assert timings["spec[right]"]["spec.yaml"].bytes == 12
    assert command("bench", "spec.yaml", "--against", VERSION_1).returncode == 2
