import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from tests.execute import specs
from tests.execute.specs import suite

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    ("texts", "options", "code"),
    [
        ([specs.PASSES, specs.SKIPS, specs.XFAILS], [], 0),
        ([specs.PASSES, specs.FAILS], [], 1),
        ([specs.FAILS, specs.BROKEN], [], 2),
        ([specs.SKIPS], [], 3),
        ([specs.PASSES, specs.SKIPS], ["--fail-on-skip"], 1),
        ([specs.PASSES], ["-k", "nothing"], 2),
        ([specs.PASSES], ["--set", "m=3"], 2),
        ([specs.PASSES], ["--memory-limit", "4"], 2),
        ([specs.PASSES], ["missing.yaml"], 2),
        ([specs.PASSES], ["--device", "cuda"], 3),
        ([specs.PASSES, specs.BROKEN], ["--device", "cuda"], 2),
        ([specs.PASSES], ["--device", "cuda", "-k", "nothing"], 2),
    ],
)
def test_the_exit_code_is_the_first_that_applies(write, command, texts, options, code):
    suite(write, **{f"s{number}": text for number, text in enumerate(texts)})
    done = command("apply", ".", "--json", "-", *options, env=NO_GPU)
    assert done.returncode == json.loads(done.stdout)["exit_code"] == code, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--device", "gpu"], "Use auto, cpu, cuda"),
        (["--shard", "0/4"], "the first is 1/8"),
        (["--set", "n"], "as in --set n=5"),
        (["-j", "0"], "not a number of workers"),
        (["--memory-limit", "4 gallons"], "such as 512MiB"),
        (["--json", "a.yaml"], "would write over `a.yaml`"),
        (["--json", "-", "--junit", "-"], "the same place"),
        (["--html", "."], "is a folder"),
        (["--json", "a.yaml/result.json"], "cannot write"),
    ],
)
@pytest.mark.in_process
def test_a_wrong_command_line_is_exit_2_with_the_mend(write, command, options, says):
    suite(write, a=specs.PASSES)
    done = command("apply", "a.yaml", *options)
    assert done.returncode == 2 and says in done.stderr


def test_the_json_result_has_the_promised_fields(write, command, device):
    suite(write, a=specs.FAILS, b=specs.SKIPS)
    result = json.loads(command("apply", "a.yaml", "./b.yaml", "--json", "-", "--device", device).stdout)
    assert (
        result["version"] == 1 and result["device"]["kind"] == device and "trap" in result["device"]["sees"]
    )
    assert result["summary"] == {"passed": 0, "failed": 1, "error": 0, "skipped": 1, "xfailed": 0}
    failed, skipped = result["cases"]
    assert (skipped["spec"], skipped["reason"], skipped["findings"]) == ("./b.yaml", "not today", [])
    wanted = {"kind": "mismatch", "buffer": "x", "count": 8, "first_index": [0], "file": "a.yaml", "line": 8}
    assert failed["findings"][0].items() >= wanted.items()


def test_the_device_comes_from_the_environment_and_is_always_named(write, command):
    suite(write, a=specs.PASSES)
    assert "Running 1 case on cpu" in command("apply", ".", env=NO_GPU).stdout
    assert command("apply", ".", env=NO_GPU | {"SPECRUN_DEVICE": "cuda"}).returncode == 3


@pytest.mark.in_process
def test_the_rerun_line_runs_that_case_alone(write, command):
    write("it's here/kernels.cu", specs.KERNELS)
    write("it's here/a b.yaml", specs.sizes(10, 100))
    output = command("apply", ".", "--set", "amount=3", "--device", "cpu").stdout
    line = next(line for line in output.splitlines() if "rerun:" in line)
    program, *arguments = shlex.split(line.partition("rerun:")[2])
    (case,) = json.loads(command(*arguments, "--json", "-").stdout)["cases"]
    assert program == "specrun" and case["status"] == "failed" and "n=10," in case["id"]


def test_x_stops_at_the_first_failure_without_waiting_for_later_cases(write, command):
    suite(write, a=specs.PASSES, b=specs.FAILS, c=specs.spins(5000), d=specs.PASSES)
    done = command("apply", ".", "-x", "-j", "2", "--json", "-")
    assert [case["id"] for case in json.loads(done.stdout)["cases"]] == ["a", "b"]
    assert done.returncode == 1 and "Stopped: 2 cases did not finish." in done.stderr


@pytest.mark.in_process
def test_list_names_the_cases_and_runs_none(write, command):
    suite(write, a=specs.sizes(1, 2, amount=2), b=specs.spins(5000))
    done = command("apply", ".", "--list")
    assert (done.returncode, done.stdout) == (0, "a[n=1]\na[n=2]\nb\n")
    done = command("apply", ".", "--list", "--json", "-")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.in_process
def test_check_finds_mistakes_and_launches_nothing(write, command):
    for_gpus = "requires: {device: cuda}\n" + specs.PASSES.replace("kernel: add", "kernel: ad")
    suite(write, a=specs.FAILS, b=specs.spins(5000), c=for_gpus)
    done = command("check", ".", "--json", "-")
    assert [case["status"] for case in json.loads(done.stdout)["cases"]] == ["passed", "passed", "error"]
    assert done.returncode == 2 and "2 valid, 1 error" in done.stderr


def in_a_terminal(folder, **variables):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": ""} | variables
    arguments = [sys.executable, "-m", "specrun", "apply", "."]
    with subprocess.Popen(arguments, cwd=folder, env=env, stdout=theirs), open(ours, "rb", 0) as screen:  # noqa: PTH123
        os.close(theirs)
        output = b""
        with suppress(OSError):  # how a terminal says that its program has gone
            while True:
                output += screen.read(4096)
    return output.decode()


def test_a_terminal_gets_colour_and_a_progress_bar_but_a_pipe_neither(write, command):
    folder = suite(write, a=specs.PASSES, b=specs.spins(3))
    shown = in_a_terminal(folder)
    assert "\x1b[32mpassed" in shown and "1/2" in shown
    assert not {"\x1b", "\r"} & set(command("apply", "a.yaml", env={"FORCE_COLOR": ""}).stdout)


def test_no_color_is_obeyed(write):
    assert "\x1b[32m" not in in_a_terminal(suite(write, a=specs.PASSES), NO_COLOR="1")


def test_a_reader_that_leaves_early_changes_neither_reports_nor_exit_code(write, tmp_path):
    arguments = [sys.executable, "-m", "specrun", "apply", ".", "--json", "result.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=suite(write, a=specs.PASSES), **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert json.loads((tmp_path / "result.json").read_text())["summary"]["passed"] == 1


def test_devices_says_which_one_auto_takes(command):
    done = command("devices", env=NO_GPU)
    assert done.returncode == 0 and "none found" in done.stdout and "takes cpu" in done.stdout


def test_version_and_completion(command):
    assert command("--version").stdout == f"specrun {version('specrun')}\n"
    asking = {
        "_SPECRUN_COMPLETE": "complete_bash",
        "COMP_WORDS": "specrun apply --device c",
        "COMP_CWORD": "3",
    }
    assert command(env=asking).stdout.split() == ["cuda", "cpu"]


def test_help_imports_nothing_slow(command):
    imported = command("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "typer" in imported and not {"numpy", "pydantic", "rich", "yaml", "jinja2"} & set(imported)
