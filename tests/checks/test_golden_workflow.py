"""Goldens in a team: they follow renamed cases, are never lost unseen, and can be reviewed elsewhere."""

import shutil
import subprocess
from pathlib import Path

import pytest

import specrun
from tests.checks.outcomes import kinds, only, passes
from tests.checks.test_goldens import CHANGED, LFS_POINTER, SPEC

pytestmark = pytest.mark.in_process

OFFSET = SPEC.replace("+ 1;", "+ B;").replace("    source:", "    defines: {B: '{{ b }}'}\n    source:")
GRID = OFFSET + "matrix:\n  a: [1, 2]\n  b: [1, 2]\n"
NUMBERED = SPEC + "cases: [{params: {a: 1}}, {params: {a: 2}}]\n"
TWO_OUTPUTS = SPEC + '  "y[:2]": golden\n'
EDITS = {
    "axes swapped": (GRID, OFFSET + "matrix:\n  b: [1, 2]\n  a: [1, 2]\n"),
    "an axis added": (GRID, GRID + "  unused: [7]\n"),
    "the spec named": (GRID, GRID + "name: other\n"),
    "a case renamed": (SPEC + "cases: [{name: old}]", SPEC + "cases: [{name: new}]"),
    "cases reordered": (
        NUMBERED,
        NUMBERED.replace("a: 1}", "a: 0}").replace("a: 2}", "a: 1}").replace("a: 0}", "a: 2}"),
    ),
}


def files_in(folder):
    return {
        file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and ".golden" in str(file)
    }


def with_bug(spec):
    return spec.replace("a * x[i] +", "a * x[i] -")


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_a_golden_follows_its_case(before, after, run_spec, tmp_path):
    from specrun.execute.suite.unused_goldens import find_unused_goldens

    run_spec(before, update=True)
    recorded = files_in(tmp_path)
    assert {kind for case in run_spec(with_bug(after)) for kind in kinds(case)} == {"mismatch"}
    assert {case.status for case in run_spec(after)} == {"passed"}
    assert find_unused_goldens([str(tmp_path)]).unused == []
    assert files_in(tmp_path) == recorded
    assert all("were moved" in case.notes[0] for case in run_spec(after, update=True))
    moved = files_in(tmp_path)
    shutil.rmtree(tmp_path / "spec.golden")
    run_spec(after, update=True)
    assert moved == files_in(tmp_path)


def test_a_golden_follows_a_renamed_spec(run_spec, write, command, tmp_path):
    run_spec(SPEC, update=True)
    (tmp_path / "spec.yaml").unlink()
    renamed = write("scale.yaml", CHANGED)
    only(*specrun.apply(renamed, device="cpu").cases, "mismatch")
    assert command("golden", "prune", ".", "--check").returncode == 0
    (case,) = specrun.apply(renamed, device="cpu", update=True).cases
    assert "changed: 100 of 100" in case.notes[-1]
    assert not (tmp_path / "spec.golden").exists()


def test_a_new_case_does_not_take_the_golden_of_another(run_spec):
    run_spec(OFFSET + "matrix: {b: [1]}", update=True)
    old, new = run_spec(OFFSET + "matrix: {b: [1, 2]}")
    assert (old.status, kinds(new)) == ("passed", ["golden_missing"])


def test_a_case_inserted_first_is_new_and_the_others_keep_their_goldens(run_spec):
    run_spec(NUMBERED, update=True)
    longer = NUMBERED.replace("cases: [", "cases: [{params: {a: 3}}, ")
    assert [kinds(case) for case in run_spec(longer)] == [["golden_missing"], [], []]
    run_spec(longer, update=True, keywords="[1]")
    assert [(case.status, case.notes) for case in run_spec(longer)] == [("passed", ())] * 3


def test_goldens_that_fit_equally_well_are_not_guessed(run_spec):
    cases = OFFSET + "cases: [{name: one, params: {b: 1}}, {name: two, params: {b: 2}}]"
    run_spec(cases, update=True)
    first, _ = run_spec(cases.replace("one", "uno").replace("two", "due"))
    assert "`spec[one]` or `spec[two]`" in only(first, "golden_stale").title


