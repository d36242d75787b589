"""Run cases with timing, and compare each with the baseline as it ends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from specrun.bench.baseline import Baseline, compared_with, read_baseline, write_baseline
from specrun.execute.settings import BadOption, RunSettings
from specrun.execute.suite.observer import Observer
from specrun.execute.suite.run import apply
from specrun.results import CaseResult, RunResult, Timing
from specrun.target import Target


class TimedRun(Observer):
    """One run of `specrun bench`. It checks each case against the baseline before `shown` reports it.

    An unusable baseline file raises `BadOption` before anything runs.
    """

    def __init__(self, shown: Observer, against: Path | None, threshold: float, save: Path | None) -> None:
        self._shown, self._against, self._threshold, self._save = shown, against, threshold, save
        # Cases that this run leaves out keep their saved times.
        paths = [path for path in (against, save if save and save.exists() else None) if path]
        self._baselines: Mapping[Path, Baseline] = {path: read_baseline(path) for path in paths}
        self._cases: list[CaseResult] = []

    def run(self, paths: Sequence[str], settings: RunSettings) -> RunResult:
        if settings.device == "cpu":
            raise BadOption(
                "Times on the cpu device say nothing about a GPU. Run `bench` where there is one."
            )
        device = "cuda" if settings.device == "auto" else settings.device
        result = apply(paths, replace(settings, device=device, jobs=1, timed=True), self)
        if not result.device and not result.interrupted:
            message = f"`bench` needs a GPU: times on the cpu mean nothing. {result.message}"
            result = replace(result, message=message)
        return replace(result, cases=tuple(self._cases))

    def run_began(self, target: Target, cases: int) -> None:
        for path, baseline in self._baselines.items():
            baseline.require_gpu(target.name, path)
        self._shown.run_began(target, cases)

    def case_ended(self, result: CaseResult) -> None:
        if self._against:
            result = compared_with(self._baselines[self._against], result, self._threshold)
        self._cases.append(result)
        self._shown.case_ended(result)

    def before(self, case: CaseResult) -> Timing | None:
        return self._baselines[self._against].timing_of(case) if self._against else None

    def finish(self, run: RunResult) -> None:
        """Save the times. Raises `BadOption` if the baseline had none of the timed cases."""
        timed = [case for case in run.cases if case.timing]
        if self._save and run.device and timed:
            baseline = self._baselines.get(self._save) or Baseline(run.device.name)
            try:
                write_baseline(baseline.with_cases(timed), self._save)
            except OSError as error:
                raise BadOption(f"`{self._save}` cannot be written: {error.strerror}.") from None
        if self._against and timed and not any(map(self.before, timed)):
            raise BadOption(f"`{self._against}` has none of these cases. Record them with --save.")
