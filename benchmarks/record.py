"""What `specrun record` adds to the launches that it does not keep. Needs a GPU, nvcc and PyTorch."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(__file__).with_name("record_programs")


def measure(command: list[str], folder: str) -> tuple[float, float]:
    """The median microseconds for a launch after the program's first round, and the command's seconds."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return statistics.median(map(float, done.stdout.split()[1:])), time.perf_counter() - start


def main() -> None:
    record = [sys.executable, "-m", "specrun", "record", "-o", "specs"]
    ways = {
        "alone": [],
        "kernel not chosen": [*record, "--kernel", "another", "--"],
        "first launch kept": [*record, "--"],
    }
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-O2", "-arch=native", PROGRAMS / "launches.cu"], cwd=folder, check=True)
        programs = {"nvcc": ["./a.out"], "PyTorch": [sys.executable, str(PROGRAMS / "launches.py")]}
        for name, program in programs.items():
            for way, prefix in ways.items():
                each, whole = measure([*prefix, *program], folder)
                print(f"{name:8} {way:18} {each:6.2f} us for each launch {whole:6.1f} s in all", flush=True)


if __name__ == "__main__":
    main()
