"""Split C++ text into tokens and preprocessor directives, without running the preprocessor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from specrun.results import Position

_TOKEN = re.compile(
    r"""
      (?P<newline> \n )
    | (?P<space> [^\S\n]+ | \\[ \t]*\n | //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z) )
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+'
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])* | [\w$]+
    | :: | -> | \#\# | << | [<>=!]= | .
    """,
    re.VERBOSE | re.DOTALL,
)
_DEFINE_OR_INCLUDE = re.compile(r"#[ \t]*(define|include)\b((?:.*\\\n)*.*)")
CLOSERS = {"(": ")", "[": "]", "{": "}"}

# The offsets of the start and the end of some text, and its replacement.
Edit = tuple[int, int, str]


class CppToken(NamedTuple):
    """A token and its offset in the file."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Directive:
    """A preprocessor directive. `tokens` are those after its name."""

    name: str
    tokens: list[CppToken]
    start: int
    end: int


@dataclass
class TokenizedFile:
    """The tokens of one file.

    Where the branches of an `#if` each open or close the same bracket, only the first is in `tokens`, so that
    brackets pair up, and the others are `alternatives`. Code under `#if 0` is in neither. `line_starts` are
    the offsets of the lines before which a directive may be inserted.
    """

    tokens: list[CppToken] = field(default_factory=list)
    alternatives: list[CppToken] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    line_starts: set[int] = field(default_factory=lambda: {0})


@dataclass
class _OpenConditional:
    """An open `#if`.

    `start` is the first token of the current branch, and `dead` means that this branch is never compiled.
    `settled` means that the first branch is `#if 1`, and `unbalanced` that a branch left a bracket unpaired.
    """

    start: int
    dead: bool
    settled: bool = False
    unbalanced: bool = False


def scan(text: str) -> TokenizedFile:
    found = TokenizedFile()
    conditionals: list[_OpenConditional] = []
    line: list[CppToken] = []
    for match in _TOKEN.finditer(text + "\n"):
        if match.lastgroup == "newline":
            if len(line) > 1 and line[0].text == "#":
                directive = Directive(line[1].text, line[2:], line[0].start, line[-1].end)
                _follow_conditional(directive, conditionals, found)
                found.directives.append(directive)
            else:
                found.tokens += line
            found.line_starts.add(match.end())
            line = []
        elif match.lastgroup != "space":
            line.append(CppToken(match[0], match.start()))
    return found


def scan_macros_and_includes(text: str) -> TokenizedFile:
    """Find only a file's `#define` and `#include` directives, which is far faster than `scan`."""
    found = TokenizedFile()
    for line in _DEFINE_OR_INCLUDE.finditer(text):
        if not text[text.rfind("\n", 0, line.start()) + 1 : line.start()].strip():
            matches = _TOKEN.finditer(text, *line.span(2))
            tokens = [CppToken(each[0], each.start()) for each in matches if each.lastgroup != "space"]
            found.directives.append(Directive(line[1], tokens, *line.span()))
    return found


def _follow_conditional(
    directive: Directive, conditionals: list[_OpenConditional], found: TokenizedFile
) -> None:
    condition = [token.text for token in directive.tokens]
    if directive.name in ("if", "ifdef", "ifndef"):
        conditionals.append(_OpenConditional(len(found.tokens), condition == ["0"], condition == ["1"]))
    elif directive.name in ("elif", "else", "endif") and conditionals:
        current = conditionals[-1]
        branch = found.tokens[current.start :]
        if current.dead or current.unbalanced:
            del found.tokens[current.start :]
            found.alternatives += [] if current.dead else branch
        else:
            current.unbalanced = _depth_after(branch) != 0
        current.start, current.dead = len(found.tokens), current.settled or condition == ["0"]
        if directive.name == "endif":
            conditionals.pop()


def _depth_after(tokens: list[CppToken]) -> int:
    return sum((token.text in CLOSERS) - (token.text in CLOSERS.values()) for token in tokens)


def matching_brackets(texts: list[str]) -> dict[int, int]:
    """Map the index of each opening bracket to that of its closing one, or else of the last token."""
    pairs, unclosed = {}, list[int]()
    for index, text in enumerate(texts):
        if text in CLOSERS:
            pairs[index] = len(texts) - 1
            unclosed.append(index)
        elif text in (")", "]", "}"):
            while text == "}" and unclosed and texts[unclosed[-1]] != "{":
                pairs[unclosed.pop()] = index - 1
            if unclosed and CLOSERS[texts[unclosed[-1]]] == text:
                pairs[unclosed.pop()] = index
    return pairs


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))


def split_at_commas(tokens: Sequence[CppToken]) -> list[list[CppToken]]:
    """Split a list of parameters or arguments at the commas outside brackets and template arguments."""
    items: list[list[CppToken]] = [[]]
    brackets = angles = 0
    for token in tokens:
        brackets += (token.text in CLOSERS) - (token.text in CLOSERS.values())
        angles += 0 if brackets else (token.text == "<") - (token.text == ">" and angles > 0)
        if token.text == "," and not brackets and not angles:
            items.append([])
        else:
            items[-1].append(token)
    return items


def on_one_line(tokens: Sequence[CppToken]) -> str:
    """Join tokens, with one space wherever the source has space or a comment between them."""
    gaps = [False, *(after.start > before.end for before, after in pairwise(tokens))]
    return "".join(" " * gap + token.text for gap, token in zip(gaps, tokens, strict=False))


def line_directive(place: Position) -> str:
    name = place.file.replace("\\", "\\\\").replace('"', '\\"')
    return f'#line {max(place.line, 1)} "{name}"\n'
