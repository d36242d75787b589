"""Detects unquoted text that is valid YAML, but does not mean what its author intended."""

import re

from specrun.spec.document import syntax_hints
from specrun.spec.document.nodes import ScalarNode
from specrun.spec.document.source_text import SourceText, Typo

_ODD_SPACE = re.compile(f"(?:^|:|^-)[{syntax_hints.ODD_SPACES}]|[{syntax_hints.ODD_SPACES}]$")
_GROUPED_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d+)+(?:\.\d+)?$")


def check_plain_text(
    source: SourceText, scalar: ScalarNode, end: int, in_brackets: bool, is_key: bool, key: str | None
) -> None:
    """Raise `Typo` if a plain scalar was misread. It ends at offset `end`, and is the value of `key`."""
    text = scalar.text
    start = end - len(text)
    if not isinstance(scalar.value, str):
        follows_comma = in_brackets and source.text[start - 1] == ","
        is_cut = follows_comma and (is_key or (text[0] == "0" and text[1:2].isdigit()))
        typo = _comma_in_number(source, start, end) if is_cut else None
    elif text.isidentifier() or not source.text.startswith(text, start):
        typo = None
    else:
        typo = _misread_text(source, text, start, in_brackets, is_key, key)
    if typo:
        raise typo


def _misread_text(
    source: SourceText, text: str, start: int, in_brackets: bool, is_key: bool, key: str | None
) -> Typo | None:
    if (
        text[0] in syntax_hints.CURLY_QUOTES
        and key not in syntax_hints.PROSE_KEYS
        and (typo := syntax_hints.curly_quotes(source, start))
    ):
        return typo
    if not text.isascii() and _ODD_SPACE.search(text):
        return syntax_hints.odd_space(source, start)
    if in_brackets and is_key and (typo := syntax_hints.missing_space(source, start)):
        return typo
    if in_brackets and any(
        text.count(left) > text.count(right) and syntax_hints.lies_ahead(source, right, start)
        for left, right in ("()", "<>")
    ):
        return syntax_hints.split_value(source, start)
    return None


def _comma_in_number(source: SourceText, start: int, end: int) -> Typo | None:
    """Detect a comma inside a number: YAML reads `[1,000]` as two numbers, and `{fill: 0,5}` as two keys."""
    if source.text[end : end + 1] == ":":
        return None
    more = re.compile(r"(?:,\d{3}(?!\d))*").match(source.text, end)
    end = more.end() if more else end
    found = _GROUPED_NUMBER.search(source.text, max(start - 30, 0), end)
    if not found:
        return source.typo(
            "this number has a leading zero straight after a comma",
            start - 1,
            end,
            "If they are two numbers, put a space after the comma.",
        )
    number, first = found[0], found.start()
    title = f"YAML cuts `{number}` at its comma"
    advice = "For two numbers, put a space after the comma. For one, write"
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", number):
        return source.typo(title, first, end, advice, number.replace(",", ""))
    if number.count(",") == 1 and "." not in number:
        return source.typo(title, first, end, advice, number.replace(",", "."))
    return source.typo(
        title, first, end, "Write numbers with no commas inside, and a comma and a space between them."
    )
