"""The sheet or pictures that the user gives `init`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from specrun.data.images import IMAGE_SUFFIXES
from specrun.results import mistake
from specrun.scaffold.sheets.columns import SourceTable, open_tables
from specrun.scaffold.sheets.pairing import ColumnChoices


@dataclass(frozen=True)
class DataFiles:
    """The file of `--from`, and the options that go with it. `worksheet` names a sheet within a workbook."""

    inputs: Path
    worksheet: str | None = None
    answers: Path | None = None
    choices: ColumnChoices = field(default_factory=ColumnChoices)

    def __post_init__(self) -> None:
        if self.answers and (self.answers.suffix.lower() in IMAGE_SUFFIXES) != self.is_picture:
            title = "`--from` and `--expect` must both be sheets, or both be pictures"
            raise mistake(title, None, "Leave out `--expect`, and add the answers to the spec afterwards.")
        if self.is_picture and (self.worksheet or self.choices != ColumnChoices()):
            raise mistake(
                "a picture has no sheets or columns", None, "Leave out the options that choose them."
            )

    @property
    def is_picture(self) -> bool:
        return self.inputs.suffix.lower() in IMAGE_SUFFIXES

    def tables(self) -> list[SourceTable]:
        answers = open_tables(self.answers, has_answers=True) if self.answers else []
        return [*open_tables(self.inputs, self.worksheet), *answers]
