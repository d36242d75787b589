"""Find GNU C++ that nvcc accepts and NVRTC does not, where a macro in prelude.h cannot supply it."""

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
    """Yield the parentheses of each `(float2){x, y}`, which is standard C++ without them."""
    texts = [token.text for token in tokens]
    for at in range(4, len(texts)):
        is_cast = texts[at] == "{" and texts[at - 1] == ")" and texts[at - 3] == "("
        if is_cast and texts[at - 4] in _BEFORE_A_VALUE and texts[at - 5] != "operator":
            yield from (tokens[at - 3], tokens[at - 1])


def const_of_number(declaration: Declaration) -> CppToken | None:
    """Return the `const` of `const float tau = 2 * pi;`, which GNU C++ treats as `constexpr`."""
    if declaration.kind != "shared" or not declaration.words.isdisjoint(("constexpr", "extern")):
        return None
    match = _CONST_NUMBER.fullmatch(declaration.file.text, declaration.start, declaration.end)
    return CppToken("const", match.start("const")) if match else None


def has_designators(text: str) -> bool:
    """Return whether the text has a designated initializer, `{.x = 1}`, which needs C++20."""
    return bool(_DESIGNATOR.search(text))
