"""Slips of typing that YAML refuses or misreads. Each comes with the text as it was meant.

Reading goes on in the mended text, so that one slip does not hide the spec's other mistakes.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from specrun.results import Finding, Position

CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a"
ODD_SPACES = "\u00a0\u2002\u2003\u2009\u202f\u3000\u200b\ufeff"
KEY_WITHOUT_SPACE = re.compile(r"[A-Za-z_][\w.]*:(?=[^\s:\\/,}\]])")

_LONGEST_VALUE = 2000
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<(?:[\w\s,*&<>.+-]|::|\{\{[^{}]*\}\})*>(?=\s*(?:[,}\](]|$))", re.M)
_QUOTED = re.compile(r"\"(?:[^\"\\]|\\.)*\"|'(?:[^']|'')*'")
_CURLY = re.compile(f"[{CURLY_QUOTES}][^{CURLY_QUOTES}\n]*[{CURLY_QUOTES}\"']")
_PLACEHOLDER = re.compile(r"\{\{[^{}:\n]*\}\}")
_NO_VALUE_YET = re.compile(r"[\s,]+|[-:?](?=\s)|&[\w-]+")


class Slip(Exception):
    """`mended` is the whole text without the slip, or None where that would be a guess."""

    def __init__(self, finding: Finding, mended: str | None = None) -> None:
        super().__init__(finding)
        self.finding, self.mended = finding, mended


@dataclass(frozen=True)
class Page:
    """The text of a spec file. Its methods take offsets into that text."""

    file: str
    text: str

    def line_around(self, offset: int) -> tuple[int, int]:
        end = self.text.find("\n", offset)
        return self.text.rfind("\n", 0, offset) + 1, len(self.text) if end < 0 else end

    def position(self, start: int, end: int) -> Position:
        first, last = self.line_around(start)
        length = max(min(end, last) - start, 1)
        return Position(self.file, self.text.count("\n", 0, start) + 1, start - first + 1, length)

    def slip(self, title: str, start: int, end: int, advice: str, meant: str | None = None) -> Slip:
        """With `meant`, the advice ends in the line as it should be."""
        if meant is None:
            return Slip(Finding("spec", title, self.position(start, end), mend=advice))
        before, after = (
            self.text[self.line_around(start)[0] : start],
            self.text[end : self.line_around(end)[1]],
        )
        line = (before + meant + after.split(" #")[0]).strip()
        finding = Finding(
            "spec", title, self.position(start, end), mend=f"{advice}: `{_shortened(line, meant)}`"
        )
        return Slip(finding, self.text[:start] + meant + self.text[end:])

    def unquoted(self, title: str, start: int, end: int) -> Slip:
        value = " ".join(line.strip() for line in self.text[start:end].split("\n"))
        quoted = "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'
        slip = self.slip(title, start, end, "Put it in quotes", quoted)
        # A mended text with fewer lines would shift every later position.
        return Slip(slip.finding) if "\n" in self.text[start:end] else slip

    def missing_space(self, start: int) -> Slip | None:
        found = KEY_WITHOUT_SPACE.match(self.text, start)
        return found and self.slip(
            f"`{found[0]}` needs a space after its colon", *found.span(), "Write", f"{found[0]} "
        )

    def curly_quotes(self, start: int) -> Slip | None:
        if not (found := _CURLY.match(self.text, start)):
            return None
        title = "these are curly quotes, as a word processor makes them"
        return self.slip(title, *found.span(), "Use straight quotes", f'"{found[0][1:-1]}"')

    def odd_space(self, offset: int) -> Slip | None:
        start, end = self.line_around(offset)
        found = re.compile(f"[{ODD_SPACES}]+").search(self.text, start, end)
        if not found:
            return None
        title = "this looks like a space, but is a special character from a web page or a word processor"
        slip = self.slip(title, *found.span(), "Delete each one in the file, and type a space in its place.")
        return Slip(slip.finding, re.sub(f"[{ODD_SPACES}]", " ", re.sub("[\u200b\ufeff]", "", self.text)))

    def placeholder(self, start: int, in_brackets: bool) -> Slip | None:
        if not _PLACEHOLDER.match(self.text, start):
            return None
        end = self._end_in_brackets(start) if in_brackets else self.end_of_line(start)
        return (
            end and self.unquoted("YAML takes a value that starts with `{{` for a mapping", start, end)
        ) or None

    def split_value(self, start: int) -> Slip | None:
        """A value inside `{...}` or `[...]` whose own commas or brackets YAML takes for its own."""
        end = self._end_in_brackets(start)
        cut = end and re.compile(r"[,\[\]{}]").search(self.text, start, end)
        if not end or not cut:
            return None
        value = _shortened(" ".join(self.text[start:end].split()), "")
        return self.unquoted(
            f"YAML cuts `{value}` at its {'comma' if cut[0] == ',' else 'bracket'}", start, end
        )

    def end_of_line(self, start: int) -> int:
        """Where the line's last value ends, before any comment."""
        return start + len(self.text[start : self.line_around(start)[1]].split(" #")[0].rstrip())

    def first_slip_in_line(self, offset: int, depth: int) -> Slip | None:
        """Look at each value of a line in turn. `depth` counts the brackets that are open where it starts."""
        at, end = self.line_around(offset)
        while at < end and self.text[at] != "#":
            if skipped := _NO_VALUE_YET.match(self.text, at) or _QUOTED.match(self.text, at):
                at = skipped.end()
            elif slip := self._slip_in_value(at, depth > 0):
                return slip
            elif self.text[at] in "[{]}":
                depth += 1 if self.text[at] in "[{" else -1
                at += 1
            elif depth > 0:
                at = max(self._end_in_brackets(at) or end, at + 1)
            else:
                return_to = self.text.find(": ", at, end)
                at = end if return_to < 0 else return_to
        return None

    def _slip_in_value(self, start: int, in_brackets: bool) -> Slip | None:
        if self.text[start] in "[{]}":
            return self.placeholder(start, in_brackets)
        slip = self.curly_quotes(start) or self.missing_space(start)
        return slip or (self.split_value(start) if in_brackets else None)

    def _end_in_brackets(self, start: int) -> int | None:
        """Where a value ends if its own brackets are respected, or None if they do not close."""
        text, at = self.text, start
        limit = min(len(text), start + _LONGEST_VALUE)
        closers: list[str] = []
        while at < limit:
            letter = text[at]
            if letter == "<" and (arguments := _TEMPLATE_ARGUMENTS.match(text, at, limit)):
                at = arguments.end() - 1
            elif letter in _CLOSERS:
                closers.append(_CLOSERS[letter])
            elif closers and letter in ")]}":
                if closers.pop() != letter:
                    return None
            elif not closers and (letter in ",]}\n" or text[at : at + 2] in (": ", ":\n", " #")):
                break
            at += 1
        return None if closers else start + len(text[start:at].rstrip())


def _shortened(line: str, instead: str) -> str:
    return line if len(line) <= 160 else (instead or line)[:160] + " ..."
