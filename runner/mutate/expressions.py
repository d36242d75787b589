"""Find the operators of a C++ statement and their operands, in evaluation order.

Debug information names only the statement that an instruction came from. The evaluation order tells which
operator of the statement it is.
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
    """An operator with its operands, at offsets in a statement's text.

    `sign` is the operator, or `[`, `neg`, `constant` or the name of a called function.
    """

    sign: str
    start: int
    end: int
    left: str = ""
    right: str = ""
    is_loop_condition: bool = False


def is_constant(text: str) -> bool:
    """Whether the compiler is likely to know the value, going by how constants are usually spelled."""
    return all(_CONSTANT.fullmatch(word) or _TYPE.fullmatch(word) for word in _words(text))


def is_complete(text: str) -> bool:
    """Whether these lines end a statement, or the head of one such as `if (x) {`."""
    words = _words(text)
    is_closed = words.count("(") + words.count("[") <= words.count(")") + words.count("]")
    return is_closed and (not words or words[-1] in (";", "{", "}"))


def continues_on_next_line(above: str, below: str) -> bool:
    """Whether an expression continues from one line to the next."""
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
    """Match each `<` and `>` that enclose only names, and so are template brackets."""
    pairs = {}
    for opener in (position for position, word in enumerate(words) if word == "<"):
        closer = opener + 1
        while closer < len(words) and _IN_TEMPLATE.fullmatch(words[closer]):
            closer += 1
        if words[closer : closer + 1] in ([">"], [">>"]):
            pairs[opener] = closer
    return pairs


class _Statement:
    """A tokenized C++ statement. Positions are token indices, and a range includes its last token."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _tokens(text)
        words = self._words = [token.text for token in self._tokens]
        self._templates = _template_brackets(words)
        self._closers = matching_brackets(words) | self._templates
        self._openers = {closer: opener for opener, closer in self._closers.items()}
        self._heads = {
            position + 1: self._closers[position + 1]
            for position, word in enumerate(words[:-1])
            if word in _CONTROL and words[position + 1] == "("
        }

    def expressions(self) -> list[Expression]:
        found = [each for position in range(len(self._words)) for each in self._at(position)]
        assignments = [each for each in found if _LEVELS.get(each.sign) == 0]
        steps, conditions = self._loop_parts(2), self._loop_parts(1)

        def evaluation_order(each: Expression) -> tuple[bool, int, int, int, int]:
            is_step = any(each.start in step for step in steps)
            for assignment in assignments:
                # The right side of an assignment comes first, then its left side, then itself.
                if assignment.start <= each.start and each.end <= assignment.start + len(assignment.left):
                    return is_step, assignment.end, 1, each.end, -each.start
            return is_step, each.end, 2 * (each in assignments), each.end, -each.start

        return [
            replace(each, is_loop_condition=any(each.start in condition for condition in conditions))
            for each in sorted(found, key=evaluation_order)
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

    def _at(self, position: int) -> Iterator[Expression]:
        word, follows_operand = self._words[position], self._ends_operand(position - 1)
        if self._is_binary(position):
            level = _LEVELS[word]
            first, last = self._first(position, level), self._last(position, level)
            yield self._expression(word, first, last, (first, position - 1), (position + 1, last))
        elif word == "[" and follows_operand:
            first, last = self._first_of_postfix(position), self._closers[position]
            yield self._expression(word, first, last, (first, position - 1), (position + 1, last - 1))
        elif word in ("++", "--") and follows_operand:
            first = self._first_of_postfix(position)
            yield self._expression(word, first, position, (first, position - 1))
        elif word in ("++", "--", "-") and not follows_operand:
            last = self._last(position, _POSTFIX)
            yield self._expression("neg" if word == "-" else word, position, last, (position + 1, last))
        elif word.isidentifier() and word not in _SEPARATORS:
            yield from self._call(position)
        if word in ("=", "?", ":", "return"):
            last = self._last(position, _LEVELS[":"])
            if last > position and is_constant(self._slice((position + 1, last))):
                yield self._expression("constant", position + 1, last)

    def _call(self, position: int) -> Iterator[Expression]:
        opener = self._templates.get(position + 1, position) + 1
        if self._words[opener : opener + 1] == ["("]:
            comma = self._last(opener, -1) + 1
            second = (comma + 1, self._last(comma, -1) if self._words[comma : comma + 1] == [","] else comma)
            first, last = self._first_of_postfix(position + 1), self._closers[opener]
            yield self._expression(self._words[position], first, last, (opener + 1, comma - 1), second)

    def _expression(self, sign: str, first: int, last: int, *operands: tuple[int, int]) -> Expression:
        left, right, *_ = (*map(self._slice, operands), "", "")
        return Expression(sign, self._tokens[first].start, self._tokens[last].end, left, right)

    def _slice(self, positions: tuple[int, int]) -> str:
        first, last = positions
        return self._text[self._tokens[first].start : self._tokens[last].end] if first <= last else ""

    def _ends_operand(self, position: int) -> bool:
        if position < 0 or position in self._heads.values() or self._words[position] in _SEPARATORS:
            return False
        word = self._words[position]
        if word in ("++", "--"):
            return self._ends_operand(position - 1)
        if word == ")":
            inside = self._words[self._openers.get(position, position) + 1 : position]
            is_cast = inside and (inside[-1] == "*" or all(map(_TYPE.fullmatch, inside)))
            return not is_cast or self._ends_operand(self._openers[position] - 1)
        return not _TYPE.fullmatch(word) and (word[-1].isalnum() or word[-1] in "_].'\"}")

    def _is_binary(self, position: int) -> bool:
        word = self._words[position]
        if word not in _LEVELS or position in self._templates or position in self._templates.values():
            return False
        if not self._ends_operand(position - 1) or position + 1 == len(self._words):
            return False
        before, token, after = self._tokens[position - 1 : position + 2]
        # `Particle* p` and `Particle &p` declare something.
        return word not in ("*", "&") or (before.end == token.start) == (token.end == after.start)

    def _first(self, position: int, level: int) -> int:
        """Where the left operand of an operator begins."""
        while (
            position
            and self._words[position - 1] not in _SEPARATORS
            and position - 1 not in self._heads.values()
        ):
            if self._is_binary(position - 1) and _LEVELS[self._words[position - 1]] < max(
                level, _LEVELS["||"]
            ):
                break
            position = min(self._openers.get(position - 1, position), position - 1)
        return position

    def _first_of_postfix(self, position: int) -> int:
        while position and (self._ends_operand(position - 1) or self._words[position - 1] in ("->", "::")):
            position = min(self._openers.get(position - 1, position), position - 1)
        return position

    def _last(self, position: int, level: int) -> int:
        """Where the right operand of an operator ends."""
        while position + 1 < len(self._words) and self._words[position + 1] not in (";", ",", ")", "]", "}"):
            if level and self._is_binary(position + 1) and _LEVELS[self._words[position + 1]] <= level:
                break
            position = self._closers.get(position + 1, position + 1)
        return position
