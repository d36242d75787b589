"""Read how a file's own host code launches a kernel: `k<float, 32><<<grid, block, shared>>>(x, n)`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from specrun.dtypes import find_type
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import parse
from specrun.formula.scope import Scope
from specrun.kernels.cpp.tokens import CppToken, matching_brackets, on_one_line, scan, split_at_commas
from specrun.kernels.module import ModuleSource, source_text
from specrun.results import Position, Problem

Tokens = Sequence[CppToken]

_FUNCTIONS = {r"c(eil)?_?div|div_?(up|ceil)|i_?div_?up": "cdiv", "min": "minimum", "max": "maximum"}
_CASTS = re.compile(
    r"\b(std::|at::|static_cast<[^<>]*>|(int|unsigned|size_t)(?=\())"
    r"|(?<!sizeof)\((unsigned|int|unsigned int|size_t)\)"
)
_WORD = re.compile(r"sizeof\(([^()]*)\)|(\d+)[uUlL]*\b|([A-Za-z_]\w*)(\.[xyz]\b)?( ?\()?")
_MAX_DEPTH = 8


class _Unknown(Exception):
    """An expression depends on something that is known only when the program runs."""


@dataclass(frozen=True)
class SourceLaunch:
    """The first launch of a kernel in its file. `before` are the tokens ahead of it."""

    line: int
    template_arguments: list[Tokens]
    configuration: list[Tokens]
    arguments: list[Tokens]
    before: Tokens
    macros: Mapping[str, Tokens]

    def formulas(self, index: int, names: Mapping[str, str]) -> list[str] | None:
        """Return the grid, block or shared size (`index` 0 to 2) as a formula for each axis, if it is known.

        `names` has the param for each expression that the launch passes to the kernel.
        """
        try:
            return (
                self._axes(self.configuration[index], names, 0) if index < len(self.configuration) else None
            )
        except _Unknown:
            return None

    def number(self, tokens: Tokens) -> int | None:
        try:
            return value_of(self._formula(tokens, {}, 0), {})
        except _Unknown:
            return None

    def _axes(self, tokens: Tokens, names: Mapping[str, str], depth: int) -> list[str]:
        texts = [token.text for token in tokens]
        if texts[:1] == ["dim3"] and texts[-1] in ")}":
            return [self._formula(each, names, depth) for each in split_at_commas(tokens[2:-1])]
        if len(texts) == 1 and texts[0].isidentifier() and texts[0] not in names and depth < _MAX_DEPTH:
            return self._axes(self._definition(texts[0]), names, depth + 1)
        return [self._formula(tokens, names, depth)]

    def _formula(self, tokens: Tokens, names: Mapping[str, str], depth: int) -> str:
        text = on_one_line(tokens)
        if text in names:
            return names[text]
        if depth > _MAX_DEPTH or not re.fullmatch(r"([\w\s()+*/%,.-]|<<)+", text := _CASTS.sub("", text)):
            raise _Unknown
        return (
            _WORD.sub(lambda word: self._translated(word, names, depth), text)
            .replace("//", "/")
            .replace("/", "//")
        )

    def _translated(self, word: re.Match[str], names: Mapping[str, str], depth: int) -> str:
        measured, digits, name, member, is_call = word.groups()
        if measured and (dtype := find_type(measured)):
            return str(dtype.size)
        if digits:
            return digits
        if name and is_call:
            for pattern, function in _FUNCTIONS.items():
                if re.fullmatch(pattern, name, re.IGNORECASE):
                    return f"{function}("
        if not name or is_call:
            raise _Unknown
        axes = self._axes([CppToken(name, 0)], names, depth + 1)
        formula = [*axes, "1", "1"]["xyz".index(member[1]) if member else 0]
        return formula if re.fullmatch(r"\w+", formula) else f"({formula})"

    def _definition(self, name: str) -> Tokens:
        """Return the value that a name was last declared with, unless it was changed after that."""
        tokens = self.before
        texts = [token.text for token in tokens]
        closers = matching_brackets(texts)
        for at in reversed([at for at, text in enumerate(texts[:-3]) if text == name and at]):
            previous, following = texts[at - 1], texts[at + 1]
            is_declared = previous.isidentifier() and previous not in ("return", "else")
            statement = texts[at - texts[at::-1].index(";") + 1 :] if ";" in texts[:at] else texts
            if following in ("(", "{") and "dim3" in statement[:2] and (is_declared or previous == ","):
                return [CppToken("dim3", 0), *tokens[at + 1 : closers[at + 1] + 1]]
            if following == "=" and (is_declared or previous == ",") and ";" in texts[at:]:
                return split_at_commas(tokens[at + 2 : texts.index(";", at)])[0]
            if is_declared or "=" in texts[at + 1 : at + 4][: 3 if following == "." else 2]:
                raise _Unknown
        if name not in self.macros:
            raise _Unknown
        return self.macros[name]


def value_of(formula: str, values: Mapping[str, object]) -> int | None:
    """Evaluate a formula to an integer, or return None if it is none."""
    try:
        return int(str(evaluate(parse(formula, Position("")), Scope(values, {}))))
    except (Problem, ValueError):
        return None


def find_launch(source: ModuleSource, kernel: str) -> SourceLaunch | None:
    if source.language != "cuda":
        return None
    text = source_text(source.code, source.origin)
    file = scan(text)
    macros: dict[str, Tokens] = {}
    defines = [each.tokens for each in file.directives if each.name == "define" and each.tokens]
    for name, *body in defines:
        macros.setdefault(name.text, body)
    macros |= {name: scan(value).tokens for name, value in source.defines}
    for tokens in (file.tokens, *defines):
        texts = [token.text for token in tokens]
        for at in (at for at in range(1, len(texts) - 1) if texts[at : at + 2] == ["<<", "<"]):
            start = _start_of_name(texts, at)
            end = next((end for end in range(at, len(texts)) if texts[end : end + 4] == [*">>>("]), None)
            if end and texts[start] == kernel.rpartition("::")[2]:
                return SourceLaunch(
                    line=text.count("\n", 0, tokens[start].start) + 1,
                    template_arguments=[*split_at_commas(tokens[start + 2 : at - 1])]
                    if at > start + 3
                    else [],
                    configuration=[*split_at_commas(tokens[at + 2 : end])],
                    arguments=[*split_at_commas(tokens[end + 4 : matching_brackets(texts)[end + 3]])],
                    before=tokens[: start + 3],
                    macros=macros,
                )
    return None


def _start_of_name(texts: list[str], end: int) -> int:
    """Return the index of the name that ends before `end`, with any template arguments."""
    depth = 0
    for at in reversed(range(end)):
        depth += (texts[at] == ">") - (texts[at] == "<")
        if depth == 0 and texts[at] != "<":
            return at
    return 0
