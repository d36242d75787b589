"""Find a draft's inputs and expected values among the columns of a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from specrun.dtypes import DType, Scalar, base_type
from specrun.file_versions import UnreadableFile, version_of
from specrun.results import Position, mistake
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.sheets import cells
from specrun.sheets.cells import Number
from specrun.sheets.columns import read_columns
from specrun.sheets.grids import text_of
from specrun.sheets.tables import find_table, normalized_name
from specrun.tolerance import DEFAULT_RTOL

_SUFFIXES = (".csv", ".tsv", ".xlsx")
_ANSWER_WORDS = frozenset(
    ("expected", "expect", "want", "wanted", "answer", "answers", "result", "results", "correct", "right")
) | frozenset(("out", "output", "after", "final", "new", "ref", "reference"))
# Words that say where a value is stored or that it is an input, and not what it is.
_FILLER_WORDS = frozenset(
    ("d", "g", "p", "dev", "device", "gpu", "ptr", "in", "input", "before", "initial", "old")
)
_ROW_NAMES = re.compile(r"(id|no|nr|number|row|index|case|test|sample|#)\.?( (id|no|nr|number|#)\.?)?")


@dataclass(frozen=True)
class ColumnMatch:
    """The column chosen for a name. `guess` gives the reason, unless the two have the same name."""

    column: str
    guess: str = ""


class DraftSheet:
    """A sheet's columns, to be taken one by one. `free` are the numeric ones not yet taken."""

    def __init__(self, path: Path, page: str | None) -> None:
        if path.suffix.lower() not in _SUFFIXES:
            fix = "Save it as `.xlsx`, or as `CSV UTF-8`."
            raise mistake(f"`{path}` is not a .csv, .tsv or .xlsx file", None, fix)
        self.path, self._worksheet, self._stamp = path, page, version_of(path, Position(str(path)))
        with self._reading():
            self._table = find_table(self._stamp, page)
        self.free = [name for name in self._table.names if self._has_numbers(name)]
        self._texts = [name for name in self._table.names if name not in self.free]
        if not self.free:
            fix = "Give it a row of names, with rows of numbers under it."
            raise mistake(f"`{path}` has no column of numbers", None, fix)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnreadableFile as error:
            fix = re.sub(r"`sheet: (.*)`", r'`--sheet "\1"`', error.mend).replace("`sheet`", "`--sheet`")
            raise mistake(
                error.title, Position(str(self.path), error.line) if error.line else None, fix
            ) from None
        except OSError as error:
            raise mistake(f"`{self.path}` cannot be read: {str(error.strerror).lower()}", None) from None

    def _cells(self, column: str) -> list[object]:
        index = self._table.header.index(column)
        return [row.cells[index] if index < len(row.cells) else "" for row in self._table.rows]

    def _has_numbers(self, column: str) -> bool:
        filled = [cell for cell in self._cells(column) if cell != ""]
        return 2 * sum(bool(cells.possible_values(text_of(cell))) for cell in filled) >= len(filled) > 0

    @property
    def rows(self) -> int:
        return len(self._table.rows)

    def short_length(self, column: str) -> int | None:
        """Return the length of a column that is clearly meant to be short, such as a single sum, or None."""
        filled = sum(cell != "" for cell in self._cells(column))
        return filled if 2 * filled <= self.rows else None

    def numbers(self, column: str) -> list[Number]:
        with self._reading():
            return read_columns(
                self._stamp, self._worksheet, (column,), None, self.short_length(column)
            ).numbers

    def check(self, columns: Sequence[str]) -> None:
        """Report any cell that is not a number now, before the spec is run."""
        for column in columns:
            self.numbers(column)

    def labelled_value(self, name: str) -> Number | None:
        """Return the number beside this name above the table, as in the cells `rate | 0.2`."""
        for row in self._table.grid.rows[: len(self._table.grid.rows) - self.rows - 1]:
            texts = [text_of(cell) for cell in row.cells]
            for label, value in pairwise(texts):
                meanings = set(cells.possible_values(value).values())
                if _words(label) == _words(name) and len(meanings) == 1:
                    return meanings.pop()
        return None

    def take_named(self, name: str) -> ColumnMatch | None:
        """Take the column with this name, ignoring letter case, units and words such as `d_` or `in`."""
        found = self._take(lambda column: column == name) or self._take(
            lambda column: _words(column) == _words(name)
        )
        found = found or self._take(lambda column: _core(column) == _core(name) != "")
        return ColumnMatch(found) if found else None

    def take_answer(self, name: str) -> ColumnMatch | None:
        """Take the column with the expected values of `name`, such as `expected y` or `y_out`."""
        core = _core(name, _ANSWER_WORDS)
        found = self._take(lambda column: _is_answer(column) and _core(column, _ANSWER_WORDS) == core)
        return ColumnMatch(found) if found else None

    def take_similar(self, name: str) -> ColumnMatch | None:
        own = set(_words(name)) - _FILLER_WORDS
        found = self._take(
            lambda column: any(_are_similar(word, other) for word in own for other in _words(column))
        )
        return (
            ColumnMatch(found, f"`{name}` is the column `{found}`, whose name is similar.") if found else None
        )

    def remaining(self) -> list[str]:
        """Return the free columns, except any that only numbers the rows."""
        return [column for column in self.free if not _ROW_NAMES.fullmatch(normalized_name(column))]

    def take_rest(
        self, inputs: Sequence[str], outputs: Sequence[str]
    ) -> tuple[dict[str, ColumnMatch], dict[str, ColumnMatch]]:
        """Pair the remaining columns in order, inputs before answers, but only if the counts agree."""
        remaining = self.remaining()
        answers = [column for column in remaining if _is_answer(column)]
        if len(answers) != len(outputs):
            answers = remaining[len(inputs) :] if len(remaining) == len(inputs) + len(outputs) else []
        others = [column for column in remaining if column not in answers]
        return self._take_in_order(inputs, others), self._take_in_order(outputs, answers)

    def _take_in_order(self, names: Sequence[str], columns: list[str]) -> dict[str, ColumnMatch]:
        if len(names) != len(columns):
            return {}
        self.free = [column for column in self.free if column not in columns]
        reason = "`{}` goes with the column `{}`, which was left over."
        return {
            name: ColumnMatch(column, reason.format(name, column))
            for name, column in zip(names, columns, strict=True)
        }

    def data_columns(self) -> tuple[list[str], str]:
        """Take the input columns and the answer column for a template, which has no parameter names."""
        columns = self.remaining()
        if len(columns) < 2:
            fix = "Give it a column for each input, and then one with the right answers."
            raise mistake(f"`{self.path}` has too few columns of numbers", None, fix)
        answer = next(filter(_is_answer, columns), columns[-1])
        self.free = [column for column in self.free if column not in columns]
        return [column for column in columns if column != answer], answer

    def _take(self, fits: Callable[[str], bool]) -> str | None:
        found = list(filter(fits, self.free))
        if len(set(found)) != 1:
            return None
        self.free.remove(found[0])
        return found[0]

    def listed(self) -> str:
        return ", ".join(f"`{name}`" for name in self._table.names[:20])

    def source(self, columns: str | list[str], draft: Draft) -> dict[str, object]:
        page = {"sheet": self._worksheet} if self._worksheet else {}
        return {"file": draft.path_to(self.path), **page, "column": columns}

    def expectation(self, name: str, columns: list[str], dtype: DType, draft: Draft) -> DraftEntry:
        numbers = [number for column in columns for number in self.numbers(column)]
        value = self.source(columns if len(columns) > 1 else columns[0], draft)
        labels = self._texts + [
            column for column in self.free if _ROW_NAMES.fullmatch(normalized_name(column))
        ]
        labels = [label for label in labels if not self.short_length(label) and any(self._cells(label))]
        if labels and not self.short_length(columns[0]):
            value["label"] = labels[0]
        scalar = base_type(dtype)
        rounding = _rounding(numbers, scalar) if isinstance(scalar, Scalar) and scalar.is_float else {}
        guess = f"the answers for `{name}` were rounded to {rounding.get('decimals')} decimals."
        return DraftEntry(name, value | rounding, guess=guess if rounding else "")


