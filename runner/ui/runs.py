"""Starts and stops runs. Each has a process of its own, so the server outlives whatever happens in it."""

from __future__ import annotations

import json
import pickle
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from specrun.execute.settings import CaseFilter, RunSettings, read_device, rerun_options
from specrun.execute.suite.selection import qualified_id
from specrun.results import mistake
from specrun.ui.case_pages import Json
from specrun.ui.folder import PENDING, as_arguments, known_spec, scratch_folder, spec_paths, state_folder
from specrun.ui.run_process import RunOrder

_SECONDS_TO_STOP = 3
_SECONDS_UNTIL_SLOW = 30
_PROGRAM = "from specrun.ui.run_process import main; main()"


@dataclass
class RunProgress:
    """How far a run has come. `total` is 0 until the specs are read.

    `specs` and `cases` are what was asked for, as `RunControl.start` takes them.
    """

    command: str
    specs: list[str] | None
    cases: tuple[tuple[str, str], ...]
    started: float = field(default_factory=time.time)
    last_step: float = field(default_factory=time.time)
    ended: float | None = None
    total: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    device: str = ""
    message: str = ""
    is_stopped: bool = False


class RunControl:
    """The current or last run. There is one at a time, which every tab sees."""

    def __init__(self, allow_python: bool, readable: tuple[Path, ...]) -> None:
        self.allow_python, self._readable = allow_python, readable
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._progress: RunProgress | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._progress and not self._progress.ended)

    def progress(self) -> Json | None:
        with self._lock:
            progress = self._progress
            if not progress:
                return None
            is_slow = not progress.ended and time.time() - progress.last_step > _SECONDS_UNTIL_SLOW
            return {**vars(progress), "counts": dict(progress.counts), "is_slow": is_slow}

    def start(
        self, device: str, specs: list[str] | None = None, cases: tuple[tuple[str, str], ...] = ()
    ) -> None:
        """Run these specs, or all. `cases`, each a spec and an id, narrows them down."""
        ids = [case_id if len(specs or ()) == 1 else qualified_id(spec, case_id) for spec, case_id in cases]
        known = spec_paths()
        for spec in set(specs or ()) - set(known):
            known_spec(spec)
        settings = RunSettings(
            CaseFilter(ids=frozenset(ids)),
            read_device(device),
            pending=state_folder(PENDING.name),
            allow_python=self.allow_python,
        )
        order = RunOrder(as_arguments(specs or known), settings, scratch_folder(), self._readable)
        chosen = [word for case_id in ids for word in ("--case", case_id)]
        command = shlex.join(["specrun", "apply", *order.paths, *chosen, *rerun_options(settings)])
        with self._lock:
            if self.is_running:
                raise mistake("a run is in progress", None, "Wait for it to end, or stop it.")
            log = TemporaryFile()  # noqa: SIM115 (`_follow` closes it)
            # -P keeps the user's folder off the import path.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
            self._progress = RunProgress(command, specs, cases)
            arguments = (self._process, order, self._progress, log)
            threading.Thread(target=self._follow, args=arguments, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            process = self._process
            if not (process and self._progress and self.is_running) or self._progress.is_stopped:
                return
            self._progress.is_stopped = True
        process.send_signal(signal.SIGINT)
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()

    def _follow(
        self, process: subprocess.Popen[bytes], order: RunOrder, progress: RunProgress, log: IO[bytes]
    ) -> None:
        assert process.stdin and process.stdout
        try:
            with process:
                process.stdin.write(pickle.dumps(order))
                process.stdin.flush()
                for step in map(json.loads, process.stdout):
                    with self._lock:
                        progress.last_step = time.time()
                        if "status" in step:
                            progress.counts[step["status"]] += 1
                        else:
                            vars(progress).update(step)
        finally:
            with log:
                if process.returncode and not progress.is_stopped:
                    log.seek(0)
                    cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    progress.message = f"The run ended early. {cause or 'Its process was killed.'}"
            progress.ended = time.time()
