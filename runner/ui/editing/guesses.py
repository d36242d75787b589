"""Confirm a guess of `specrun init`, which then becomes a plain comment."""

from __future__ import annotations

from specrun.scaffold.draft import CHECK_GUESSES
from specrun.spec.guesses import guesses_in


def confirm_guess(text: str, guess: str) -> str:
    for each in reversed(guesses_in(text)):
        if each.text == guess:
            text = text[: each.mark[0]] + text[each.mark[1] :]
    return text if guesses_in(text) else text.replace(CHECK_GUESSES, "", 1)
