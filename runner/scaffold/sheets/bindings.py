"""Writes the spec keys that read a column or a cell: with a scale, codes and a tolerance where they fit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from statistics import median

from specrun.dtypes import DType, Scalar, base_type
from specrun.scaffold.draft import Draft
from specrun.scaffold.file_data import FileBinding
from specrun.scaffold.sheets import names
from specrun.scaffold.sheets.columns import SourceColumn, SourceTable, reading
from specrun.scaffold.sheets.pairing import ColumnMatch
from specrun.sheets import cells
from specrun.sheets.cells import Number
from specrun.sheets.grids import text_of
from specrun.sheets.numbers import CellFormat
from specrun.sheets.single_cells import LabelledCell, read_cell
from specrun.sheets.tables import normalized_name
from specrun.spec.document.yaml_text import flow_yaml
from specrun.tolerance import DEFAULT_RTOL

_MOST_CATEGORIES = 100
_YES_AND_NO = {"no": 0, "n": 0, "off": 0, "yes": 1, "y": 1, "on": 1}


class SheetBinder:
    """Builds the bindings of one draft. `code` is the kernel's source, which may number the categories."""

    def __init__(self, draft: Draft, code: str = "") -> None:
        self._draft, self._code = draft, code

    def column(
        self, name: str, dtype: DType, matches: Sequence[ColumnMatch], length: int | None = None
    ) -> FileBinding:
        """Bind an input or a setting. `length` is given for columns that are meant to end early."""
        return self._read(name, dtype, matches, length)[0]

    def answers(
        self, name: str, dtype: DType, matches: Sequence[ColumnMatch], length: int | None = None
    ) -> FileBinding:
        binding, numbers = self._read(name, dtype, matches, length)
        keys, guess, scalar = dict(binding.keys), binding.guess, base_type(dtype)
        if not length and (label := _label_column(matches[0].column)):
            keys["label"] = label.name
        if isinstance(scalar, Scalar) and scalar.is_float and (rounding := _rounding(numbers, scalar)):
            guess += f" The answers for `{name}` were rounded to {rounding['decimals']} decimals."
            keys |= rounding | {"decimals": rounding["decimals"] + (2 if "scale" in keys else 0)}
        return FileBinding(keys, guess.strip(), binding.shape)

    def cell(self, name: str, dtype: DType, source: SourceTable, cell: LabelledCell) -> FileBinding:
        with reading(source.path):
            numbers = read_cell(source.version, source.sheet, cell.label, CellFormat()).numbers
        scale, guess = _percent(name, dtype, cell.label, [cell.row.cell(cell.index)], numbers)
        return FileBinding(self._file(source) | {"cell": cell.label} | scale, guess)

    def _read(
        self, name: str, dtype: DType, matches: Sequence[ColumnMatch], length: int | None
    ) -> tuple[FileBinding, list[Number]]:
        """The columns are read now, so that a bad cell is reported before the spec is written."""
        columns = [match.column for match in matches]
        first = columns[0]
        codes = self._codes(columns, dtype)
        numbers = [n for column in columns for n in column.numbers(length, CellFormat(tuple(codes.items())))]
        keys = self._file(first.source) | {
            "column": [each.name for each in columns] if columns[1:] else first.name
        }
        guesses = [match.guess for match in matches]
        if codes:
            keys["codes"] = codes
            guesses.append(f"The kernel numbers the words in {first.shown} as {flow_yaml(codes)}.")
        elif not columns[1:]:
            header = first.name if first.unit in first.name else f"{first.name} ({first.unit})"
            scale, guess = _percent(name, dtype, header, first.cells, numbers)
            keys |= scale
            guesses.append(guess)
        return FileBinding(keys, " ".join(dict.fromkeys(filter(None, guesses))), length), numbers

    def _file(self, source: SourceTable) -> dict[str, object]:
        return {"file": self._draft.path_to(source.path), **({"sheet": source.sheet} if source.sheet else {})}

    def _codes(self, columns: list[SourceColumn], dtype: DType) -> dict[str, int]:
        """Number the words of a column as the kernel's source does, or else in the order of the sheet."""
        scalar = base_type(dtype)
        texts = [text_of(cell) for column in columns if column.kind == "text" for cell in column.cells]
        spellings = {normalized_name(text): text for text in reversed(texts)}
        words = [spellings[word] for word in dict.fromkeys(map(normalized_name, texts))]
        words = [
            word for word in words if word and not (cells.is_missing_number(word) or cells.is_number(word))
        ]
        is_integer = not (isinstance(scalar, Scalar) and scalar.is_float)
        if not is_integer or len(words) > _MOST_CATEGORIES or any(map(cells.is_number, texts)):
            return {}
        if all(word.lower() in _YES_AND_NO for word in words):
            return {word: _YES_AND_NO[word.lower()] for word in words}
        numbered = _constants_in(self._code)
        found = {word: numbered.get("".join(names.words(word))) for word in words}
        known = {word: code for word, code in found.items() if code is not None}
        return known if len(known) == len(words) else {word: code for code, word in enumerate(words)}


