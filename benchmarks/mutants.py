"""The time of one mutant, compared with a fresh `specrun apply` of the same spec on the cpu device."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

SPECS = Path(__file__).resolve().parent.parent / "specs"
NAMES = ("saxpy", "convolution", "compaction", "matmul")
REPEATS = 3


def timed(*arguments: str) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "specrun", *arguments], capture_output=True, check=True, text=True
    )
    return time.perf_counter() - started, done.stdout


def main() -> None:
    """A mutant's cost is the command's time with one worker, divided by the mutants. Caches are warm."""
    print(f"{'spec':12} {'mutants':>8} {'apply, ms':>10} {'mutant, ms':>11} {'share':>6}")
    for name in NAMES:
        spec = str(SPECS / f"{name}.yaml")
        applies, mutates = [], []
        for _ in range(REPEATS):
            applies.append(timed("apply", spec, "--device", "cpu", "-j", "1")[0])
            seconds, report = timed("mutate", spec, "--json", "-", "-j", "1")
            mutates.append(seconds)
        count = json.loads(report)["mutants"]
        apply, mutant = statistics.median(applies), statistics.median(mutates) / count
        print(f"{name:12} {count:8} {apply * 1e3:10.0f} {mutant * 1e3:11.0f} {mutant / apply:6.2f}")


if __name__ == "__main__":
    main()
