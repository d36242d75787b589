"""The sheets and pictures that a spec names, as the editor shows them beside the form."""

from __future__ import annotations

import os
from pathlib import Path

from specrun.data.images import IMAGE_SUFFIXES
from specrun.dtypes import SCALARS
from specrun.file_versions import version_of
from specrun.results import Problem
from specrun.scaffold.sheets.columns import SourceTable, reading
from specrun.sheets.grids import SUFFIXES as SHEET_SUFFIXES
from specrun.sheets.tables import find_table
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.ui import uploads
from specrun.ui.case_pages import Json, findings_page
from specrun.ui.data_previews import FileUse, columns_of, file_uses, picture_preview, sheet_preview
from specrun.ui.folder import files_ending_in, known_spec


def files_of(spec: str, text: str) -> Json | None:
    """The `files` of the first valid case, and `suggestions` for the form's fields."""
    folder = known_spec(spec).parent
    if not (case := next((each for each in load(spec, {}, text) if isinstance(each, Case)), None)):
        return None
    files = [
        _preview(path, sheet, uses)
        for (path, sheet), uses in file_uses(case).items()
        if path.suffix.lower() in (*SHEET_SUFFIXES, *IMAGE_SUFFIXES)
    ]
    columns = list(dict.fromkeys(name for file in files for name in file.get("columns", ())))
    data, code = (
        [os.path.relpath(file, folder) for file in files_ending_in(suffixes)]
        for suffixes in (uploads.DATA_SUFFIXES, uploads.KERNEL_SUFFIXES)
    )
    suggestions = {"column": columns, "label": columns, "file": data, "code": code, "type": [*SCALARS]}
    return {"files": files, "suggestions": suggestions | {"like": [*case.body.buffers]}}


def keep_upload(spec: str, file: str) -> str:
    """Copy an upload into the folder, and return the name by which this spec finds it."""
    return os.path.relpath(uploads.keep(file), known_spec(spec).parent)


def _preview(path: Path, sheet: str | None, uses: list[FileUse]) -> Json:
    written = uses[0].file
    assert written
    about: Json = {"written": written.text, "title": f"{path.name}: {sheet}" if sheet else path.name}
    requested = tuple(name for use in uses for name in columns_of(use))
    try:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return about | {"picture": picture_preview(path)}
        version = version_of(path, written.at)
        with reading(path):
            table = find_table(version, sheet, requested)
    except Problem as problem:
        return about | {"problem": findings_page(problem.findings)}
    preview = sheet_preview(SourceTable(path, version, table, sheet), uses)
    return about | {"sheet": preview, "columns": table.names}
