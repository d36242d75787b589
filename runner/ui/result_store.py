"""The last result of each case. It is kept in files, so that a restart loses none."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from specrun.files import replacing
from specrun.plan.naming import file_name
from specrun.results import CaseResult, Finding, Kind, Status
from specrun.ui.case_pages import Json, case_page
from specrun.ui.folder import STATE, case_arguments, changed_at, inside, state_folder
from specrun.value_tables import ValueTable

_SUMMARY, _PAGE = "summary.json", "page.json"


class StoredResult(BaseModel, frozen=True):
    """A case's last result, without its pictures and source lines.

    `files` are those that it depends on, each with whether it existed.
    """

    spec: str
    id: str
    status: Status
    titles: list[tuple[Kind, str]]
    warnings: int
    reason: str
    device: str
    ended: float
    started_ns: int
    files: dict[str, bool]
    tables: list[ValueTable]

    @property
    def is_outdated(self) -> bool:
        times = ((changed_at(file), existed) for file, existed in self.files.items())
        return any(bool(at) != existed or at > self.started_ns for at, existed in times)

    def as_case_result(self) -> CaseResult:
        findings = tuple(Finding(kind, title) for kind, title in self.titles)
        return CaseResult(
            self.id, self.spec, self.status, findings, reason=self.reason, tables=tuple(self.tables)
        )


def store_result(
    result: CaseResult, device: str, options: Sequence[str], files: Iterable[Path], started_ns: int
) -> None:
    """Replace a case's last result. The files of its tables are moved into the store."""
    result = replace(result, spec=os.path.normpath(result.spec))
    command = shlex.join(["specrun", "apply", *case_arguments(result.spec, result.id), *options])
    page, folder = (
        case_page(result) | {"rerun": command},
        state_folder("results", _name(result.spec, result.id)),
    )
    old = [file for file in folder.iterdir() if file.name not in (_SUMMARY, _PAGE)]
    stored = StoredResult(
        spec=result.spec,
        id=result.id,
        status=result.status,
        titles=[(finding.kind, finding.title) for finding in result.findings],
        warnings=len(result.warnings),
        reason=result.reason,
        device=device,
        ended=time.time(),
        started_ns=started_ns,
        files={str(file): file.exists() for file in files},
        tables=[_moved(table, folder) for table in result.tables],
    )
    for name, text in ((_PAGE, json.dumps(page)), (_SUMMARY, stored.model_dump_json())):
        with replacing(folder / name, durable=False) as file:
            file.write(text.encode())
    for path in old:
        path.unlink()


def stored_result(spec: str, case_id: str) -> StoredResult | None:
    """None if the case has not run, or if another version of specrun stored its result."""
    try:
        return StoredResult.model_validate_json((_folder(spec, case_id) / _SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None


def stored_page(result: StoredResult) -> Json:
    page: Json = json.loads(inside(_folder(result.spec, result.id) / _PAGE).read_bytes())
    return page


def _name(spec: str, case_id: str) -> str:
    return file_name(case_id, f"{spec}\n{case_id}")


def _folder(spec: str, case_id: str) -> Path:
    return STATE / "results" / _name(spec, case_id)


def _moved(table: ValueTable, folder: Path) -> ValueTable:
    def move(file: Path) -> Path:
        return Path(shutil.move(file, folder / file.name))

    if image := table.image:
        image = replace(
            image, expected=move(image.expected), got=move(image.got), difference=move(image.difference)
        )
    return replace(table, file=table.file and move(table.file), image=image)
