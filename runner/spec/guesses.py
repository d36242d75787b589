"""The comments with which `specrun init` marks its guesses in a spec's text."""

from __future__ import annotations

import re
from dataclasses import dataclass

GUESS_MARK = "GUESS: "

# A guess is the last comment above its key, and may go on for several lines.
_GUESS = re.compile(rf"^ *# ({GUESS_MARK})(.*(?:\n *# (?!{GUESS_MARK}).*)*)", re.MULTILINE)


@dataclass(frozen=True)
class MarkedGuess:
    """A guess. `mark` is the span of its mark in the spec's text, and `line` is the line that it is about."""

    text: str
    mark: tuple[int, int]
    line: int


def guesses_in(text: str) -> list[MarkedGuess]:
    return [
        MarkedGuess(re.sub(r"\n *# ", " ", found[2]), found.span(1), text.count("\n", 0, found.end()) + 2)
        for found in _GUESS.finditer(text)
    ]
