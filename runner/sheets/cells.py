"""Parses the number in a cell, with either a point or a comma as the decimal mark."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal

Number = int | float

_WORDS: dict[str, Number] = {
    **{"true": 1, "false": 0, "nan": float("nan"), "-nan": float("nan")},
    **dict.fromkeys(("inf", "+inf", "infinity", "+infinity", "∞"), float("inf")),
    **dict.fromkeys(("-inf", "-infinity", "-∞"), float("-inf")),
}
_SAME_MEANING = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
_SAME_MEANING |= {full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF5F)}
# The countries of these currencies write a decimal point, so a comma there separates thousands.
_POINT_CURRENCIES = (
    r"(?:us|au?|ca?|hk|nz|sg?)?\$|[£¥₹₩₪]|rs\.?|usd|gbp|jpy|cny|inr|krw|aud|nzd|hkd|sgd|mxn|ils"
)
_OTHER_CURRENCIES = (
    r"r\$|[€₽₺₴₫฿₱₦]|kr\.?|zł|kč|eur|chf|cad|sek|nok|dkk|pln|czk|huf|ron|brl|rub|try|zar|aed|idr"
)
_ANY_CURRENCY = f"(?:{_POINT_CURRENCIES}|{_OTHER_CURRENCIES})"
_CURRENCY = re.compile(rf"^([+(-]?){_ANY_CURRENCY} *| *{_ANY_CURRENCY}(\)?)$")
_POINT_CURRENCY = re.compile(rf"^[+(-]?(?:{_POINT_CURRENCIES})|[ \d](?:usd|gbp|jpy|cny|inr)\)?$")
# Accounts write a negative amount as `(2.50)` or `2.50-`.
_NEGATIVE = re.compile(r"\( *([\d.,][^()]*?) *\)|([\d.,].*\d) ?-")
_ERROR = re.compile(r"#[A-Z][A-Z/_0-9]{1,12}[!?]?|Err:\d+")
_PLACEHOLDER = re.compile(
    r"tb[acd]|todo|n/?a|n\.a\.|none|null|missing|pending|unknown|error|[-?\u2013\u2014]+"
)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]{1,40}")
_PLAIN = re.compile(r"-?[0-9]{1,40}(\.([0-9]{1,2}|[0-9]{4,40}))?")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<group>[{thousands} '])[0-9]{{3}}(?:(?P=group)[0-9]{{3}}){{0,20}}"
    if thousands == ",":  # Indian grouping, as in 12,34,567
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2}){1,20},[0-9]{3}"
    return re.compile(
        rf"(?P<sign>[+-]?)(?=[{decimal}]?[0-9])(?P<whole>{grouped}|[0-9]{{0,400}})"
        rf"(?:[{decimal}](?P<fraction>[0-9]{{0,400}}))?(?:e(?P<power>[+-]?[0-9]{{1,3}}))? ?(?P<percent>%?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def possible_values(text: str) -> dict[str, Number]:
    """The number that the text means under each decimal mark for which it is valid."""
    if plain := _PLAIN.fullmatch(text):
        return {".": float(text)} if plain[1] else dict.fromkeys(".,", int(text) or _zero(text))
    text, currencies = _CURRENCY.subn(r"\1\2", text.translate(_SAME_MEANING).lower(), count=1)
    if currencies and text == "-":  # how the accounting format shows zero
        text = "0"
    elif negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if text in _WORDS:
        return dict.fromkeys(".,", _WORDS[text])
    if _HEXADECIMAL.fullmatch(text):
        return dict.fromkeys(".,", int(text, 16))
    found = {mark: pattern.fullmatch(text) for mark, pattern in _PATTERNS.items()}
    return {mark: _number(parts) for mark, parts in found.items() if parts and _is_sensible(parts)}


def _zero(digits: str) -> Number:
    return -0.0 if digits.startswith("-") else 0


def _is_sensible(parts: re.Match[str]) -> bool:
    """Nobody marks thousands in `1.234e5`."""
    return not (parts["group"] and parts["power"])


def _number(parts: re.Match[str]) -> Number:
    digits = parts["sign"] + (re.sub(r"\D", "", parts["whole"]) or "0")
    if not (parts["fraction"] or parts["power"] or parts["percent"]):
        return int(digits) or _zero(digits)
    power = int(parts["power"] or 0) - (2 if parts["percent"] else 0)
    return float(f"{digits}.{parts['fraction'] or 0}e{power}")


def is_ambiguous(meanings: dict[str, Number]) -> bool:
    return len(meanings) == 2 and meanings["."] is not meanings[","] and meanings["."] != meanings[","]


def proven_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks used by cells that can be read in only one way."""
    meanings = (possible_values(cell) for cell in cells if isinstance(cell, str))
    return {next(iter(found)) for found in meanings if len(found) == 1}


def groups_thousands(cell: object, mark: str) -> bool:
    """Whether a cell such as `1,234.5` proves that this mark is the thousands separator."""
    return (
        isinstance(cell, str)
        and mark in cell
        and len(found := possible_values(cell)) == 1
        and mark not in found
    )


def has_currency(cell: str) -> bool:
    return bool(_CURRENCY.search(cell.translate(_SAME_MEANING).lower()))


def has_point_currency(cell: str) -> bool:
    """Whether the cell is an amount such as `$1,250`, in a currency that is written with a decimal point."""
    return bool(_POINT_CURRENCY.search(cell.translate(_SAME_MEANING).lower()))


def is_number(cell: object) -> bool:
    return bool(possible_values(cell)) if isinstance(cell, str) else isinstance(cell, int | float)


def is_error(cell: object) -> bool:
    """Whether the cell shows a spreadsheet's error, such as `#N/A`."""
    return isinstance(cell, str) and bool(_ERROR.fullmatch(cell))


def is_formula(cell: object) -> bool:
    """Whether the cell has a formula in place of its result."""
    return isinstance(cell, str) and cell.startswith("=")


def is_missing_number(cell: object) -> bool:
    """Whether the cell stands for a missing number: an error, a formula, or a word such as `TBD`."""
    is_placeholder = isinstance(cell, str) and bool(_PLACEHOLDER.fullmatch(cell.lower()))
    return is_placeholder or is_error(cell) or is_formula(cell)


def decimal_places(numbers: Iterable[Number]) -> int | None:
    """The most places that any of the numbers needs, or None if all are whole."""
    fractions = (number for number in numbers if isinstance(number, float) and number % 1 > 0)
    return max((-int(Decimal(repr(number)).as_tuple().exponent) for number in fractions), default=None)