def _constants_in(code: str) -> dict[str, int]:
    """The numbers that code gives to words, in an `enum`, a `#define` or a comment like `1 = South`."""
    pairs = [(word, int(number)) for number, word in re.findall(r"\b(\d{1,9}) ?[=:] ?([A-Za-z]\w*)", code)]
    pairs += [(w, int(n)) for w, n in re.findall(r"\b([A-Za-z]\w*)(?: ?[=:] ?| +)(\d{1,9})\b", code)]
    for body in re.findall(r"\benum\b[^{;]*\{([^}]*)\}", code):
        value = -1
        for word, number in re.findall(r"([A-Za-z]\w*)\s*(?:=\s*(\d{1,9}))?", re.sub(r"//.*", "", body)):
            value = int(number) if number else value + 1
            pairs.append((word, value))
    # `REGION_NORTH` and `kNorth` also stand for `North`.
    endings = [(names.words(word)[-1], number) for word, number in pairs]
    return dict(endings + [("".join(names.words(word)), number) for word, number in pairs])


def _percent(
    name: str, dtype: DType, header: str, typed: Sequence[object], numbers: Sequence[Number]
) -> tuple[dict[str, object], str]:
    """Under a header such as `Rate (%)`, 20 probably means 0.2. A cell such as `20%` already does."""
    scalar = base_type(dtype)
    is_float = isinstance(scalar, Scalar) and scalar.is_float
    if not names.means_percent(header) or not is_float or any("%" in text_of(cell) for cell in typed):
        return {}, ""
    example = max(numbers, key=abs)
    if names.means_percent(name) or abs(example) < 1:
        return (
            {},
            f"`{name}` is {example} as under `{header}`. For {example / 100:g}, add `scale: 0.01`.",
        )
    guess = f"`{header}` is in percent, so {example} means {example / 100:g}. If not, remove `scale`."
    return {"scale": 0.01}, guess


def _label_column(answers: SourceColumn) -> SourceColumn | None:
    """The column that names the rows: the first one of text, or else one that numbers them."""
    full = [
        each
        for each in answers.source.columns
        if each is not answers and 2 * len(each.cells) > len(answers.cells)
    ]
    texts = [each for each in full if each.kind == "text"]
    return next(iter(texts + [each for each in full if names.numbers_the_rows(each.name)]), None)


def _rounding(numbers: list[Number], scalar: Scalar) -> dict[str, float]:
    """Return the tolerance for answers that look rounded. It is never wide enough to hide a real error."""
    sizes = [abs(number) for number in numbers if 0 < abs(number) < 1e300]
    places, rtol = cells.decimal_places(sizes), DEFAULT_RTOL.get(scalar.name)
    if not places or places < 2 or not rtol:
        return {}
    step = 10.0**-places
    is_full = 2 * sum(cells.decimal_places([size]) == places for size in sizes) >= len(sizes)
    if not is_full or step > median(sizes) / 100 or step <= rtol * min(sizes):
        return {}
    # `decimals` alone would ask more of a large value than its type can represent.
    return {"decimals": places} | ({"rtol": rtol} if rtol * max(sizes) > step else {})
