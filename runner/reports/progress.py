"""The progress bar of a run."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0


class ProgressBar:
    """A bar with a count of failures. It appears only after a second, so short runs show none."""

    def __init__(self, stream: TextIO, total: int, failure_label: str = "failing") -> None:
        self._stream, self._total, self._failure_label = stream, total, failure_label
        self._done = self._failed = 0
        self._lock = threading.Lock()
        self._bar: Progress | None = None
        self._timer = threading.Timer(_DELAY_SECONDS, self._appear)
        self._timer.daemon = True
        self._timer.start()

    def advance(self, failed: bool) -> None:
        with self._lock:
            self._done += 1
            self._failed += failed
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._remark())

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Hide the bar while something else is written."""
        with self._lock:
            if self._bar:
                self._bar.stop()
            yield
            if self._bar:
                self._bar.start()

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bar:
            self._bar.stop()

    def _remark(self) -> str:
        return f"[red]{self._failed:,} {self._failure_label}" if self._failed else ""

    def _appear(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
        console = Console(file=self._stream, force_terminal=True)
        bar = progress.Progress(
            *columns,
            "{task.description}",
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with self._lock:
            bar.add_task(self._remark(), total=self._total, completed=self._done)
            bar.start()
            self._bar = bar