def test_prune_keeps_the_goldens_of_live_specs_and_check_fails_for_others(write, command, tmp_path):
    specrun.apply(
        [write("odd.txt", SPEC), write("faulty.yaml", SPEC.replace("2.5", "3"))], device="cpu", update=True
    )
    write("faulty.yaml", SPEC.replace("2.5", "3") + "expect_fault: trap")
    recorded = files_in(tmp_path)
    assert command("golden", "prune", ".", "--yes").returncode == 0
    assert files_in(tmp_path) == recorded
    write("odd.txt", "Notes on the kernel.")
    assert command("golden", "prune", ".", "--check").returncode == 1
    assert files_in(tmp_path) == recorded


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("*.npy", lambda _: LFS_POINTER),
        ("*.json", lambda _: LFS_POINTER),
        ("*.json", b"<<<<<<< HEAD\n".__add__),
    ],
)
@pytest.mark.parametrize(("spec", "says"), [(SPEC, "restored: the same values"), (CHANGED, "`y` changed")])
def test_update_over_an_unreadable_golden_tells_whether_it_changed(
    name, damage, spec, says, run_case, tmp_path
):
    run_case(SPEC, update=True)
    (file,) = tmp_path.glob(f"spec.golden/*/{name}")
    file.write_bytes(damage(file.read_bytes()))
    assert says in run_case(spec, update=True).notes[0]


def test_update_missing_leaves_a_failing_golden_failing(run_case, write, command):
    run_case(SPEC, update=True)
    write("spec.yaml", TWO_OUTPUTS.replace("+ 1", "+ 2"))
    run = command("apply", "spec.yaml", "--device=cpu", "--update-missing")
    assert run.returncode == 1 and "golden `y[:2]` recorded" in run.stdout
    assert only(run_case(TWO_OUTPUTS), "mismatch").title.startswith("all 2 values of `y[:2]`")


def test_pending_goldens_are_reviewed_in_another_checkout(run_case, write, command, tmp_path):
    changed = TWO_OUTPUTS.replace("+ 1", "+ 2")
    specrun.apply(write("ci/specs/spec.yaml", SPEC), device="cpu", update=True)
    spec, recorded = write("ci/specs/spec.yaml", changed), files_in(tmp_path)
    assert command("apply", spec, "--device=cpu", "--pending", "pending").returncode == 1
    assert files_in(tmp_path) == recorded
    shutil.move(tmp_path / "ci", tmp_path / "laptop")
    review = ("golden", "review", "laptop", "--from", "pending")

    write("laptop/specs/spec.yaml", changed.replace("2.5", "3"))
    run = command(*review, input="a\n")
    assert run.returncode == 1 and run.stdout.count("is out of date") == 2

    spec = write("laptop/specs/spec.yaml", changed)
    run = command(*review, input="y\nb\nn\ny\n")
    shown = [line.split(" of spec")[0] for line in run.stdout.splitlines() if line[1:5] == " of "]
    assert shown == ["1 of 2: `y`", "2 of 2: `y[:2]`"] * 2
    assert run.returncode == 1 and "too high by 1" in run.stdout
    assert only(*specrun.apply(spec, device="cpu").cases, "mismatch").title.startswith(
        "all 100 values of `y`"
    )
    assert "1 of 1" in command(*review, input="y\n").stdout
    passes(*specrun.apply(spec, device="cpu").cases)


def test_a_pending_folder_of_format_1_is_still_accepted(command, tmp_path):
    """Never record this sample again."""
    shutil.copytree(Path(__file__).with_name("pending-format-1"), tmp_path, dirs_exist_ok=True)
    run = command("golden", "review", "scale.yaml", "--from", "pending", input="y\ny\n")
    assert "1 of 2: `y`" in run.stdout and "too high by 1" in run.stdout and run.returncode == 0
    passes(*specrun.apply(tmp_path / "scale.yaml", device="cpu").cases)


def test_diff_compares_folders_and_git_revisions(run_spec, command, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    run_spec(SPEC + "matrix: {a: [1, 2]}", update=True)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Record"]):
        git(*arguments)
    assert command("golden", "diff", "HEAD", ".").stdout == "0 of 2 cases changed.\n"
    run_spec(TWO_OUTPUTS.replace("+ 1", "+ a") + "matrix: {a: [1, 2]}\nname: new", update=True)
    run = command("golden", "diff", "HEAD", ".", "--html", "diff.html")
    assert run.returncode == 1 and "new[a=2]: it was called `spec[a=2]`" in run.stdout
    assert "new[a=2]: `y` changed: 100 of 100 f32 values, by at most 1\n" in run.stdout
    assert "new[a=1]: `y[:2]` was added" in run.stdout and "new[a=1]: `y` changed" not in run.stdout
    assert "too high by 1" in (tmp_path / "diff.html").read_text()
    assert "neither a folder nor a git revision" in command("golden", "diff", "nowhere", ".").stderr
