"""Read and write baseline files, and decide whether a case has become slower than its baseline."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from specrun.execute.settings import BadOption
from specrun.files import replacing
from specrun.reports.timings import duration
from specrun.results import CaseResult, Finding, Position, Timing

VERSION = 1
# A slowdown counts only if it exceeds this many spreads, and also the resolution of CUDA events in seconds.
_SPREADS = 2
_RESOLUTION = 2e-6


@dataclass(frozen=True)
class Baseline:
    """The saved timings from one kind of GPU. `timings` is keyed by case id, and then by spec path."""

    gpu: str
    timings: Mapping[str, Mapping[str, Timing]] = field(default_factory=dict)

    def timing_of(self, case: CaseResult) -> Timing | None:
        """A case's saved timing. The spec's path, which varies with the folder, is used only if ids clash."""
        by_spec = self.timings.get(case.id, {})
        return next(iter(by_spec.values())) if len(by_spec) == 1 else by_spec.get(os.path.relpath(case.spec))

    def with_cases(self, cases: Iterable[CaseResult]) -> Baseline:
        timings = dict(self.timings)
        for case in cases:
            if case.timing and case.status == "passed":
                timings[case.id] = {**timings.get(case.id, {}), os.path.relpath(case.spec): case.timing}
        return replace(self, timings=timings)

    def require_gpu(self, gpu: str, path: Path) -> None:
        if gpu != self.gpu:
            raise BadOption(
                f"`{path}` contains times from another kind of GPU: {self.gpu}, not {gpu}. "
                "Keep a baseline file for each kind."
            )


def read_baseline(path: Path) -> Baseline:
    try:
        document = json.loads(path.read_text("utf-8-sig"))
        if document["specrun_baseline"] > VERSION:
            raise BadOption(
                f"`{path}` was written by a later specrun. Install that one, or use another file."
            )
        timings: dict[str, dict[str, Timing]] = {}
        for entry in document["cases"]:
            timings.setdefault(entry["id"], {})[entry["spec"]] = _read_timing(entry)
        return Baseline(str(document["gpu"]), timings)
    except BadOption:
        raise
    except OSError as error:
        raise BadOption(f"`{path}` cannot be read: {error.strerror}. Make a baseline with --save.") from None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise BadOption(f"`{path}` is not a baseline that `specrun bench --save` wrote.") from None


def _read_timing(entry: Mapping[str, float]) -> Timing:
    timing = Timing(
        float(entry["median"]), float(entry["spread"]), int(entry["samples"]), int(entry["bytes"])
    )
    if not (0 < timing.median < math.inf and 0 <= timing.spread < math.inf):
        raise ValueError(timing)
    return timing


def write_baseline(baseline: Baseline, path: Path) -> None:
    cases = [
        {"id": case, "spec": spec, **asdict(timing)}
        for case, by_spec in sorted(baseline.timings.items())
        for spec, timing in sorted(by_spec.items())
    ]
    document = {"specrun_baseline": VERSION, "gpu": baseline.gpu, "cases": cases}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(f"{json.dumps(document, indent=2)}\n".encode())


def read_threshold(text: str) -> float:
    """The fraction that `5%` or `0.05` stands for."""
    number = text.strip().removesuffix("%")
    is_percentage = number != text.strip()
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not 0 <= value < (math.inf if is_percentage else 1):
        raise BadOption(f"`{text}` is not a clear threshold. Write a percentage, such as 5%.")
    return value / 100 if is_percentage else value


def compared_with(baseline: Baseline, case: CaseResult, threshold: float) -> CaseResult:
    """Return the case, marked as failed if its slowdown exceeds both the threshold and the noise."""
    now, before = case.timing, baseline.timing_of(case)
    if now is None:
        return case
    if before is None:
        return replace(case, notes=(*case.notes, "the baseline has no time for this case"))
    noise = max(_SPREADS * now.spread, _SPREADS * before.spread, _RESOLUTION)
    if now.median - before.median <= max(noise, threshold * before.median):
        return case
    detail = f"It now takes {duration(now.median)}, and its baseline is {duration(before.median)}. "
    detail += f"The threshold is {threshold * 100:g}%, and the noise is {duration(noise)}."
    if now.bytes != before.bytes:
        detail += f"\nIts data changed too, from {before.bytes:,} to {now.bytes:,} bytes."
    title = f"it is {now.median / before.median - 1:.0%} slower than its baseline"
    finding = Finding(
        "slower", title, Position(case.spec), detail, "If that is intended, record the new time with --save."
    )
    return replace(case, status="failed", findings=(finding,))
