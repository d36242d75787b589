import ctypes
import subprocess
import sys
import time
from pathlib import Path

from specrun.kernels.compiler import nvrtc, toolkit
from specrun.ptx.line_info import line_files
from tests.kernels.compiling import compiled, refused, stored_by

ENDLESS = "\n".join(
    [
        "#define A0",
        *(f"#define A{level + 1} A{level} A{level}" for level in range(50)),
        "__global__ void k() { A50 }",
    ]
)
COMPILES_ITS_ARGUMENT = """
import sys
from tests.kernels.compiling import compiled
compiled(sys.argv[1])
"""


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_compile_that_never_ends_is_stopped_and_the_next_one_works(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(nvrtc, "TIME_LIMIT", 1)
        patched.setattr(nvrtc, "_pool", nvrtc.ServerPool(nvrtc._server_command))
        assert refused(ENDLESS).kind == "limit"
    assert stored_by(compiled("__global__ void k(int* y) { *y = 11; }")) == 11


def test_a_killed_run_leaves_no_compiler_behind():
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", COMPILES_ITS_ARGUMENT, ENDLESS], cwd=root) as run:
        wait_until(lambda: children_of(run.pid))
        compilers = children_of(run.pid)
        run.kill()
    wait_until(lambda: not any(map(is_running, compilers)))


def test_the_table_of_architectures_is_the_compilers():
    *_, library = map(ctypes.CDLL, toolkit.libraries())
    numbers = (ctypes.c_int * 100)()
    library.nvrtcGetSupportedArchs(numbers)
    assert tuple(number for number in numbers if number >= 75) == toolkit.architectures()


def test_a_reused_compiler_follows_a_change_of_folder(write, monkeypatch):
    for name in ("one", "two"):
        file = write(f"{name}/k.cu", f"__global__ void k(int* {name}) {{ *{name} = 7; }}")
        monkeypatch.chdir(file.parent)
        assert line_files(compiled(file.relative_to(file.parent)).ptx) == {1: "k.cu"}
