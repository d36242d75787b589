"""Finds where each declaration begins and ends, and what form it has. It knows no types, only brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from specrun.kernels.cpp.macros import Macros
from specrun.kernels.cpp.tokens import CppToken, matching_brackets

# Words whose parentheses are no parameter list.
_ATTRIBUTES = re.compile(
    r"__\w+__|__declspec|__attribute|alignas|decltype|typeof|noexcept|explicit|requires|_Pragma"
)
_CLASS_KEYS = ("struct", "class", "union")
_AFTER_A_NAME = (";", ",", "=", "[", "{", "(", ":", "final")
_AFTER_PARAMETERS = ("const", "noexcept", "override", "final", "try", "throw", "volatile")
_MACRO_LIKE = re.compile(r"[A-Z_][A-Z0-9_]{2,}")
_MAX_NESTING = 64


@dataclass
class Outline:
    """One declaration, as indices of tokens: `first` and `last` are its ends.

    `parameters` and `body` are opening brackets. `head_end` is where a class's bases or members begin,
    and `template` holds the angle brackets of a template's parameters.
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
    members: list[Outline] = field(default_factory=list)


class Outliner:
    def __init__(self, text: str, tokens: list[CppToken], macros: Macros) -> None:
        self._text, self._tokens, self._macros = text, tokens, macros
        self.texts = [token.text for token in tokens]
        self._partners = matching_brackets(self.texts)

    def outlines(self, at: int = 0, end: int | None = None, depth: int = 0) -> Iterator[Outline]:
        """The declarations among these tokens. Namespaces and `extern "C"` blocks are looked into."""
        end = len(self.texts) if end is None else end
        namespaces: list[tuple[str, int]] = []
        while at < end:
            namespaces = [(name, close) for name, close in namespaces if at < close]
            if (after := self._past_scope_mark(at, end)) > at:
                if self.texts[at] == "namespace" and after > at + 2:
                    namespaces.append(("".join(self.texts[at + 1 : after - 1]) + "::", self.close(after - 1)))
                at = after
                continue
            outline = self._macro_call(at, end) or self._declaration(at, end)
            outline.scope = "".join(name for name, _ in namespaces)
            if outline.is_class and outline.body is not None and depth < _MAX_NESTING:
                outline.members = list(self.outlines(outline.body + 1, self.close(outline.body), depth + 1))
            yield outline
            at = outline.last + 1

    def close(self, at: int) -> int:
        return self._partners.get(at, at)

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

    def _macro_call(self, at: int, end: int) -> Outline | None:
        """A macro that stands for whole declarations. One from an absent header is known by its looks."""
        name, called = self.texts[at], self._text_at(at + 1) == "("
        last = min(self.close(at + 1), end - 1) if called else at
        following = self._text_at(last + 1) if last + 1 < end else ""
        if self._macros.named(name):
            stands_alone = self._macros.ends_declaration(name) or following in (";", "")
        elif following.isidentifier() and following not in _AFTER_PARAMETERS:
            ends_line = "\n" in self._text[self._tokens[last].end : self._tokens[last + 1].start]
            stands_alone = called and ends_line and bool(_MACRO_LIKE.fullmatch(name))
        else:
            stands_alone = False
        return Outline(at, last, is_macro=True) if stands_alone else None

    def _declaration(self, at: int, end: int) -> Outline:
        outline = Outline(at)
        while at < end and outline.last < 0:
            if self.texts[at] == ";":
                outline.last = at
            elif outline.assigned:
                self._note_later_name(outline, at)
                at = self.close(at)
            elif outline.parameters is not None:
                at = self._after_parameters(outline, at)
            else:
                at = self._in_head(outline, at)
            at += 1
        if outline.last < 0:
            outline.last, outline.finished = end - 1, False
        return outline

    def _note_later_name(self, outline: Outline, at: int) -> None:
        """The `b` of `const int a = 1, b = 2`."""
        if self.texts[at].isidentifier() and self._text_at(at + 1) in ("=", "[", "{", "("):
            outline.names += [at] * (self.texts[at - 1] in (",", "*", "&"))

    def _after_parameters(self, outline: Outline, at: int) -> int:
        text = self.texts[at]
        if text == "=":
            outline.assigned = True
        elif text == ":" and outline.head_end is None:
            outline.head_end = at
        elif text == "{":
            initializes_member = outline.head_end is not None and self.texts[at - 1] not in (")", "}", ".")
            if not initializes_member:
                outline.body = at if outline.body is None else outline.body
                if self._text_at(self.close(at) + 1) != "catch":
                    outline.last = self.close(at)
        return self.close(at)

    def _in_head(self, outline: Outline, at: int) -> int:
        text, following = self.texts[at], self._text_at(at + 1)
        if text == "template" and following == "<":
            outline.template = at + 1, self._close_angle(at + 1)
            return outline.template[1]
        if text == "operator":
            return self._operator(outline, at)
        if text in _CLASS_KEYS:
            outline.is_class = "enum" not in self.texts[outline.first : at]
        elif text == "=":
            outline.assigned, outline.is_class = True, outline.is_class and outline.body is not None
        elif text == "(":
            self._parenthesis(outline, at)
        elif text in (":", "{") and outline.body is None:
            outline.head_end = at if outline.head_end is None else outline.head_end
            outline.body = at if text == "{" else None
        elif text.isidentifier():
            return self._word(outline, at)
        return self.close(at)

    def _word(self, outline: Outline, at: int) -> int:
        last = self._close_angle(at + 1) if self._text_at(at + 1) == "<" else at
        following = self._text_at(last + 1)
        in_bases = outline.head_end is not None and outline.body is None
        is_keyword = self.texts[at] == "final" or _ATTRIBUTES.fullmatch(self.texts[at])
        if (following in _AFTER_A_NAME or _ATTRIBUTES.fullmatch(following)) and not (in_bases or is_keyword):
            outline.names.append(at)
            outline.specializes = last > at and outline.template is not None
        return last

    def _parenthesis(self, outline: Outline, at: int) -> None:
        before, close = self._text_at(at - 1), self.close(at)
        following = self._text_at(close + 1)
        if _ATTRIBUTES.fullmatch(before) or outline.head_end is not None:
            return
        if self._text_at(at + 1) in ("*", "&") and following in ("(", "["):
            outline.names += [index for index in range(at, close) if self.texts[index].isidentifier()]
            outline.assigned, outline.is_class = True, False
        elif following.isidentifier() and following not in _AFTER_PARAMETERS and self._is_macro(at - 1):
            outline.names = [index for index in outline.names if index != at - 1]
        else:
            outline.parameters, outline.is_class = at, False
            outline.names = outline.names[-1:]

    def _is_macro(self, at: int) -> bool:
        return bool(self._macros.named(self._text_at(at)) or _MACRO_LIKE.fullmatch(self._text_at(at)))

    def _operator(self, outline: Outline, at: int) -> int:
        at += 2
        while self._text_at(at) not in ("(", ";", ""):
            at += 1
        outline.names, outline.is_class = [], False
        if self._text_at(at) != "(":
            return at - 1
        outline.parameters = at
        return self.close(at)

    def _close_angle(self, opening: int) -> int:
        """The `>` that closes template arguments, or the token before them if they never close."""
        depth, at = 0, opening
        while (text := self._text_at(at)) not in (";", "{", ""):
            depth += (text == "<") - (text == ">")
            if depth == 0:
                return at
            at = self.close(at) + 1
        return opening - 1
