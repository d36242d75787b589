"""The process that runs cases for the page, as `specrun apply` does. SIGINT stops it.

It reads a `RunOrder` from standard input, stores each result, and prints a line of JSON for each step.
It also stops when standard input closes, so that no kernel spins on after the server was killed.
"""

from __future__ import annotations

import json
import os
import pickle
import signal
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from specrun.execute.settings import RunSettings, rerun_options
from specrun.execute.suite import run
from specrun.execute.suite.observer import Observer
from specrun.execute.suite.watch import files_named_in
from specrun.results import CaseResult
from specrun.target import Target
from specrun.ui.advice import for_the_page
from specrun.ui.folder import confine_specs
from specrun.value_tables import TableRequest

if TYPE_CHECKING:
    from specrun.plan.model import Plan


@dataclass(frozen=True)
class RunOrder:
    """What to run. The values of comparisons are written below `scratch` until they are stored."""

    paths: list[str]
    settings: RunSettings
    scratch: Path
    readable: tuple[Path, ...]


class _StoringObserver(Observer):
    def __init__(self, settings: RunSettings) -> None:
        self._options = rerun_options(settings)
        self._started_ns = time.time_ns()
        self._device = ""
        self._files: dict[tuple[str, str], set[Path]] = {}

    def planned(self, plan: Plan) -> None:
        self._files[plan.spec, plan.id] = files_named_in(plan)

    def run_began(self, target: Target, cases: int) -> None:
        self._device = f"{target.kind}: {target.name}"
        _tell(total=cases, device=self._device)

    def case_ended(self, result: CaseResult) -> None:
        from specrun.plan.naming import golden_folder
        from specrun.ui.result_store import store_result

        files = self._files.pop((result.spec, result.id), set())
        files |= {Path(result.spec), golden_folder(result.spec, result.id)}
        store_result(result, self._device, self._options, files, self._started_ns)
        _tell(status=result.status)


def _tell(**step: object) -> None:
    print(json.dumps(step), flush=True)


def _stop_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)


def main() -> None:
    # A server that was started in the background ignores SIGINT, and its children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    order: RunOrder = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_with_server, daemon=True).start()
    confine_specs(order.readable)
    observer = _StoringObserver(order.settings)
    with TemporaryDirectory(dir=order.scratch) as folder:
        settings = replace(order.settings, tables=TableRequest(Path(folder).resolve()))
        result = run.apply(order.paths, settings, observer, observer.planned)
    _tell(message=for_the_page(result.message)[0])
    from specrun.execute.workers.process import end_warm_workers

    end_warm_workers()
    os._exit(0)  # without waiting for a compiler thread
