import json

import pytest
import yaml
from typer.testing import CliRunner

import specrun
from specrun.cli.app import build_app
from tests.explore.exploring import SOURCE, SPEC, explore

VARY = "vary:\n  n: {min: 0, max: 500}  # any size\n"
WITH_DATA = VARY + "  x: {min: -9, max: 9}\n"
RIGHT = SOURCE.replace("n - at, 2", "n - at, 3")


@pytest.fixture
def spec(write):
    write("twice.cu", SOURCE)
    return write("twice.yaml", SPEC + VARY)


def test_it_reports_the_smallest_input_and_keeps_it(spec, command, tmp_path):
    spec.write_text(SPEC + WITH_DATA)
    reports = ["--json", "-", "--junit", "r.xml", "--html", "r.html", "--coverage", "r.lcov"]
    done = command("explore", "twice.yaml", "--device", "cpu", "--seed", "5", "--keep", *reports)
    (case,) = json.loads(done.stdout)["cases"]
    assert (done.returncode, case["params"], case["matters"]) == (1, {"n": 3}, ["n"])
    assert "`n` matters" in done.stderr and "`x` does not seem to matter" in done.stderr
    assert f"specrun explore twice.yaml --device cpu --seed 5 --tries {case['tries']}" in done.stderr
    assert all("params: {n: 3}" in text for text in (done.stderr, (tmp_path / "r.xml").read_text()))
    assert "DA:5,1" in (tmp_path / "r.lcov").read_text()

    assert spec.read_text().startswith(SPEC + WITH_DATA)
    assert [each.status for each in specrun.apply(spec, device="cpu").cases] == ["passed", "failed"]


def test_seconds_end_a_search_that_finds_nothing(spec, command, write):
    write("twice.cu", RIGHT)
    done = command("explore", "twice.yaml", "--device", "cpu", "--seconds", "0.3", "--json", "-")
    (case,) = json.loads(done.stdout)["cases"]
    assert (done.returncode, "params" in case) == (0, False)
    assert case["tries"] >= 1


def test_apply_ignores_vary(spec):
    assert [case.status for case in specrun.apply(spec, device="cpu").cases] == ["passed"]


def test_a_seed_repeats_with_any_number_of_workers(spec):
    def found(seed, jobs=1):
        return explore([spec], seed=seed, jobs=jobs).cases[0].exploration

    spec.write_text(SPEC + "vary: {n: {min: 4, max: 500}}")
    first = [found(seed) for seed in range(4)]
    assert found(0, jobs=2) == first[0]
    assert len({each.tries for each in first}) > 1
    assert {each.entry for each in first} == {first[0].entry}


@pytest.mark.parametrize(
    "cases",
    [
        "",
        "cases: [{name: mine}]  # one\n",
        "cases:\n- name: mine  # first\n  params: {n: 4}\n\n# The end\nx-last: 1",
        "cases:\n    - {name: mine}\nmatrix: {n: [4, 8]}\n",
    ],
)
def test_keeping_only_adds_text_and_only_once(cases, spec):
    newline = "\r\n" if "first" in cases else "\n"
    old = (SPEC + VARY + cases).replace("\n", newline).encode()
    spec.write_bytes(old)
    explore([spec], entries=(entries := []))
    assert [entry.keep() for entry in (*entries, entries[0])] == [True] + [False] * len(entries)
    new = spec.read_bytes()
    remaining = iter(new)
    assert all(byte in remaining for byte in old)
    assert new.count(b"\n") == new.count(newline.encode())
    assert yaml.safe_load(new)["cases"][-1]["params"] == {"n": 3}
    *others, kept = specrun.apply(spec, device="cpu").cases
    assert ({each.status for each in others}, kept.status) == ({"passed"}, "failed")


def test_a_golden_that_differs_still_fails(spec, write):
    write("twice.cu", RIGHT)
    write("twice.yaml", SPEC.replace("{formula: 2 * x}", "golden") + VARY)
    specrun.apply(spec, device="cpu", update=True)
    (case,) = explore([spec], tries=5).cases
    assert case.status == "passed" and "checked only for faults" in case.notes[0]
    write("twice.cu", RIGHT.replace("2 * x", "3 * x"))
    (case,) = explore([spec], tries=5).cases
    assert (case.findings[0].kind, case.notes[-1]) == ("mismatch", "The case fails as it is written.")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--tries", "0"], "not a number of tries"),
        (["--seconds", "soon"], "not a number of seconds"),
        (["--seed", "1.5"], "not a seed"),
        (["--tries", "5", "--seconds", "5"], "only one of"),
        (["--coverage", "r.lcov", "--device", "cuda"], "Give --device cpu"),
    ],
)
def test_a_bad_option_is_refused(options, says, spec):
    done = CliRunner().invoke(build_app(), ["explore", str(spec), *options])
    assert (done.exit_code, says in done.stderr) == (2, True)
