"""The specs and cases of the folder, with the last result of each. They are read again when files change."""

from __future__ import annotations

import threading
from dataclasses import asdict
from pathlib import Path

from watchfiles import DefaultFilter, watch

from specrun.checks.goldens.pending import has_pending
from specrun.execute.settings import CaseFilter
from specrun.execute.suite.selection import load_spec
from specrun.reports.text import harmless
from specrun.results import CaseResult, mistake
from specrun.spec.case import Case
from specrun.ui.advice import for_the_page
from specrun.ui.case_pages import Json, case_page
from specrun.ui.folder import PENDING, STATE, known_spec, spec_paths
from specrun.ui.result_store import stored_page, stored_result


class SuiteView:
    """`version` grows whenever a file in the folder changes, which tells the page to ask again."""

    def __init__(self) -> None:
        self.version = 0
        self._lock = threading.Lock()
        self._loaded: tuple[int, dict[str, list[Case | CaseResult]]] = (-1, {})

    def watch_files(self, stop: threading.Event) -> None:
        ignoring = DefaultFilter(ignore_paths=[STATE.absolute()])
        for _ in watch(Path.cwd(), watch_filter=ignoring, stop_event=stop, ignore_permission_denied=True):
            self.changed()

    def changed(self) -> None:
        self.version += 1

    def specs(self) -> dict[str, list[Case | CaseResult]]:
        with self._lock:
            if self._loaded[0] != (version := self.version):
                self._loaded = version, {spec: load_spec(spec, CaseFilter()) for spec in spec_paths()}
            return self._loaded[1]

    def valid_cases(self) -> list[Case]:
        return [case for cases in self.specs().values() for case in cases if isinstance(case, Case)]

    def listing(self) -> list[Json]:
        return [{"spec": spec, "cases": list(map(_row, cases))} for spec, cases in self.specs().items()]

    def case(self, spec: str, id: str) -> Json:
        """All that is known of one case. A mistake in its spec takes the place of its last result."""
        known_spec(spec)
        case = next((each for each in self.specs().get(spec, ()) if each.id == id), None)
        if case is None:
            raise mistake(f"`{spec}` has no case `{id}`", None, "It may have been renamed.")
        if isinstance(case, CaseResult):
            return _row(case) | {"page": case_page(case), "tables": []}
        stored = stored_result(spec, id)
        tables = [
            {
                "name": table.name,
                "shape": table.shape,
                "wrong": table.wrong,
                "image": table.image
                and asdict(table.image) | dict.fromkeys(("expected", "got", "difference")),
            }
            for table in (stored.tables if stored else ())
        ]
        about: Json = {"description": case.body.description, "device": stored and stored.device}
        about["has_goldens_to_review"] = bool(stored and has_pending(PENDING, stored.as_case_result()))
        return _row(case) | about | {"page": stored and stored_page(stored), "tables": tables}


def _row(case: Case | CaseResult) -> Json:
    if isinstance(case, CaseResult):
        return {"id": case.id, "tags": [], "status": case.status, "why": harmless(case.findings[0].title)}
    row = {"id": case.id, "tags": case.tags, "status": "unrun", "why": ""}
    if not (stored := stored_result(case.spec, case.id)):
        return row
    return row | {
        "status": stored.status,
        "why": harmless(stored.titles[0][1] if stored.titles else for_the_page(stored.reason)[0]),
        "warnings": stored.warnings,
        "ended": stored.ended,
        "is_outdated": stored.is_outdated,
    }
