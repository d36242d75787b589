"""`specrun record` as far as it works without a GPU: its command line, and running the program."""

import os
import sys
import tempfile

import pytest

from specrun.record.capture.program import capture_program
from specrun.record.capture.selection import CaptureSettings
from specrun.results import Problem


def test_without_a_gpu_the_program_is_not_started(tmp_path, command):
    done = command("record", "-o", "specs", "--", "touch", "started", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 3 and "needs a GPU" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("", "either writes specs or lists kernels"),
        ("-o specs -DFAST", "need a source"),
        ("-o specs --max-size large", "`--max-size` cannot be `large`"),
        ("-o specs --source kernel.ptx", "takes CUDA C++ or Triton"),
    ],
)
def test_a_wrong_option_is_refused(write, command, options, says):
    write("kernel.ptx", "")
    done = command("record", *options.split(), "--", "true")
    assert done.returncode == 2 and says in done.stderr


@pytest.mark.parametrize(("ending", "code"), [("exit 7", 7), ("kill -ABRT $$", 134)])
def test_the_output_and_the_exit_code_pass_through(tmp_path, capfd, ending, code):
    program = ["sh", "-c", f"echo $WORD; echo warning >&2; {ending}"]
    ended, summary = capture_program(program, os.environ | {"WORD": "hello"}, CaptureSettings(), tmp_path)
    assert (ended, summary.processes, tuple(capfd.readouterr())) == (code, 0, ("hello\n", "warning\n"))


def test_the_library_reports_from_a_child_process(tmp_path):
    start = "import ctypes, os; ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection()"
    program = ["sh", "-c", f'"$0" -c "{start}"; exit $?', sys.executable]
    code, summary = capture_program(program, os.environ, CaptureSettings(), tmp_path)
    assert (code, summary.processes) == (0, 1)


@pytest.mark.parametrize(
    ("program", "compiler", "says"),
    [("./absent", "cc", "`./absent` cannot be run"), ("true", "absent", "needs a C compiler")],
)
def test_a_missing_program_is_named(tmp_path, monkeypatch, program, compiler, says):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(Problem, match=says):
        capture_program([program], os.environ, CaptureSettings(), tmp_path)


def test_a_temporary_folder_that_cannot_serve_is_named(tmp_path, monkeypatch):
    (too_long := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(too_long))
    with pytest.raises(Problem, match="cannot work in"):
        capture_program(["true"], os.environ, CaptureSettings(), tmp_path)
