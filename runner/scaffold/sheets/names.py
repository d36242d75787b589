"""Compares the names of parameters with the headers of columns."""

from __future__ import annotations

import re
from enum import IntEnum

from specrun.sheets.tables import normalized_name

_EXPECTED_WORDS = frozenset(
    ("expected", "expect", "want", "wanted", "answer", "answers", "correct", "right", "ref", "reference")
) | frozenset(("golden", "truth", "soll"))
_RESULT_WORDS = frozenset(("result", "results", "out", "output", "outputs", "after", "final", "new"))
_OBSERVED_WORDS = frozenset(("actual", "got", "observed", "diff", "difference", "status"))
# Words that say where a value is stored or that it is an input, and not what it is.
_FILLER_WORDS = frozenset(
    ("d", "g", "p", "dev", "device", "gpu", "ptr", "in", "input", "before", "initial", "old", "value")
)
_ROW_NAMES = re.compile(r"(id|no|nr|number|row|index|case|test|sample|#)\.?( (id|no|nr|number|#)\.?)?")


class AnswerRank(IntEnum):
    """How clearly a header says that its column has the right answers."""

    OBSERVED = -1
    NONE = 0
    RESULT = 1
    EXPECTED = 2


def answer_rank(name: str) -> AnswerRank:
    found = {*words(name), *re.findall(r"\w+", normalized_name(name))}
    if found & _OBSERVED_WORDS and not found & _EXPECTED_WORDS:
        return AnswerRank.OBSERVED
    if found & _EXPECTED_WORDS:
        return AnswerRank.EXPECTED
    return AnswerRank.RESULT if found & _RESULT_WORDS else AnswerRank.NONE


def words(name: str) -> list[str]:
    """Split a name into words, the same ones for `unitPrice`, `unit_price` and `Unit price (EUR)`."""
    bare = re.sub(r"(?<=\S)\s*[(\[].*[)\]]", "", name)
    return re.findall(r"[^\W_]+", normalized_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)))


def core(name: str) -> str:
    """A name without letter case, units and words such as `d_` or `in`."""
    return "".join(word for word in words(name) if word not in _FILLER_WORDS)


def subject(name: str) -> str:
    """What a name is about, such as `y` for `expected y` and `y_out`."""
    return "".join(
        word for word in words(name) if word not in _FILLER_WORDS | _EXPECTED_WORDS | _RESULT_WORDS
    )


def are_similar(name: str, header: str) -> bool:
    """Whether a word of one is a word of the other, or the start of one."""
    pairs = (
        sorted((own, other), key=len) for own in set(words(name)) - _FILLER_WORDS for other in words(header)
    )
    return any(short == long or (len(short) >= 3 and long.startswith(short)) for short, long in pairs)


def numbers_the_rows(header: str) -> bool:
    return bool(_ROW_NAMES.fullmatch(normalized_name(header)))


def means_percent(name: str) -> bool:
    return "%" in name or bool(re.search(r"percent|pct|prozent", name, re.IGNORECASE))
