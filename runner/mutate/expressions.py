"""The operators of a C++ statement with their operands, in the order in which they are worked out.

The compiler names only the statement that an instruction came from. This order tells which part of it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from specrun.kernels.cpp.tokens import CppToken, matching_brackets

_TOKEN = re.compile(
    r"""(?P<skipped>//[^\n]*|/\*.*?\*/|^[ \t]*\#[^\n]*|\{%.*?%\}|\{\#.*?\#\})
    | \{\{.*?\}\} | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \.?\d(?:[eE][+-]|[\w.])* | \w+
    | (?:<<|>>|[-+*/%&|^<>=!])= | << | >> | \+\+ | -- | && | \|\| | -> | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ASSIGNMENTS = "= += -= *= /= %= &= |= ^= <<= >>="
_LOOSEST_FIRST = (
    _ASSIGNMENTS,
    "? :",
    "||",
    "&&",
    "|",
    "^",
    "&",
    "== !=",
    "< <= > >=",
    "<< >>",
    "+ -",
    "* / %",
)
_LEVELS = {sign: level for level, signs in enumerate(_LOOSEST_FIRST) for sign in signs.split()}
_POSTFIX = len(_LOOSEST_FIRST)
_CONTROL = {"if", "for", "while", "switch"}
_SEPARATORS = {";", ",", "(", "[", "{", "}", "return", "else", "do", "case", "constexpr", *_CONTROL}
_TYPE = re.compile(r"void|bool|char|short|int|long|float|double|unsigned|signed|auto|const|\w+_t|__half2?")
_CONSTANT = re.compile(r"[^\w{]+|\.?\d.*|[A-Z]\w*|k[A-Z]\w*|sizeof|true|false|\{\{.*")
_IN_TEMPLATE = re.compile(r"\w+|[,*<]|::|\{\{.*")


@dataclass(frozen=True)
class Expression:
    """`sign` is an operator, `[`, `neg`, `constant` or a function's name. Offsets are in the text."""

    sign: str
    start: int
    end: int
    left: str = ""
    right: str = ""
    steers_loop: bool = False


def is_constant(text: str) -> bool:
    """Whether the compiler is likely to know the value, going by how constants are usually spelled."""
    return all(_CONSTANT.fullmatch(word) or _TYPE.fullmatch(word) for word in _words(text))


def is_complete(text: str) -> bool:
    """Whether these lines end a statement, or the head of one."""
    words = _words(text)
    is_closed = words.count("(") + words.count("[") <= words.count(")") + words.count("]")
    return is_closed and (not words or words[-1] in (";", "{", "}"))


def goes_on(above: str, below: str) -> bool:
    """Whether an expression runs over from one line into the next."""
    last, first = _words(above)[-1:], _words(below)[:1]
    if not last or not first or last[0] in (";", "{", "}", ":"):
        return False
    return last[0] in (*_LEVELS, ",", "(", "[") or (first[0] in _LEVELS and first[0] != "*")


def expressions_in(text: str) -> list[Expression]:
    return _Statement(text).expressions()


def _tokens(text: str) -> list[CppToken]:
    return [CppToken(found[0], found.start()) for found in _TOKEN.finditer(text) if not found["skipped"]]


def _words(text: str) -> list[str]:
    return [token.text for token in _tokens(text)]


def _template_brackets(words: Sequence[str]) -> dict[int, int]:
    """The `<` and `>` that enclose nothing but names."""
    pairs = {}
    for opener in (place for place, word in enumerate(words) if word == "<"):
        closer = opener + 1
        while closer < len(words) and _IN_TEMPLATE.fullmatch(words[closer]):
            closer += 1
        if words[closer : closer + 1] in ([">"], [">>"]):
            pairs[opener] = closer
    return pairs


class _Statement:
    """Places are those of tokens, and a range of them includes its last."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _tokens(text)
        words = self._words = [token.text for token in self._tokens]
        self._templates = _template_brackets(words)
        self._closers = matching_brackets(words) | self._templates
        self._openers = {closer: opener for opener, closer in self._closers.items()}
        self._heads = {
            place + 1: self._closers[place + 1]
            for place, word in enumerate(words[:-1])
            if word in _CONTROL and words[place + 1] == "("
        }

    def expressions(self) -> list[Expression]:
        found = [each for place in range(len(self._words)) for each in self._at(place)]
        assignments = [each for each in found if _LEVELS.get(each.sign) == 0]
        steps, conditions = self._loop_parts(2), self._loop_parts(1)

        def turn(each: Expression) -> tuple[bool, int, int, int, int]:
            is_step = any(each.start in step for step in steps)
            for assignment in assignments:
                # The right side of an assignment comes first, then its left side, then itself.
                if assignment.start <= each.start and each.end <= assignment.start + len(assignment.left):
                    return is_step, assignment.end, 1, each.end, -each.start
            return is_step, each.end, 2 * (each in assignments), each.end, -each.start

        return [
            replace(each, steers_loop=any(each.start in condition for condition in conditions))
            for each in sorted(found, key=turn)
        ]

    def _loop_parts(self, number: int) -> list[range]:
        """The offsets of each loop's condition (1) or step (2)."""
        parts = []
        for opener, closer in self._heads.items():
            bounds = [opener, *(at for at in range(opener, closer) if self._words[at] == ";"), closer]
            bounds = [opener, *bounds] if self._words[opener - 1] == "while" else bounds
            if len(bounds) > number + 1:
                parts.append(range(self._tokens[bounds[number]].end, self._tokens[bounds[number + 1]].start))
        return parts

    def _at(self, place: int) -> Iterator[Expression]:
        word, follows_operand = self._words[place], self._ends_operand(place - 1)
        if self._is_binary(place):
            level = _LEVELS[word]
            first, last = self._first(place, level), self._last(place, level)
            yield self._expression(word, first, last, (first, place - 1), (place + 1, last))
        elif word == "[" and follows_operand:
            first, last = self._first_of_postfix(place), self._closers[place]
            yield self._expression(word, first, last, (first, place - 1), (place + 1, last - 1))
        elif word in ("++", "--") and follows_operand:
            first = self._first_of_postfix(place)
            yield self._expression(word, first, place, (first, place - 1))
        elif word in ("++", "--", "-") and not follows_operand:
            last = self._last(place, _POSTFIX)
            yield self._expression("neg" if word == "-" else word, place, last, (place + 1, last))
        elif word.isidentifier() and word not in _SEPARATORS:
            yield from self._call(place)
        if word in ("=", "?", ":", "return"):
            last = self._last(place, _LEVELS[":"])
            if last > place and is_constant(self._slice((place + 1, last))):
                yield self._expression("constant", place + 1, last)

    def _call(self, place: int) -> Iterator[Expression]:
        opener = self._templates.get(place + 1, place) + 1
        if self._words[opener : opener + 1] == ["("]:
            comma = self._last(opener, -1) + 1
            second = (comma + 1, self._last(comma, -1) if self._words[comma : comma + 1] == [","] else comma)
            first, last = self._first_of_postfix(place + 1), self._closers[opener]
            yield self._expression(self._words[place], first, last, (opener + 1, comma - 1), second)

    def _expression(self, sign: str, first: int, last: int, *operands: tuple[int, int]) -> Expression:
        left, right, *_ = (*map(self._slice, operands), "", "")
        return Expression(sign, self._tokens[first].start, self._tokens[last].end, left, right)

    def _slice(self, places: tuple[int, int]) -> str:
        first, last = places
        return self._text[self._tokens[first].start : self._tokens[last].end] if first <= last else ""

    def _ends_operand(self, place: int) -> bool:
        if place < 0 or place in self._heads.values() or self._words[place] in _SEPARATORS:
            return False
        word = self._words[place]
        if word in ("++", "--"):
            return self._ends_operand(place - 1)
        if word == ")":
            inside = self._words[self._openers.get(place, place) + 1 : place]
            is_cast = inside and (inside[-1] == "*" or all(map(_TYPE.fullmatch, inside)))
            return not is_cast or self._ends_operand(self._openers[place] - 1)
        return not _TYPE.fullmatch(word) and (word[-1].isalnum() or word[-1] in "_].'\"}")

    def _is_binary(self, place: int) -> bool:
        word = self._words[place]
        if word not in _LEVELS or place in self._templates or place in self._templates.values():
            return False
        if not self._ends_operand(place - 1) or place + 1 == len(self._words):
            return False
        before, token, after = self._tokens[place - 1 : place + 2]
        # `Particle* p` and `Particle &p` declare something.
        return word not in ("*", "&") or (before.end == token.start) == (token.end == after.start)

    def _first(self, place: int, level: int) -> int:
        """Where the left operand of an operator begins."""
        while place and self._words[place - 1] not in _SEPARATORS and place - 1 not in self._heads.values():
            if self._is_binary(place - 1) and _LEVELS[self._words[place - 1]] < max(level, _LEVELS["||"]):
                break
            place = min(self._openers.get(place - 1, place), place - 1)
        return place

    def _first_of_postfix(self, place: int) -> int:
        while place and (self._ends_operand(place - 1) or self._words[place - 1] in ("->", "::")):
            place = min(self._openers.get(place - 1, place), place - 1)
        return place

    def _last(self, place: int, level: int) -> int:
        """Where the right operand of an operator ends."""
        while place + 1 < len(self._words) and self._words[place + 1] not in (";", ",", ")", "]", "}"):
            if level and self._is_binary(place + 1) and _LEVELS[self._words[place + 1]] <= level:
                break
            place = self._closers.get(place + 1, place + 1)
        return place
