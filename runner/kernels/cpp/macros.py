"""Estimate what a module's macros expand to. Every definition counts, whichever `#if` it is under."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from specrun.kernels.cpp.tokens import CppToken, Directive, scan


@dataclass(frozen=True)
class Macro:
    """One definition of a macro. `file` is empty if it is not in one of the user's files."""

    file: str
    takes_arguments: bool
    body: list[CppToken]


class Macros:
    """All definitions of all macros in a translation unit, by name."""

    def __init__(self, defines: Iterable[tuple[str, str]]) -> None:
        self._definitions: dict[str, list[Macro]] = {}
        for head, value in defines:
            name, bracket, _ = head.partition("(")
            self._definitions.setdefault(name, []).append(Macro("", bool(bracket), scan(value).tokens))

    def define(self, file: str, directive: Directive) -> None:
        name, *body = directive.tokens
        takes_arguments = bool(body) and body[0] == CppToken("(", name.end)
        if takes_arguments:
            body = body[next((at + 1 for at, token in enumerate(body) if token.text == ")"), len(body)) :]
        self._definitions.setdefault(name.text, []).append(Macro(file, takes_arguments, body))

    def named(self, name: str) -> list[Macro]:
        return self._definitions.get(name, [])

    def expand(self, words: Iterable[str]) -> set[str]:
        """Return these tokens, and every token that the macros among them can expand to."""
        found = set(words)
        waiting = list(found & self._definitions.keys())
        while waiting:
            fresh = {token.text for macro in self.named(waiting.pop()) for token in macro.body} - found
            found |= fresh
            waiting += fresh & self._definitions.keys()
        return found

    def ends_declaration(self, name: str, outer: frozenset[str] = frozenset()) -> bool:
        """Return whether the macro expands to complete declarations, and so needs no semicolon."""
        for macro in self.named(name) if name not in outer and len(outer) < 8 else ():
            texts = [token.text for token in macro.body]
            if texts and texts[-1] in ("}", ";", "{"):
                return True
            if texts and self.ends_declaration(_last_call(texts), outer | {name}):
                return True
        return False


def _last_call(texts: list[str]) -> str:
    """Return the last word outside parentheses."""
    depth = 0
    for text in reversed(texts):
        depth += (text == ")") - (text == "(")
        if depth == 0 and text != "(":
            return text
    return ""
