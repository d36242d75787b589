"""Each spec in specs/ has a mistake, and the .txt file beside it is exactly what its author is told.

After changing a message on purpose, run this with RECORD_MESSAGES=1 and read the diff.
"""

import contextlib
import os
from pathlib import Path

import pytest

import specrun
from specrun.reports.findings import FindingRenderer

FOLDER = Path(__file__).with_name("specs")
SPECS = sorted(path.name for path in FOLDER.glob("[!_]*.yaml"))


@pytest.fixture(scope="module")
def told():
    with contextlib.chdir(FOLDER):
        cases, renderer = specrun.apply(SPECS, device="cpu").cases, FindingRenderer()
        return {
            spec: "".join(f"{renderer.case(case)}\n" for case in cases if case.spec == spec) for spec in SPECS
        }


@pytest.mark.parametrize("spec", SPECS)
def test_the_message_is_the_recorded_one(told, spec):
    recorded = (FOLDER / spec).with_suffix(".txt")
    if os.environ.get("RECORD_MESSAGES"):
        recorded.write_text(told[spec], "utf-8")
    assert told[spec].startswith(("error: ", "FAILED "))
    assert told[spec] == recorded.read_text("utf-8")


def test_the_spec_that_most_of_them_start_from_passes():
    (case,) = specrun.apply([FOLDER / "_correct.yaml"], device="cpu").cases
    assert case.status == "passed"


def test_the_command_prints_the_recorded_message(command):
    spec = FOLDER / "key-misspelt.yaml"
    run = command("check", spec)
    assert run.returncode == 2
    assert spec.with_suffix(".txt").read_text("utf-8") in run.stdout.replace(f"{FOLDER}/", "")
