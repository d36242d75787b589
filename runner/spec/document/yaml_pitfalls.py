"""Unquoted text that YAML accepts, but not in the way that it was meant."""

import re

from specrun.spec.document import syntax_hints
from specrun.spec.document.nodes import ScalarNode
from specrun.spec.document.source_text import SourceText, Typo

_ODD_SPACE = re.compile(f"(?:^|:|^-)[{syntax_hints.ODD_SPACES}]|[{syntax_hints.ODD_SPACES}]$")
_GROUPED_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d+)+(?:\.\d+)?$")


def check_plain_text(
    page: SourceText, atom: ScalarNode, end: int, in_brackets: bool, is_key: bool, key: str | None
) -> None:
    """`end` is the offset just after the text, and `key` the one that it is the value of."""
    text = atom.text
    start = end - len(text)
    if not isinstance(atom.value, str):
        follows_comma = in_brackets and page.text[start - 1] == ","
        is_cut = follows_comma and (is_key or (text[0] == "0" and text[1:2].isdigit()))
        slip = _comma_in_number(page, start, end) if is_cut else None
    elif text.isidentifier() or not page.text.startswith(text, start):
        slip = None
    else:
        slip = _misread_text(page, text, start, in_brackets, is_key, key)
    if slip:
        raise slip


def _misread_text(
    page: SourceText, text: str, start: int, in_brackets: bool, is_key: bool, key: str | None
) -> Typo | None:
    if (
        text[0] in syntax_hints.CURLY_QUOTES
        and key not in syntax_hints.PROSE_KEYS
        and (slip := syntax_hints.curly_quotes(page, start))
    ):
        return slip
    if not text.isascii() and _ODD_SPACE.search(text):
        return syntax_hints.odd_space(page, start)
    if in_brackets and is_key and (slip := syntax_hints.missing_space(page, start)):
        return slip
    if in_brackets and any(
        text.count(left) > text.count(right) and syntax_hints.lies_ahead(page, right, start)
        for left, right in ("()", "<>")
    ):
        return syntax_hints.split_value(page, start)
    return None


def _comma_in_number(page: SourceText, start: int, end: int) -> Typo | None:
    """`[1,000]` is two numbers, and `{fill: 0,5}` has a key `5`."""
    if page.text[end : end + 1] == ":":
        return None
    more = re.compile(r"(?:,\d{3}(?!\d))*").match(page.text, end)
    end = more.end() if more else end
    found = _GROUPED_NUMBER.search(page.text, max(start - 30, 0), end)
    if not found:
        return page.slip(
            "this number has a leading zero straight after a comma",
            start - 1,
            end,
            "If they are two numbers, put a space after the comma.",
        )
    number, first = found[0], found.start()
    title = f"YAML cuts `{number}` at its comma"
    advice = "For two numbers, put a space after the comma. For one, write"
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", number):
        return page.slip(title, first, end, advice, number.replace(",", ""))
    if number.count(",") == 1 and "." not in number:
        return page.slip(title, first, end, advice, number.replace(",", "."))
    return page.slip(
        title, first, end, "Write numbers with no commas inside, and a comma and a space between them."
    )
