"""The columns of the user's sheets, as candidates for a draft's inputs and right answers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from specrun.file_versions import FileVersion, UnreadableFile, version_of
from specrun.results import Position, mistake
from specrun.scaffold.sheets.names import AnswerRank, answer_rank
from specrun.sheets import cells
from specrun.sheets.cells import Number
from specrun.sheets.columns import ColumnRequest, read_columns
from specrun.sheets.grids import SUFFIXES, text_of
from specrun.sheets.numbers import CellFormat
from specrun.sheets.tables import Table, tables_in

# Words that people also put in a column of remarks, so they do not show that numbers belong there.
_NOTHING = re.compile(r"[-\u2013\u2014]+|n/?a|none", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SourceTable:
    """A table in one of the user's files. `sheet` is the name that a spec must give to find it, if any."""

    path: Path
    version: FileVersion
    table: Table
    sheet: str | None
    has_answers: bool = False

    @cached_property
    def columns(self) -> list[SourceColumn]:
        indices = (index for index, name in enumerate(self.table.header) if name)
        return [SourceColumn(self, index) for index in indices] if self.table.rows else []

    @property
    def rank(self) -> AnswerRank:
        """Whether the table as a whole is meant for answers, as a sheet called `Expected` is."""
        return AnswerRank.EXPECTED if self.has_answers else answer_rank(self.sheet or "")


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """One column of a `SourceTable`."""

    source: SourceTable
    index: int

    @property
    def name(self) -> str:
        return self.source.table.header[self.index]

    @property
    def shown(self) -> str:
        return f"`{self.name}`" + (f" of sheet `{self.source.sheet}`" if self.source.sheet else "")

    @cached_property
    def cells(self) -> list[object]:
        """The cells down to the last one that is filled."""
        found = [row.cell(self.index) for row in self.source.table.rows]
        while found and found[-1] == "":
            found.pop()
        return found

    @cached_property
    def kind(self) -> Literal["numbers", "text", "blank"]:
        """A column of errors or of `TBD` counts as numbers, so that it is refused and not ignored."""
        filled = [cell for cell in self.cells if cell != "" and not _NOTHING.fullmatch(text_of(cell))]
        numeric = sum(cells.is_number(cell) or cells.is_missing_number(cell) for cell in filled)
        return "blank" if not filled else "numbers" if 2 * numeric >= len(filled) else "text"

    @property
    def rank(self) -> AnswerRank:
        return answer_rank(self.name) or self.source.rank

    @property
    def unit(self) -> str:
        units = (each.row.cell(self.index) for each in self.source.table.left_out if each.kind == "units")
        return text_of(next(units, ""))

    def numbers(self, length: int | None = None, cell_format: CellFormat = CellFormat()) -> list[Number]:  # noqa: B008
        """Read the column as a spec would. Blank cells at its end are an error unless `length` is given."""
        request = ColumnRequest(self.source.sheet, (self.name,), size=length, cell_format=cell_format)
        with reading(self.source.path):
            return read_columns(self.source.version, request).numbers


def open_tables(path: Path, sheet: str | None = None, has_answers: bool = False) -> list[SourceTable]:
    if path.suffix.lower() not in SUFFIXES:
        title = f"specrun cannot tell what kind of sheet or picture `{path}` is"
        raise mistake(title, None, f"Save it as a picture such as .png, or as one of {', '.join(SUFFIXES)}.")
    version = version_of(path, Position(str(path)))
    with reading(path):
        tables = tables_in(version, sheet)
    is_named = bool(sheet) or len(tables) > 1
    sources = [
        SourceTable(path, version, table, table.grid.sheet if is_named else None, has_answers)
        for table in tables
    ]
    if not any(column.kind == "numbers" for source in sources for column in source.columns):
        fix = "Give it a row of names, with rows of numbers under it."
        raise mistake(f"`{path}` has no column of numbers", None, fix)
    return sources


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report an error in the user's file, with advice for the command line and not for a spec."""
    try:
        yield
    except UnreadableFile as error:
        fix = re.sub(r"`sheet: (.*)`", r'`--sheet "\1"`', error.mend).replace("`sheet`", "`--sheet`")
        fix = re.sub(r" (If this column is meant to be shorter|Or say which mark).*", "", fix)
        raise mistake(error.title, Position(str(path), error.line) if error.line else None, fix) from None
    except OSError as error:
        raise mistake(f"`{path}` cannot be read: {str(error.strerror).lower()}", None) from None
    except MemoryError:
        raise mistake(f"`{path}` does not fit in memory", None, "Use less data.", kind="limit") from None
