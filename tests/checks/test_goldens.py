"""Recording, checking, reviewing and pruning goldens, as a user does it."""

import json
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import specrun
from specrun.checks.goldens.files import open_golden, write_golden
from specrun.checks.goldens.fingerprint import InputFingerprint
from specrun.checks.goldens.manifest import read_manifest
from specrun.checks.goldens.record import Recording, StagedGolden, commit
from specrun.checks.outputs.chunked_arrays import HostArray
from specrun.dtypes import SCALARS
from tests.checks.outcomes import kinds, only, passes

pytestmark = pytest.mark.in_process

SPEC = """
params: {a: 2.5, block: 32}
modules:
  main:
    source: |
      __global__ void scale(const float* x, float* y, float a, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + 1;
      }
buffers:
  x: {type: f32, shape: 100, formula: i / 8}
  y: {like: x}
launches:
  - {kernel: scale, threads: size(x), block: block, args: [x, y, a, size(x)]}
expect:
  y: golden
"""
CHANGED = SPEC.replace("+ 1", "+ 2")
TWO_CASES = SPEC + "matrix: {k: [1, 2]}\n"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 528\n"


@pytest.fixture
def store(tmp_path):
    """Every file of the store, with its contents."""
    folder = tmp_path / "spec.golden"
    return lambda: {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def recorded(run_case, tmp_path):
    """The data file of SPEC's golden."""
    passes(run_case(SPEC, update=True))
    return next(tmp_path.glob("spec.golden/*/*.npy"))


def test_a_missing_golden_fails_and_is_not_written(run_case, store):
    assert "--update" in only(run_case(SPEC), "golden_missing").mend
    assert not store()


def test_a_golden_holds_the_output_and_serves_every_device(run_case, recorded, device):
    assert np.array_equal(np.load(recorded), np.arange(100, dtype=np.float32) / 8 * 2.5 + 1)
    passes(run_case(SPEC, device))
    manifest = json.loads((recorded.parent / "manifest.json").read_text())
    assert manifest["goldens"]["y"]["preview"][1].startswith("[0] 1 1.3125 1.625")


def test_one_character_of_the_kernel_is_a_mismatch(run_case, recorded, store, device):
    before = store()
    assert only(run_case(CHANGED, device), "mismatch").count == 100
    assert store() == before


@pytest.mark.parametrize(
    ("old", "new"), [("i / 8", "i / 4"), ("a: 2.5", "a: 2.5000002"), ("shape: 100", "shape: 99")]
)
def test_a_change_of_input_is_stale(run_case, recorded, old, new):
    only(run_case(SPEC.replace(old, new)), "golden_stale")
    assert "recorded again for new inputs" in passes(run_case(SPEC.replace(old, new), update=True)).notes[0]
    passes(run_case(SPEC.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("block: 32", "block: 64"),
        ("float a, int n", "double a, size_t n"),
        ("scale", "times"),
        ("i / 8", "i * 0.125"),
    ],
)
def test_a_change_of_kernel_or_tuning_is_not_stale(run_case, recorded, old, new):
    passes(run_case(SPEC.replace(old, new)))


def test_recording_twice_gives_the_same_bytes(run_case, recorded, store, tmp_path):
    before = store()
    shutil.rmtree(tmp_path / "spec.golden")
    passes(run_case(SPEC, update=True))
    assert store() == before


def test_update_leaves_a_passing_golden_and_says_what_it_changed(run_case, recorded, store):
    before = store()
    assert not passes(run_case(SPEC.replace("+ 1", "+ 1.000001f"), update=True)).notes
    assert store() == before
    (note,) = passes(run_case(CHANGED, update=True)).notes
    assert note == "golden `y` changed: 100 of 100 f32 values, by at most 1"
    assert len(store()) == 2
    passes(run_case(CHANGED))


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        (SPEC + "assert: [sum(y) == 0]", "assertion"),
        (SPEC.replace("i < n", "i < n - 1"), "unwritten"),
        (SPEC.replace("y[i] = ", "y[i + 1] = "), "out_of_bounds"),
        (SPEC + "xfail: known", "golden_missing"),
    ],
    ids=["assertion", "unwritten", "fault", "xfail"],
)
def test_a_case_with_another_finding_is_not_recorded(run_case, store, device, spec, kind):
    assert kind in kinds(run_case(spec, device, update=True))
    assert not store()


def test_a_result_that_differs_in_a_second_run_is_not_recorded(run_case, store, device):
    spec = SPEC.replace("+ 1", "+ (y[i] > 0)") + "allow: [uninitialized]"
    only(run_case(spec, device, update=True), "nondeterministic")
    assert not store()
    passes(
        run_case(spec.replace("[uninitialized]", "[uninitialized, nondeterministic]"), device, update=True)
    )


