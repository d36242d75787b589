"""Split a formula into numbers, names, quoted words and symbols."""

from __future__ import annotations

import re
import unicodedata
from typing import Literal, NamedTuple

from specrun.formula.parsing.nodes import FormulaError, Span

MAX_INTEGER_BITS = 8192

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<number>0[xX][0-9a-fA-F]+(?:_[0-9a-fA-F]+)*|0[bB][01]+(?:_[01]+)*|0[oO][0-7]+
        |(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?(?:j(?!\w))?)(?P<suffix>\w*)
    |(?P<name>[^\W\d]\w*)
    |(?P<word>'[^']*'|"[^"]*")
    |(?P<foreign>&&|\|\||<>|=>|=<|!(?!=))
    |(?P<symbol>\.\.\.|\*\*|//|<<|>>|[<>=!]=|[-+*/%@&|^~<>=()\[\],:.])
    |(?P<stray>\S)""",
    re.VERBOSE,
)
_KEYWORDS = frozenset(("and", "or", "not", "if", "else"))

# Symbols that people type from habit, and the formula language's spelling of each.
_SPELLINGS = {
    **{"&&": "and", "||": "or", "!": "not", "<>": "!=", "=>": ">=", "=<": "<=", "?": "a if condition else b"},
    **{"\N{MULTIPLICATION SIGN}": "*", "\N{MIDDLE DOT}": "*", "\N{DIVISION SIGN}": "/"},
    **{"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{EM DASH}": "-", "≤": "<=", "≥": ">=", "≠": "!="},
}


class Token(NamedTuple):
    """One token of a formula. A `word` is text in quotes."""

    kind: Literal["number", "name", "word", "symbol", "end"]
    text: str
    span: Span


def tokenize(text: str) -> list[Token]:
    return [*map(_token, _TOKEN.finditer(text)), Token("end", "", (max(len(text) - 1, 0), len(text)))]


def _token(found: re.Match[str]) -> Token:
    text, span = found[0], found.span()
    if number := found["number"]:
        if suffix := found["suffix"]:
            fix = f"Write `{number}`, or `{number} * {suffix}` to multiply."
            raise FormulaError(f"`{text}` is not a number", fix, span)
        return Token("number", text, span)
    if found["name"]:
        return Token("symbol" if text in _KEYWORDS else "name", text, span)
    if found["word"]:
        return Token("word", text, span)
    if found["symbol"]:
        return Token("symbol", text, span)
    raise _unknown_character(text, span)


def _unknown_character(text: str, span: Span) -> FormulaError:
    if text in _SPELLINGS:
        return FormulaError(f"a formula has no `{text}`", f"Write `{_SPELLINGS[text]}`.", span)
    if text in "'\"":
        return FormulaError("this quote is never closed", f"End the word with `{text}`.", span)
    if text in "{}":
        return FormulaError(
            f"a formula has no `{text}`", "Use names as they are: `n + 1`, with no braces.", span
        )
    if text.isascii() and text.isprintable():
        return FormulaError(f"a formula has no `{text}`", "Remove it.", span)
    name = unicodedata.name(text, "control character").lower()
    return FormulaError(
        f"a formula cannot contain the character U+{ord(text):04X} ({name})", "Remove it.", span
    )


def number_of(token: Token) -> int | float | complex:
    """Return a number token's value. As in YAML 1.2, a leading zero does not mean octal."""
    text = token.text.lower()
    has_base = text[:2] in ("0x", "0b", "0o")
    if not has_base and text.endswith("j"):
        return complex(text)
    if not has_base and ("." in text or "e" in text):
        return float(text)
    if len(text) > MAX_INTEGER_BITS // 4:
        raise FormulaError("this number has too many digits", "Use a smaller number.", token.span, "limit")
    return int(text, 0 if has_base else 10)
