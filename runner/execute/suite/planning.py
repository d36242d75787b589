"""Plan cases in order, and compile for several at once when the cache is cold."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.settings import RunSettings
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.target import Target, host_cores

T = TypeVar("T")

# If planning a case is idle for this long, it is waiting for the compiler. Only then do threads help.
_COMPILING_SECONDS = 0.02
_MAX_THREADS = 8
_MAX_BATCH = 32


def plan_one(
    case: Case, target: Target, settings: RunSettings, any_device: bool = False
) -> Plan | CaseResult:
    """Plan a case, or return its result if it is skipped or has an error."""
    try:
        return plan_case(
            case,
            target,
            settings.buffers,
            settings.memory_limit,
            settings.allow_python,
            any_device=any_device,
        )
    except Exception as error:
        return result_of_exception(error, case.id, case.spec, case.position)


def plan_each(
    cases: Sequence[Case | CaseResult], plan: Callable[[Case], T]
) -> Generator[T | CaseResult, None, None]:
    """Apply `plan` to each case, in order. Cases that are already results are passed through."""

    def plan_if_needed(case: Case | CaseResult) -> T | CaseResult:
        return case if isinstance(case, CaseResult) else plan(case)

    slow = 0
    for index, case in enumerate(cases):
        if slow == 2:  # a single slow case may just be the one file that was edited
            yield from _on_threads(cases[index:], plan_if_needed)
            return
        started = _idle_seconds()
        planned = plan_if_needed(case)
        slow += _idle_seconds() - started > _COMPILING_SECONDS
        yield planned


def _idle_seconds() -> float:
    return time.monotonic() - time.process_time()


def _on_threads(
    cases: Sequence[Case | CaseResult], plan_if_needed: Callable[[Case | CaseResult], T]
) -> Generator[T, None, None]:
    """Plan on several threads. Adjacent cases tend to share modules, so each thread takes a batch of them."""
    threads = min(_MAX_THREADS, host_cores())
    length = max(1, min(_MAX_BATCH, len(cases) // (4 * threads)))
    executor = ThreadPoolExecutor(threads)
    ahead: deque[Future[list[T]]] = deque()
    try:
        for start in range(0, len(cases), length):
            ahead.append(executor.submit(list, map(plan_if_needed, cases[start : start + length])))
            if len(ahead) > 4 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