@pytest.mark.parametrize("dtype", [name for name in SCALARS if name != "ptr"] + ["f16x2", "P"])
def test_every_type_is_recorded_and_compared(leaves, dtype):
    types = 'types: {P: {id: u8, pos: "f32[2]"}}\n'
    x = f"type: {dtype}, shape: 3, fill: " + ("{id: 1, pos: [2, 3]}" if dtype == "P" else "1")
    passes(leaves(x, types + "expect: {y: golden}", update=True))
    passes(leaves(x, types + "expect: {y: golden}"))


def test_views_and_checks_within_launches_have_goldens_of_their_own(run_case, tmp_path):
    spec = SPEC.replace("a, size(x)]}", 'step, size(x)], for: {step: [1, 2]}, expect: {"y[2:4]": golden}}')
    passes(run_case(spec, update=True))
    values = sorted(np.load(file).tolist() for file in tmp_path.glob("spec.golden/*/y-2-4*.npy"))
    assert values == [[1.25, 1.375], [1.5, 1.75]]
    case = run_case(spec.replace("+ 1;", "+ 1 + (a == 2);"))
    assert "step=2" in only(case, "mismatch").title.replace(" ", "")


def test_a_large_golden_is_compared_to_its_end_and_its_damage_is_told_from_a_bug(run_case, tmp_path, device):
    spec = SPEC.replace("shape: 100", "shape: 1100000")
    passes(run_case(spec, device, update=True))
    case = run_case(spec.replace("+ 1;", "+ 1 + 99 * (i == n - 1);"), device)
    assert only(case, "mismatch").first_index == (1099999,)
    golden = next(tmp_path.glob("spec.golden/*/*.npy"))
    golden.write_bytes(golden.read_bytes()[:-4] + bytes(4))
    assert "checksum" in only(run_case(spec, device), "golden_missing").title


@pytest.mark.parametrize(
    ("name", "damage", "says"),
    [
        ("*.npy", lambda content: content[:-1], "truncated"),
        ("*.npy", lambda content: b"", "truncated"),
        ("*.npy", lambda content: content[:-4] + b"\1" + content[-3:], "checksum"),
        ("*.npy", lambda content: LFS_POINTER, "git lfs pull"),
        ("*.json", lambda content: LFS_POINTER, "git lfs pull"),
        ("*.json", lambda content: content[:99], "truncated"),
        ("*.json", lambda content: b"<<<<<<< HEAD\n" + content, "merge conflict"),
        ("*.json", lambda content: content.replace(b'"file": "', b'"file": "../'), "damaged"),
    ],
)
def test_a_damaged_store_says_so_and_update_mends_it(run_case, recorded, store, name, damage, says):
    before, file = store(), next(recorded.parent.glob(name))
    file.write_bytes(damage(file.read_bytes()))
    assert says in only(run_case(SPEC), "golden_missing").message
    passes(run_case(SPEC, update=True))
    assert store() == before


def test_crlf_in_a_manifest_does_no_harm(run_case, recorded):
    manifest = recorded.with_name("manifest.json")
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
    passes(run_case(SPEC))


def test_a_later_format_is_refused_and_left_alone(run_case, recorded, store):
    manifest = recorded.with_name("manifest.json")
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    before = store()
    assert "newer specrun" in only(run_case(SPEC, update=True), "spec").mend
    assert store() == before


def test_goldens_of_format_1_open_for_ever(device):
    """The files beside this spec were recorded once, and must never be recorded again."""
    run = specrun.apply([Path(__file__).parent / "format-1" / "kept.yaml"], device=device)
    passes(*run.cases)


def test_no_case_name_leads_outside_or_meets_another(run_spec, tmp_path, store):
    names = ["../../out", "/tmp/x", "a", "A", "é" * 300, "."]
    spec = SPEC + f"name: ../up\ncases: {json.dumps([{'name': name} for name in names], ensure_ascii=False)}"
    assert {case.status for case in run_spec(spec, update=True)} == {"passed"}
    assert len({file.parent.name.lower() for file in store()}) == len(names)
    assert {file.parent.parent for file in store()} == {tmp_path / "spec.golden"}
    assert sorted(file.name for file in tmp_path.iterdir()) == ["spec.golden", "spec.yaml"]


@pytest.mark.parametrize("choice", [("-k", "k=2"), ("--shard", "2/2"), ("--set", "k=3")])
def test_choosing_cases_leaves_the_goldens_of_the_others(run_spec, write, command, store, choice):
    run_spec(TWO_CASES, update=True)
    before = store()
    write("spec.yaml", TWO_CASES.replace("+ 1", "+ 2"))
    assert command("apply", "spec.yaml", "--device=cpu", "--update", *choice).returncode == 0
    untouched = [file for file, content in store().items() if before.get(file) == content]
    assert len(untouched) == (4 if "--set" in choice else 2)


