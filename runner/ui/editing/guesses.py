"""The comments with which `specrun init` marks its guesses. A confirmed guess becomes a plain comment."""

from __future__ import annotations

import re
from dataclasses import dataclass

from specrun.scaffold.draft import CHECK_GUESSES, GUESS_MARK

# A guess is the last comment above its key, and may go on for several lines.
_GUESS = re.compile(rf"^ *# ({GUESS_MARK})(.*(?:\n *# (?!{GUESS_MARK}).*)*)", re.MULTILINE)


@dataclass(frozen=True)
class MarkedGuess:
    """A guess. `mark` is the span of its mark in the spec's text."""

    text: str
    mark: tuple[int, int]


def guesses_in(text: str) -> list[MarkedGuess]:
    return [MarkedGuess(re.sub(r"\n *# ", " ", found[2]), found.span(1)) for found in _GUESS.finditer(text)]


def confirm_guess(text: str, guess: str) -> str:
    for each in reversed(guesses_in(text)):
        if each.text == guess:
            text = text[: each.mark[0]] + text[each.mark[1] :]
    return text if guesses_in(text) else text.replace(CHECK_GUESSES, "", 1)
