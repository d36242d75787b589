"""Settle a guess of `specrun init`. A confirmed one becomes a plain comment."""

from __future__ import annotations

from specrun.scaffold.draft import CHECK_GUESSES
from specrun.spec.guesses import guesses_in


def confirm_guess(text: str, guess: str) -> str:
    for each in reversed(guesses_in(text)):
        if each.text == guess:
            text = text[: each.mark[0]] + text[each.mark[1] :]
    return _with_fitting_heading(text)


def without_guess_about(text: str, line: int) -> str:
    """Remove the guess about a line whose value is no longer guessed."""
    lines = text.split("\n")
    for each in guesses_in(text):
        if each.line == line:
            del lines[text.count("\n", 0, each.mark[0]) : line - 1]
    return _with_fitting_heading("\n".join(lines))


def _with_fitting_heading(text: str) -> str:
    return text if guesses_in(text) else text.replace(CHECK_GUESSES, "", 1)