def recording_of(value, stage, size=100):
    stage.mkdir(exist_ok=True)
    column = HostArray(SCALARS["i32"], np.full(size, value, np.int32))
    entry = write_golden(stage, "y", column, "cpu", InputFingerprint("", "", "", ""))
    return Recording("case", (StagedGolden("y", entry, stage / entry.file, ""),))


def value_in(folder):
    (value,) = set(open_golden(folder, read_manifest(folder)["y"]).whole().tolist())
    return value


@pytest.mark.parametrize("limit", [100, 600], ids=["in the data", "in the manifest"])
def test_a_full_disk_leaves_the_old_golden(tmp_path, store, limit):
    folder = tmp_path / "spec.golden" / "case"
    commit(folder, recording_of(1, tmp_path / "stage"))
    before, recording = store(), recording_of(2, tmp_path / "stage")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            commit(folder, recording)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store() == before


KILLED_AT_A_STEP = """
import os, pathlib, pickle, signal, sys
from specrun.checks.goldens.record import commit

folder, recording, steps = pickle.load(sys.stdin.buffer)
def count(event, arguments):
    global steps
    if event in ("open", "os.rename", "os.remove") and (steps := steps - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
commit(folder, recording)
"""


def test_a_kill_at_any_step_leaves_the_old_golden_or_the_new(tmp_path):
    seen = []
    for steps in range(99):
        folder = tmp_path / f"case-{steps}"
        commit(folder, recording_of(1, tmp_path / "stage"))
        job = pickle.dumps((folder, recording_of(2, tmp_path / "stage"), steps))
        code = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP], input=job).returncode
        seen.append(value_in(folder))
        if code != -signal.SIGKILL:
            break
    assert (code, seen[0], seen[-2], seen) == (0, 1, 2, sorted(seen))


def test_runs_at_once_lose_nothing(tmp_path):
    folder = tmp_path / "case"

    def record(value):
        recording = recording_of(value, tmp_path / f"stage-{value}", 50000)
        (golden,) = recording.goldens
        commit(folder, recording)
        other = write_golden(
            golden.file.parent,
            f"k{value}",
            HostArray(SCALARS["u8"], np.zeros(1, "u1")),
            "cpu",
            golden.entry.inputs,
        )
        commit(
            folder,
            replace(
                recording, goldens=(StagedGolden(f"k{value}", other, golden.file.with_name(other.file), ""),)
            ),
        )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(record, range(16)))
    assert value_in(folder) in range(16)
    assert len(read_manifest(folder)) == 17 == len(list(folder.glob("*.npy")))


@pytest.mark.parametrize(
    ("typed", "recorded_cases"), [("y\nn\n", 1), ("what\n\nYes\n", 1), ("a\n", 2), ("q\ny\n", 0), ("", 0)]
)
def test_review_shows_each_difference_and_records_what_is_accepted(
    run_spec, write, command, typed, recorded_cases
):
    run_spec(TWO_CASES, update=True)
    write("spec.yaml", TWO_CASES.replace("+ 1", "+ 2"))
    run = command("golden", "review", "spec.yaml", "--device=cpu", input=typed)
    assert "too high by 1" in run.stdout.partition("Record the new values?")[0]
    assert run.returncode == (0 if recorded_cases == 2 else 1)
    cases = run_spec(TWO_CASES.replace("+ 1", "+ 2"))
    assert sum(case.status == "passed" for case in cases) == recorded_cases


def test_prune_lists_unused_goldens_and_deletes_them_only_with_yes(run_spec, write, command, store):
    run_spec(TWO_CASES.replace("  y: golden", '  y: golden\n  "y[:2]": golden'), update=True)
    readme = write("spec.golden/README.md", "Ours.")
    write("spec.yaml", TWO_CASES.replace("[1, 2]", "[1]"))
    before, listed = store(), command("golden", "prune", ".")
    assert "`y[:2]` of spec[k=1]" in listed.stdout
    assert "`y`, `y[:2]` of spec[k=2]" in listed.stdout
    assert store() == before
    assert command("golden", "prune", ".", "--yes").returncode == 0
    assert len(store()) == 3
    assert readme.exists()
    passes(*run_spec(TWO_CASES.replace("[1, 2]", "[1]")))


@pytest.mark.parametrize(
    "spec",
    [
        SPEC + "skip: later",
        SPEC + "requires: {device: cuda}",
        SPEC + "bufers: {}",
        SPEC.replace("+ 1;", "+ ;"),
    ],
    ids=["skipped", "for a gpu", "misspelt", "does not compile"],
)
def test_prune_keeps_the_goldens_of_a_case_that_does_not_run(recorded, write, command, store, spec):
    before = store()
    command("golden", "prune", write("spec.yaml", spec), "--yes")
    assert store() == before


def test_prune_removes_the_goldens_of_a_spec_that_is_gone(recorded, command, tmp_path):
    (tmp_path / "spec.yaml").unlink()
    assert "Deleted 2 files" in command("golden", "prune", ".", "--yes").stdout
    assert not (tmp_path / "spec.golden").exists()
