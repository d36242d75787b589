"""The four kinds of program that the tests record, and their captures for the tests that have no GPU.

`python -m tests.record.recordings` makes `captures.tar.xz` again, on a GPU of compute capability 9.0.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
CAPTURES = Path(__file__).with_name("captures.tar.xz")
EXTENSION_FLAGS = ("-Iinclude", "-DWEIGHT=2")
# The kernels to capture. The libraries' own kernels stay out of the repository.
KERNELS = {
    "nvcc": (),
    "fault": (),
    "torch": ("add_bias",),
    "cupy": ("saxpy", "reverse"),
    "triton": ("scale_rows", "negate", "add_one"),
}


def built(kind, folder):
    """Copy the programs to a folder, build one of them, and return its command."""
    shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)
    nvcc = ["nvcc", "-arch=sm_90", "-o", "built"]
    if kind in ("nvcc", "fault"):
        subprocess.run([*nvcc, "main.cu"], cwd=folder, check=True)
        return [str(folder / "built"), *["30"] * (kind == "fault")]
    if kind == "torch":
        torch = Path(importlib.util.find_spec("torch").origin).parent
        flags = [*EXTENSION_FLAGS, f"-I{torch}/include", f"-L{torch}/lib", "-lc10", "-Xcompiler=-fPIC"]
        subprocess.run([*nvcc, *flags, "-shared", "extension.cu"], cwd=folder, check=True)
    return [sys.executable, str(folder / f"with_{kind}.py"), str(folder / "built")]


def _anonymous(member):
    member.uname, member.gname, member.mtime = "", "", 0
    return member


def main():
    from specrun.record.capture.program import capture_program
    from specrun.record.capture.selection import CaptureSettings

    # Line information would put this machine's paths into Triton's PTX.
    environment = os.environ | {"TRITON_DISABLE_LINE_INFO": "1"}
    with tempfile.TemporaryDirectory() as name, tarfile.open(CAPTURES, "w:xz") as archive:
        with ThreadPoolExecutor() as pool:
            commands = list(pool.map(lambda kind: built(kind, Path(name, kind)), KERNELS))
        for (kind, patterns), command in zip(KERNELS.items(), commands, strict=True):
            (capture := Path(name, "captures", kind)).mkdir(parents=True)
            _, summary = capture_program(command, environment, CaptureSettings(patterns), capture)
            assert not summary.errors and any(capture.glob("*/launch.json")), summary
            used = "".join(file.read_text() for file in capture.glob("*/launch.json"))
            for module in (module for module in capture.glob("modules/*") if module.name not in used):
                module.unlink()
            archive.add(capture, kind, filter=_anonymous)


if __name__ == "__main__":
    main()
