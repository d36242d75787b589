"""The queue of goldens to review, and the decisions about them, which can be undone."""

from __future__ import annotations

import os
import shlex
import threading
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from specrun.checks.goldens.manifest import DamagedGolden
from specrun.checks.goldens.unused import UnusedGoldens, delete
from specrun.execute.suite.golden_review import ReviewItem, record_accepted, review_queue
from specrun.execute.suite.golden_updates import moves_in
from specrun.execute.suite.unused_goldens import find_unused_goldens
from specrun.plan.naming import file_name, golden_folder
from specrun.reports.text import harmless
from specrun.results import Problem, mistake
from specrun.target import cpu_target, format_size
from specrun.ui.advice import for_the_page
from specrun.ui.case_pages import Json
from specrun.ui.decisions import last_decision, undo_last_decision, undoable
from specrun.ui.folder import PENDING, STATE, as_argument, case_arguments, is_inside, state_folder
from specrun.ui.golden_pages import golden_pages
from specrun.ui.suite import SuiteView

_ROOTS = (".",)
_Entry = ReviewItem | UnusedGoldens
_Names = Annotated[list[str], Field(min_length=1)]


class GoldenReview:
    """Reviews what runs from the page left pending, and the folder of `--pending` if there is one."""

    def __init__(self, suite: SuiteView, pending: Path | None, allow_python: bool) -> None:
        self._suite, self._pending, self._allow_python = suite, pending, allow_python
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}
        # The search may plan every case, so it is repeated only when a file has changed.
        self._unused_at = lru_cache(maxsize=1)(lambda version: find_unused_goldens(_ROOTS).unused)

    def queue(self) -> Json:
        with self._lock:
            notes = self._read_queue()
            return {
                "items": [self._row(name, entry) for name, entry in self._entries.items()],
                "notes": [for_the_page(harmless(note))[0] for note in notes],
                "undo": last_decision(),
                "command": "; ".join(
                    dict.fromkeys(self._command(each, ["."]) for each in self._entries.values())
                ),
            }

    def item(self, name: str) -> list[Json]:
        entry = self._entry(name)
        return golden_pages(entry) if isinstance(entry, ReviewItem) else []

    def accept(self, names: _Names) -> None:
        """Record the pending outputs among these, and delete the unused goldens."""
        with self._lock:
            self._unused_at.cache_clear()
            self._read_queue()
            entries = [self._entry(name) for name in names]
            stores = (store for entry in entries for store in _stores_changed_by(entry, self._allow_python))
            with undoable(f"accepting {_described(entries)}", stores):
                items = (entry for entry in entries if isinstance(entry, ReviewItem))
                record_accepted(items, _ROOTS, allow_python=self._allow_python)
                for unused in (entry for entry in entries if isinstance(entry, UnusedGoldens)):
                    delete(unused)

    def reject(self, names: _Names) -> None:
        """Leave the goldens as they are, and remember that these values were seen."""
        with self._lock:
            text = f"rejecting {_described([self._entry(name) for name in names])}"
            folder = state_folder("rejected")
            markers = tuple(folder / name for name in names if not (folder / name).exists())
            with undoable(text, created=markers):
                for marker in markers:
                    marker.touch(exist_ok=False)

    def undo(self) -> None:
        with self._lock:
            undo_last_decision()

    def _read_queue(self) -> list[str]:
        """Read the entries again, and return remarks on what cannot be reviewed."""
        cases, notes = self._suite.valid_cases(), []
        items: dict[object, _Entry] = {}
        # A run from the page overrides the folder, being later.
        for folder in filter(None, (self._pending, PENDING)):
            try:
                queue = review_queue(cases, folder, _ROOTS, allow_python=self._allow_python)
            except DamagedGolden as damage:
                notes.append(f"{damage}. {damage.mend}")
                continue
            notes += queue.refused
            items |= {(item.case, item.output.name): item for item in queue.items}
        try:
            unused = [each for each in self._unused_at(self._suite.version) if is_inside(each.folder)]
        except Problem as problem:
            unused = []
            notes.append(f"unused goldens are not listed, because {problem.findings[0].title}")
        self._entries = {_name(entry): entry for entry in (*items.values(), *unused)}
        return notes

    def _entry(self, name: str) -> _Entry:
        if name not in self._entries:
            raise mistake("this output changed after it was shown", None, "Look at the queue again.")
        return self._entries[name]

    def _row(self, name: str, entry: _Entry) -> Json:
        row = {"name": name, "output": _output(entry), "is_rejected": (STATE / "rejected" / name).exists()}
        if isinstance(entry, UnusedGoldens):
            about = f"No case uses these files in `{entry.folder}`, which take {format_size(entry.size)}."
            command = self._command(entry, [as_argument(os.path.normpath(entry.folder.parent))])
            return row | {"id": entry.case_id, "status": "unused", "about": about, "command": command}
        output, case = entry.output, entry.case
        about = "\n".join(filter(None, (*(each.title for each in output.findings), entry.remark)))
        return row | {
            "spec": case.spec,
            "id": case.id,
            "status": output.status,
            "about": harmless(about),
            "command": self._command(entry, case_arguments(case.spec, case.id)),
        }

    def _command(self, entry: _Entry, arguments: list[str]) -> str:
        """The command that decides on this entry, and on the others that `arguments` choose."""
        if isinstance(entry, UnusedGoldens):
            return shlex.join(["specrun", "golden", "prune", *arguments, "--yes"])
        is_given = self._pending and entry.output.goldens[0].file.is_relative_to(self._pending)
        source = str(self._pending if is_given else PENDING)
        flags = ["--allow-python"] if self._allow_python else []
        return shlex.join(["specrun", "golden", "review", *arguments, "--from", source, *flags])


def _name(entry: _Entry) -> str:
    """It depends on the values, so a decision never applies to values that the reviewer has not seen."""
    if isinstance(entry, UnusedGoldens):
        return file_name(entry.case_id, repr(entry))
    values = [(each.key, each.entry.sha256, each.entry.inputs) for each in entry.output.goldens]
    return file_name(entry.case.id, repr((entry.case.spec, entry.case.id, values)))


def _output(entry: _Entry) -> str:
    return entry.output.name if isinstance(entry, ReviewItem) else ", ".join(entry.keys) or "left-over files"


def _described(entries: list[_Entry]) -> str:
    first = entries[0]
    case_id = first.case.id if isinstance(first, ReviewItem) else first.case_id
    return f"`{_output(first)}` of {case_id}" if len(entries) == 1 else f"{len(entries):,} outputs"


def _stores_changed_by(entry: _Entry, allow_python: bool) -> list[Path]:
    if isinstance(entry, UnusedGoldens):
        return [entry.folder.parent]
    store = golden_folder(entry.case.spec, entry.case.id).parent
    moves = moves_in(store, entry.case.spec, cpu_target(), _ROOTS, allow_python).moves.values()
    return [store, *(move.source.parent for move in moves)]
