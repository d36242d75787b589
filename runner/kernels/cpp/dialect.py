"""nvcc takes GNU C++ and NVRTC only the standard. These are the differences that a macro cannot bridge."""

from __future__ import annotations

import re
from collections.abc import Iterator

from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.tokens import CppToken

_BEFORE_A_VALUE = ("=", "(", ",", "{", "?", ":", "return")
_DESIGNATOR = re.compile(r"\{\s*\.[A-Za-z_]\w*\s*=")
_CONST_NUMBER = re.compile(
    r"(?:static\s+)?(?:\w+\s+)??(?P<const>const)\s+(?:\w+\s+)?\w+\s*="
    r"(?:[\w.]+(?!\s*\()\b|(?:float|double)\b|[-+*/(),=\s.])++;"
)


def compound_literal_brackets(tokens: list[CppToken]) -> Iterator[CppToken]:
    """The parentheses of each `(float2){x, y}`, which is standard C++ without them."""
    texts = [token.text for token in tokens]
    for at in range(4, len(texts)):
        is_cast = texts[at] == "{" and texts[at - 1] == ")" and texts[at - 3] == "("
        if is_cast and texts[at - 4] in _BEFORE_A_VALUE and texts[at - 5] != "operator":
            yield from (tokens[at - 3], tokens[at - 1])


def const_of_number(declaration: Declaration) -> CppToken | None:
    """The `const` of `const float tau = 2 * pi;`. GNU C++ takes such a float as `constexpr`."""
    if declaration.kind != "shared" or not declaration.words.isdisjoint(("constexpr", "extern")):
        return None
    match = _CONST_NUMBER.fullmatch(declaration.file.text, declaration.start, declaration.end)
    return CppToken("const", match.start("const")) if match else None


def has_designators(text: str) -> bool:
    """Whether there is a `{.x = 1}`, which became standard in C++20."""
    return bool(_DESIGNATOR.search(text))
