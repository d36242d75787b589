"""The steps of `specrun explore`: run each case as it is written, and then explore several at a time."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from specrun.coverage.run import CoverageRunner
from specrun.devices.protocol import DeviceMissing
from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.explore.case_explorer import CaseExplorer, as_written
from specrun.explore.entries import CaseEntry
from specrun.explore.tries import ExploreContext
from specrun.plan.model import Plan
from specrun.results import CaseResult, Exploration, RunCoverage
from specrun.spec.case import Case
from specrun.target import host_cores

# This process plans every try, so it cannot keep more workers busy with small ones.
_MAX_CASES_AT_ONCE = 16

_Explored = tuple[CaseResult, CaseEntry | None]


@dataclass(frozen=True)
class ExploreRequest:
    """`tries` is for each case, and `seconds` for all together. `entries` receives one for each failure."""

    seed: int = 0
    tries: float = math.inf
    seconds: float = math.inf
    entries: list[CaseEntry] = field(default_factory=list)


class ExploreRunner(CoverageRunner):
    """Yields the result of exploring each case, in the order of the cases."""

    def __init__(
        self,
        request: ExploreRequest,
        settings: RunSettings,
        on_plan: Callable[[Plan], None] | None = None,
        roots: Sequence[str] = (),
    ) -> None:
        super().__init__(settings, on_plan, roots)
        self._request = request
        self._explorations: deque[Future[_Explored]] = deque()
        self._stop = threading.Event()
        self._cleanup.callback(self._stop.set)

    def run(self, cases: Sequence[Case | CaseResult]) -> Generator[CaseResult, None, None]:
        pairs = list(zip(cases, super().run(cases), strict=True))
        settings, is_cpu = self._settings, self.backend.target.kind == "cpu"
        context = ExploreContext(self.backend, settings, self.collector if is_cpu else None, self._stop)
        at_once = min(
            settings.jobs or (_MAX_CASES_AT_ONCE if settings.scheduler else host_cores()), _MAX_CASES_AT_ONCE
        )
        end = time.monotonic() + self._request.seconds
        varying = [isinstance(case, Case) and bool(case.body.vary) for case in cases]

        def explore(number: int) -> _Explored:
            now, rounds = time.monotonic(), math.ceil(max(sum(varying[number:]), 1) / at_once)
            return self._explore(context, *pairs[number], deadline=now + (end - now) / rounds)

        threads = ThreadPoolExecutor(at_once)
        self._cleanup.callback(threads.shutdown, wait=False, cancel_futures=True)
        self._explorations.extend(threads.submit(explore, number) for number in range(len(pairs)))
        while self._explorations:
            wait([self._explorations[0]])
            yield self._taken(self._explorations.popleft())

    def finished_out_of_order(self) -> Iterator[CaseResult]:
        ended = [each for each in self._explorations if each.done() and not each.exception()]
        return map(self._taken, ended)

    def _taken(self, exploration: Future[_Explored]) -> CaseResult:
        result, entry = exploration.result()
        self._request.entries.extend([entry] if entry else [])
        return result

    def coverage(self) -> RunCoverage | None:
        self._stop.set()
        return super().coverage() if self.backend.target.kind == "cpu" else None

    def _explore(
        self, context: ExploreContext, case: Case | CaseResult, written: CaseResult, deadline: float
    ) -> _Explored:
        if isinstance(case, CaseResult):
            return replace(case, exploration=Exploration(0)), None
        has_run = written.status in ("passed", "failed")
        plan = plan_one(case, self.backend.target, self._settings) if has_run else written
        has_hung = any(finding.kind == "timeout" for finding in written.findings)
        if isinstance(plan, CaseResult) or plan.verdict.fault or plan.verdict.xfail or has_hung:
            return as_written(case, written), None
        try:
            explorer = CaseExplorer(context, case, plan, written, self._request.seed)
            return explorer.explore(self._request.tries, deadline), explorer.entry
        except DeviceMissing:
            raise
        except Exception as error:
            return result_of_exception(error, case.id, case.spec, case.position), None
