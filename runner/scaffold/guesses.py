"""Settle a guess of `specrun init`. A confirmed one becomes a plain comment."""

from __future__ import annotations

import re

from specrun.scaffold.draft import CHECK_GUESSES, comment
from specrun.spec.guesses import GUESS_MARK, guesses_in


def confirm_guess(text: str, guess: str) -> str:
    for each in reversed(guesses_in(text)):
        if each.text == guess:
            text = text[: each.mark[0]] + text[each.mark[1] :]
    return _with_fitting_heading(text)


def without_guess_about(text: str, line: int, sentences: str = ".*") -> str:
    """Remove the guess about a line whose value is no longer guessed, or only what matches `sentences`."""
    lines = text.split("\n")
    for each in guesses_in(text):
        if each.line == line and (left := re.sub(sentences, "", each.text).strip()) != each.text:
            first = text.count("\n", 0, each.mark[0])
            lines[first : line - 1] = comment(left and GUESS_MARK + left, lines[first].partition("#")[0])
    return _with_fitting_heading("\n".join(lines))


def _with_fitting_heading(text: str) -> str:
    return text if guesses_in(text) else text.replace(CHECK_GUESSES, "", 1)