def _rounding(numbers: list[Number], scalar: Scalar) -> dict[str, object]:
    """Return the tolerance for answers that look rounded. It is never wide enough to hide a real error."""
    sizes = [abs(number) for number in numbers if 0 < abs(number) < 1e300]
    places, rtol = cells.decimal_places(sizes), DEFAULT_RTOL.get(scalar.name)
    if not places or places < 2 or not rtol:
        return {}
    step = 10.0**-places
    is_full = 2 * sum(cells.decimal_places([size]) == places for size in sizes) >= len(sizes)
    if not is_full or not rtol * median(sizes) < step <= median(sizes) / 100:
        return {}
    # `decimals` alone would ask more of a large value than its type can represent.
    return {"decimals": places} | ({"rtol": rtol} if rtol * max(sizes) > step else {})


def _words(name: str) -> list[str]:
    """Split a name into words, the same ones for `unitPrice`, `unit_price` and `Unit price (EUR)`."""
    bare = re.sub(r"(?<=\S)\s*[(\[].*[)\]]", "", name)
    return re.findall(r"[^\W_]+", normalized_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)))


def _core(name: str, also_without: frozenset[str] = frozenset()) -> str:
    return "".join(word for word in _words(name) if word not in _FILLER_WORDS | also_without)


def _is_answer(column: str) -> bool:
    return not _ANSWER_WORDS.isdisjoint(_words(column) + re.findall(r"\w+", normalized_name(column)))


def _are_similar(word: str, other: str) -> bool:
    shorter, longer = sorted((word, other), key=len)
    return word == other or (len(shorter) >= 3 and longer.startswith(shorter))
