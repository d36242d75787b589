"""Times a fresh CuTe case, from the command to its verdict, beside a bare NVRTC compile of its kernel.

An argument sets the number of runs.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from cuda.bindings import nvrtc

from specrun.kernels.compiler import cutlass, toolkit

SPECS = Path(__file__).parent.parent / "specs"
INSTANCE = (
    b"copy_tiles<float, Layout<Shape<int, int>, Stride<int, _1>>, Layout<Shape<int, int>, Stride<_1, int>>, "
    b"Shape<_16, _16>, Layout<Shape<_8, _8>>>"
)
RUNS = int(sys.argv[1]) if sys.argv[1:] else 2


def bare_nvrtc() -> None:
    _, program = nvrtc.nvrtcCreateProgram(
        (SPECS / "kernels/cute_copy.cu").read_bytes(), b"copy.cu", 0, [], []
    )
    nvrtc.nvrtcAddNameExpression(program, INSTANCE)
    folders = (*cutlass.installed_folders(), *toolkit.include_folders())
    options = [b"-arch=sm_90", b"--no-cache", b"-default-device", *(f"-I{each}".encode() for each in folders)]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS


def specrun(cache: str, *arguments: str | Path) -> None:
    environment = os.environ | {"SPECRUN_CACHE": cache}
    subprocess.run(
        [sys.executable, "-m", "specrun", *arguments], env=environment, check=True, capture_output=True
    )


def cpu_seconds() -> float:
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usage)


def main() -> None:
    assert cutlass.installed_folders(), "Install nvidia-cutlass first."
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    times: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        # The device builds its own support code once, for any spec.
        specrun(f"{folder}/start", "apply", SPECS / "saxpy.yaml")
        for number in range(RUNS):
            cache = shutil.copytree(f"{folder}/start", f"{folder}/{number}")
            case = partial(specrun, cache, "apply", SPECS / "cute-transpose.yaml")
            runs = {"bare NVRTC": bare_nvrtc, "`specrun apply`, fresh": case, "`specrun apply`, again": case}
            for name, run in runs.items():
                start, used = time.perf_counter(), cpu_seconds()
                run()
                times.setdefault(name, []).append((time.perf_counter() - start, cpu_seconds() - used))
    best = {name: [min(column) for column in zip(*runs, strict=True)] for name, runs in times.items()}
    print(f"| specs/cute-transpose.yaml, best of {RUNS} | elapsed | ratio | processor time | ratio |")
    print("| --- | --- | --- | --- | --- |")
    for name, seconds in best.items():
        pairs = zip(seconds, best["bare NVRTC"], strict=True)
        print(f"| {name} | {' | '.join(f'{each:.1f} s | {each / bare:.2f}' for each, bare in pairs)} |")


if __name__ == "__main__":
    main()
