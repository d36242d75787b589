"""Find the extent and form of each C++ declaration, from its brackets alone and without knowing any types."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from specrun.kernels.cpp.macros import Macros
from specrun.kernels.cpp.tokens import CppToken, matching_brackets

# Parentheses after these words are not a parameter list.
_ATTRIBUTES = re.compile(
    r"__\w+__|__declspec|__attribute|alignas|decltype|typeof|noexcept|explicit|requires|_Pragma"
)
_CLASS_KEYS = ("struct", "class", "union")
_AFTER_A_NAME = (";", ",", "=", "[", "{", "(", ":", "final")
_AFTER_PARAMETERS = ("const", "noexcept", "override", "final", "try", "throw", "volatile")
_MACRO_LIKE = re.compile(r"[A-Z_][A-Z0-9_]{2,}")
_VALUE_TYPES = re.compile(r"auto|bool|char|short|int|long|unsigned|size_t|u?int\d+_t")
_MAX_NESTING = 64


@dataclass
class DeclarationSyntax:
    """The parts of one declaration, as token indices. It runs from `first` to `last`.

    `parameters` and `body` are opening brackets. `head_end` is where a class's bases or members begin, and
    `template` has the angle brackets around a template's parameters.
    """

    first: int
    last: int = -1
    names: list[int] = field(default_factory=list)
    parameters: int | None = None
    body: int | None = None
    head_end: int | None = None
    is_class: bool = False
    is_macro: bool = False
    template: tuple[int, int] | None = None
    scope: str = ""
    specializes: bool = False
    assigned: bool = False
    finished: bool = True
    members: list[DeclarationSyntax] = field(default_factory=list)


class DeclarationParser:
    """Splits a file's tokens into declarations. It accepts any input."""

    def __init__(self, text: str, tokens: list[CppToken], macros: Macros) -> None:
        self._text, self._tokens, self._macros = text, tokens, macros
        self.texts = [token.text for token in tokens]
        self._closers = matching_brackets(self.texts)

    def parse(self, at: int = 0, end: int | None = None, depth: int = 0) -> Iterator[DeclarationSyntax]:
        """Yield the declarations among these tokens, also inside namespaces and `extern "C"` blocks."""
        end = len(self.texts) if end is None else end
        namespaces: list[tuple[str, int]] = []
        while at < end:
            namespaces = [
                (name, closing_bracket) for name, closing_bracket in namespaces if at < closing_bracket
            ]
            if (after := self._past_scope_mark(at, end)) > at:
                if self.texts[at] == "namespace" and after > at + 2:
                    namespaces.append(
                        ("".join(self.texts[at + 1 : after - 1]) + "::", self.closing_bracket(after - 1))
                    )
                at = after
                continue
            syntax = self._macro_call(at, end) or self._declaration(at, end)
            syntax.scope = "".join(name for name, _ in namespaces)
            if syntax.is_class and syntax.body is not None and depth < _MAX_NESTING:
                syntax.members = list(
                    self.parse(syntax.body + 1, self.closing_bracket(syntax.body), depth + 1)
                )
            yield syntax
            at = syntax.last + 1

    def closing_bracket(self, at: int) -> int:
        return self._closers.get(at, at)

    def _text_at(self, at: int) -> str:
        return self.texts[at] if 0 <= at < len(self.texts) else ""

    def _past_scope_mark(self, at: int, end: int) -> int:
        text, following = self.texts[at], self._text_at(at + 1)
        if text in (";", "}") or (text, following) == ("inline", "namespace"):
            return at + 1
        if text in ("public", "private", "protected") and following == ":":
            return at + 2
        if text == "extern" and following.startswith('"') and self._text_at(at + 2) == "{":
            return at + 3
        if text == "namespace":
            stop = next((index for index in range(at, end) if self.texts[index] in ("{", "=", ";")), at)
            return stop + 1 if self.texts[stop] == "{" else at
        return at

    def _macro_call(self, at: int, end: int) -> DeclarationSyntax | None:
        """Parse a macro that expands to complete declarations.

        If its header is missing, it is recognized as a call in capitals that ends its line.
        """
        name, called = self.texts[at], self._text_at(at + 1) == "("
        last = min(self.closing_bracket(at + 1), end - 1) if called else at
        following = self._text_at(last + 1) if last + 1 < end else ""
        if self._macros.named(name):
            stands_alone = self._macros.ends_declaration(name) or following in (";", "")
        elif following.isidentifier() and following not in _AFTER_PARAMETERS:
            ends_line = "\n" in self._text[self._tokens[last].end : self._tokens[last + 1].start]
            stands_alone = called and ends_line and bool(_MACRO_LIKE.fullmatch(name))
        else:
            stands_alone = False
        return DeclarationSyntax(at, last, is_macro=True) if stands_alone else None

    def _declaration(self, at: int, end: int) -> DeclarationSyntax:
        syntax = DeclarationSyntax(at)
        while at < end and syntax.last < 0:
            if self.texts[at] == ";":
                syntax.last = at
            elif syntax.assigned:
                self._note_later_name(syntax, at)
                at = self.closing_bracket(at)
            elif syntax.parameters is not None:
                at = self._after_parameters(syntax, at)
            else:
                at = self._in_head(syntax, at)
            at += 1
        if syntax.last < 0:
            syntax.last, syntax.finished = end - 1, False
        return syntax

    def _note_later_name(self, syntax: DeclarationSyntax, at: int) -> None:
        """Record a further declared name, such as the `b` of `const int a = 1, b = 2`."""
        if self.texts[at].isidentifier() and self._text_at(at + 1) in ("=", "[", "{", "("):
            syntax.names += [at] * (self.texts[at - 1] in (",", "*", "&"))

    def _after_parameters(self, syntax: DeclarationSyntax, at: int) -> int:
        text = self.texts[at]
        if text.isidentifier() and self._text_at(at + 1) == "<":
            return self._close_angle(at + 1)
        if text == "requires" and self._text_at(at - 1) in ("requires", "&", "|"):
            return self.closing_bracket(self.closing_bracket(at + 1) + (self._text_at(at + 1) == "("))
        if text == "=":
            syntax.assigned = True
        elif text == ":" and syntax.head_end is None:
            syntax.head_end = at
        elif text == "{":
            initializes_member = syntax.head_end is not None and self.texts[at - 1] not in (")", "}", ".")
            if not initializes_member:
                syntax.body = at if syntax.body is None else syntax.body
                if self._text_at(self.closing_bracket(at) + 1) != "catch":
                    syntax.last = self.closing_bracket(at)
        return self.closing_bracket(at)

    def _in_head(self, syntax: DeclarationSyntax, at: int) -> int:
        text, following = self.texts[at], self._text_at(at + 1)
        if text == "template" and following == "<":
            syntax.template = at + 1, self._close_angle(at + 1)
            return syntax.template[1]
        if text == "operator":
            return self._operator(syntax, at)
        if text in _CLASS_KEYS:
            syntax.is_class = "enum" not in self.texts[syntax.first : at]
        elif text == "=":
            syntax.assigned, syntax.is_class = True, syntax.is_class and syntax.body is not None
        elif text == "(":
            self._parenthesis(syntax, at)
        elif text in (":", "{") and syntax.body is None:
            syntax.head_end = at if syntax.head_end is None else syntax.head_end
            syntax.body = at if text == "{" else None
        elif text.isidentifier():
            return self._word(syntax, at)
        return self.closing_bracket(at)

    def _word(self, syntax: DeclarationSyntax, at: int) -> int:
        last = self._close_angle(at + 1) if self._text_at(at + 1) == "<" else at
        following = self._text_at(last + 1)
        in_bases = syntax.head_end is not None and syntax.body is None
        is_keyword = self.texts[at] == "final" or _ATTRIBUTES.fullmatch(self.texts[at])
        if (following in _AFTER_A_NAME or _ATTRIBUTES.fullmatch(following)) and not (in_bases or is_keyword):
            syntax.names.append(at)
            syntax.specializes = last > at and syntax.template is not None
        return last

    def _parenthesis(self, syntax: DeclarationSyntax, at: int) -> None:
        before, closing_bracket = self._text_at(at - 1), self.closing_bracket(at)
        following = self._text_at(closing_bracket + 1)
        if _ATTRIBUTES.fullmatch(before) or syntax.head_end is not None:
            return
        if self._text_at(at + 1) in ("*", "&") and following in ("(", "["):
            syntax.names += [
                index for index in range(at, closing_bracket) if self.texts[index].isidentifier()
            ]
            syntax.assigned, syntax.is_class = True, False
        elif following.isidentifier() and following not in _AFTER_PARAMETERS and self._is_macro(at - 1):
            syntax.names = [index for index in syntax.names if index != at - 1]
        else:
            syntax.parameters, syntax.is_class = at, False
            syntax.names = syntax.names[-1:]

    def _is_macro(self, at: int) -> bool:
        return bool(self._macros.named(self._text_at(at)) or _MACRO_LIKE.fullmatch(self._text_at(at)))

    def _operator(self, syntax: DeclarationSyntax, at: int) -> int:
        at += 2
        while self._text_at(at) not in ("(", ";", ""):
            at += 1
        syntax.names, syntax.is_class = [], False
        if self._text_at(at) != "(":
            return at - 1
        syntax.parameters = at
        return self.closing_bracket(at)

    def _close_angle(self, opening: int) -> int:
        """Return the `>` that closes template arguments, or the token before them if they never close.

        Only types could tell whether the `<` of `N < 4` opens a list. So if the brackets do not pair up, the
        list ends at the first `>` that leaves some unpaired and is followed by the start of a declaration.
        """
        depth, at, likely = 0, opening, (sys.maxsize, opening - 1)
        while (text := self._text_at(at)) not in (";", "}", ""):
            depth += (text == "<" and self._may_open_angle(opening, at)) - (text == ">")
            following = self._text_at(self.closing_bracket(at) + 1)
            if depth == 0:
                return at
            if text == ">" and (following.isidentifier() or following in ("{", ":", "[")):
                likely = min(likely, (depth, at))
            if text == "{" and (following.isidentifier() or following in (";", "}", "[")):
                break
            at = self.closing_bracket(at) + 1
        return likely[1]

    def _may_open_angle(self, opening: int, at: int) -> bool:
        """Return False for a `<` after something that is known to be a value."""
        before = self._text_at(at - 1)
        declared = zip(self.texts[opening:at], self.texts[opening + 1 : at], strict=False)
        is_value = before == "value" or any(
            name == before and _VALUE_TYPES.fullmatch(kind) for kind, name in declared
        )
        return at == opening or (before.isidentifier() and not is_value)
