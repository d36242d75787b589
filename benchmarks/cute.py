"""Times a fresh CuTe case, from the command to its verdict, beside a bare NVRTC compile of its kernel."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cuda.bindings import nvrtc

from specrun.kernels.compiler import cutlass, toolkit

SPECS = Path(__file__).parent.parent / "specs"
INSTANCE = (
    b"copy_tiles<float, Layout<Shape<int, int>, Stride<int, _1>>, Layout<Shape<int, int>, Stride<_1, int>>, "
    b"Shape<_16, _16>, Layout<Shape<_8, _8>>>"
)
RUNS = 3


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
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            # The device builds its own support code once, for any spec.
            specrun(cache, "apply", SPECS / "saxpy.yaml")
            for name, run in {
                "bare NVRTC": bare_nvrtc,
                "`specrun apply`, fresh": lambda: specrun(cache, "apply", SPECS / "cute-transpose.yaml"),
                "`specrun apply`, again": lambda: specrun(cache, "apply", SPECS / "cute-transpose.yaml"),
            }.items():
                start, used = time.perf_counter(), cpu_seconds()
                run()
                times.setdefault(name, []).append((time.perf_counter() - start, cpu_seconds() - used))
    print(f"| specs/cute-transpose.yaml, best of {RUNS} | elapsed | against NVRTC | on all cores together |")
    print("| --- | --- | --- | --- |")
    for name, runs in times.items():
        elapsed, used = min(runs)
        print(f"| {name} | {elapsed:.1f} s | {elapsed / min(times['bare NVRTC'])[0]:.2f} | {used:.1f} s |")


if __name__ == "__main__":
    main()
