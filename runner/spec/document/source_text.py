"""The text of a spec file, with corrections for its typos.

After a typo, parsing continues in a corrected copy of the text, so that the other errors are found too.
"""

from __future__ import annotations

from dataclasses import dataclass

from specrun.results import Finding, Position

_LONGEST_QUOTE = 160


class Typo(Exception):
    """A YAML syntax error. `corrected` is the text without it, or None if the correction would be a guess."""

    def __init__(self, finding: Finding, corrected: SourceText | None = None) -> None:
        super().__init__(finding)
        self.finding, self.corrected = finding, corrected


@dataclass(frozen=True)
class _Shift:
    """Records that a correction moved the rest of a line, from `column` on, to the right."""

    line: int
    column: int
    by: int


@dataclass(frozen=True)
class SourceText:
    """A spec's text. Offsets index `text`, and positions refer to the file before any correction."""

    file: str
    text: str
    shifts: tuple[_Shift, ...] = ()

    def place(self, line: int, column: int, length: int) -> Position:
        for shift in self.shifts:
            if shift.line == line and column >= shift.column:
                column -= shift.by
            elif shift.line == line and column + length > shift.column:
                length -= shift.by
        return Position(self.file, line, column, max(length, 1))

    def position(self, start: int, end: int) -> Position:
        return self.place(*self._line_and_column(start), min(end, self.line_around(start)[1]) - start)

    def line_around(self, offset: int) -> tuple[int, int]:
        end = self.text.find("\n", offset)
        return self.text.rfind("\n", 0, offset) + 1, len(self.text) if end < 0 else end

    def end_of_line(self, start: int) -> int:
        """Where the line's last value ends, before any comment."""
        return start + len(self.text[start : self.line_around(start)[1]].split(" #")[0].rstrip())

    def typo(self, title: str, start: int, end: int, advice: str, meant: str | None = None) -> Typo:
        """Report a typo. If `meant` gives the right text, the advice ends with the corrected line."""
        position = self.position(start, end)
        if meant is None:
            return Typo(Finding("spec", title, position, mend=advice))
        line = self.text[self.line_around(start)[0] : start] + meant + self.text[end : self.end_of_line(end)]
        quoted = line.strip() if len(line) <= _LONGEST_QUOTE else shortened(meant)
        return Typo(
            Finding("spec", title, position, mend=f"{advice}: `{quoted}`"), self._corrected(start, end, meant)
        )

    def _corrected(self, start: int, end: int, meant: str) -> SourceText | None:
        typed = self.text[start:end]
        if "\n" in typed:
            return None
        line, column = self._line_and_column(start)
        before = max(meant.find(typed), 0)
        after = _Shift(line, column + len(meant), len(meant) - len(typed) - before)
        shifts = (after, _Shift(line, column + before, before), *self.shifts)
        return SourceText(self.file, self.text[:start] + meant + self.text[end:], shifts)

    def _line_and_column(self, offset: int) -> tuple[int, int]:
        return self.text.count("\n", 0, offset) + 1, offset - self.line_around(offset)[0] + 1


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]} ..."
