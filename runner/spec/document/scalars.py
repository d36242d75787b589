"""Resolves plain scalars by YAML 1.2's core schema, since PyYAML implements YAML 1.1."""

import math
import re

_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(("null", "Null", "NULL", "~")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_LONGEST_NUMBER = 1000


def scalar_value(text: str) -> bool | int | float | str | None:
    """The value of a plain scalar.

    A number too large to parse stays text, and is rejected later as a formula.
    """
    number = _NUMBER.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    if not number:
        return _WORDS.get(text, text)
    if number.lastgroup and text.rstrip("0") != "-":  # -0 is a float, since an integer would lose its sign
        return int(text, 10 if number.lastgroup == "whole" else 0)
    value = float(text)
    return value if math.isfinite(value) else text
