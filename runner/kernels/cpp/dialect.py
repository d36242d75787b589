"""Find GNU C++ that nvcc accepts and NVRTC does not, where a macro in prelude.h cannot supply it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.macros import Macros
from specrun.kernels.cpp.tokens import CppToken, Edit, matching_brackets

_BEFORE_A_VALUE = ("=", "(", ",", "{", "?", ":", "return")
_DESIGNATOR = re.compile(r"\{\s*\.[A-Za-z_]\w*\s*=")
_TYPED_STATEMENT_EXPRESSION = re.compile(
    r"\([\s\\]*\{[^{};]{0,80}\b(__typeof(__)?|typeof|decltype)\b[^{};]*;"
)
_CONST_NUMBER = re.compile(
    r"(?:static\s+)?(?:\w+\s+)??(?P<const>const)\s+(?:\w+\s+)?\w+\s*=[\w\s.+\-*/(),=:<>?]++;"
)
# The functions in include/constant_math.h, each also with the suffix `f`.
_CONSTANT_MATH = re.compile(
    r"(fabs|trunc|floor|ceil|round|fmin|fmax|exp2?|log(?:2|10)?|pow|r?sqrt|cbrt|tanh|a?sin|a?cos|a?tan|atan2)f?"
)
_STATEMENT_KEYWORDS = ("if", "else", "for", "while", "do", "switch", "asm", "{", ";")


def compound_literal_brackets(tokens: list[CppToken]) -> Iterator[CppToken]:
    """Yield the parentheses of each `(float2){x, y}`, which is standard C++ without them."""
    texts = [token.text for token in tokens]
    for at in range(4, len(texts)):
        is_cast = texts[at] == "{" and texts[at - 1] == ")" and texts[at - 3] == "("
        if is_cast and texts[at - 4] in _BEFORE_A_VALUE and texts[at - 5] != "operator":
            yield from (tokens[at - 3], tokens[at - 1])


def statement_expressions(tokens: list[CppToken]) -> Iterator[Edit]:
    """Yield the edits that turn each `({ a; b; })` into a lambda that is called at once."""
    texts = [token.text for token in tokens]
    openings = [at for at in range(1, len(texts)) if texts[at] == "{" and texts[at - 1] == "("]
    closers = matching_brackets(texts) if openings else {}
    for opening in openings:
        closing = closers[opening]
        starts, at = [opening + 1], opening + 1
        while at < closing:
            is_block = texts[at] == "{" and texts[starts[-1]] in _STATEMENT_KEYWORDS
            starts += [closers.get(at, at) + 1] * (texts[at] == ";" or is_block)
            at = closers.get(at, at) + 1
        # In a lambda, a `return` would no longer leave the function. Unchanged, it is a compile error.
        if ";" not in texts[opening:closing] or starts[-1] != closing or "return" in texts[opening:closing]:
            continue
        yield tokens[opening].start, tokens[opening].end, "[&]{"
        if (last := tokens[starts[-2]]).text not in _STATEMENT_KEYWORDS:
            yield last.start, last.start, "return "
        yield tokens[closing].start, tokens[closing].end, "}()"


def constant_math_calls(declaration: Declaration) -> Iterator[tuple[CppToken, str]]:
    """Yield each call such as `sqrtf(2)` that initializes a constant, and the function's plain name."""
    if declaration.kind not in ("shared", "device") or declaration.parameters or declaration.members:
        return
    for call in re.compile(r"(?<![\w.>])\w+(?=\s*\()").finditer(
        declaration.file.text, declaration.start, declaration.end
    ):
        if function := _CONSTANT_MATH.fullmatch(call[0]):
            yield CppToken(call[0], call.start()), function[1]


def host_qualifiers_of_variable(declaration: Declaration, macros: Macros) -> Iterator[Edit]:
    """Yield the edits that take `__host__` off a device variable. nvcc only warns about it."""
    if declaration.kind != "device" or declaration.parameters or declaration.members or not declaration.names:
        return
    for word in re.compile(r"\w+").finditer(
        declaration.file.text, declaration.start, declaration.names[0].start
    ):
        if "__host__" in (spaces := _execution_spaces(word[0], macros)):
            yield *word.span(), ("__device__" if "__device__" in spaces else "").ljust(len(word[0]))


def lambda_qualifiers(tokens: list[CppToken], macros: Macros) -> Iterator[Edit]:
    """Yield the edits that remove the `__device__` of `[=] __device__ (int x) {}`, which NVRTC refuses."""
    for at in (at for at, token in enumerate(tokens) if token.text == "]"):
        following = tokens[at + 1 : at + 4]
        marks = list(takewhile(lambda token: _execution_spaces(token.text, macros), following))
        if len(marks) < len(following) and following[len(marks)].text in ("(", "{", "<"):
            yield from ((mark.start, mark.end, " " * len(mark.text)) for mark in marks)


def _execution_spaces(word: str, macros: Macros) -> set[str]:
    """Return `__host__` and `__device__` if a word stands for them and for nothing else."""
    meaning = (
        {each for each in macros.expand([word]) if not macros.named(each)} if macros.named(word) else {word}
    )
    return meaning if meaning <= {"__host__", "__device__"} else set()


def const_of_number(declaration: Declaration) -> CppToken | None:
    """Return the `const` of `const float tau = 2 * pi;`, which GNU C++ treats as `constexpr`."""
    if declaration.kind != "shared" or not declaration.words.isdisjoint(("constexpr", "extern")):
        return None
    match = _CONST_NUMBER.fullmatch(declaration.file.text, declaration.start, declaration.end)
    return CppToken("const", match.start("const")) if match else None


def needs_cpp20(text: str) -> bool:
    """Return whether the text has a designated initializer, `{.x = 1}`, or may put a lambda into `typeof`.

    `MAX(MAX(a, b), c)` does the latter, if `MAX` is a statement expression that takes its arguments' types.
    """
    return bool(_DESIGNATOR.search(text) or _TYPED_STATEMENT_EXPRESSION.search(text))
