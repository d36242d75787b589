"""Classify declarations as device code, host code, or types and constants that both may use."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from specrun.kernels.cpp.declaration_parser import DeclarationParser, DeclarationSyntax
from specrun.kernels.cpp.includes import CppFile, TranslationUnit
from specrun.kernels.cpp.tokens import CppToken, on_one_line

Kind = Literal["device", "function", "prototype", "variable", "class", "field", "macro", "shared"]

_DEVICE_WORDS = frozenset({"__global__", "__device__", "__constant__", "__shared__", "__managed__"})
# A misspelt qualifier, or a library's macro for one: either way this is not known to be host code.
_LOOKS_LIKE_QUALIFIER = re.compile(
    r"_+(global|device)_*|(global|device)__|[A-Z0-9_]*(HOST_?DEVICE|_DEVICE|CALLABLE)[A-Z_]*|(\w+_)?HD|DEVICE"
)
_COMPILE_TIME_WORDS = frozenset({"constexpr", "consteval", "concept", "static_assert"})
_UNEVALUATED = frozenset({"decltype", "sizeof", "noexcept", "typeof", "__typeof__", "requires"})
_TYPE_WORDS = frozenset({"typedef", "using", "namespace", "enum"})


@dataclass(frozen=True, eq=False)
class Declaration:
    """One declaration in a file, from the offset `start` to `end`.

    The kinds `function`, `prototype` and `variable` are host code. `shared` is a type or constant that both
    host and device may use, and has nothing to do with `__shared__`.

    `words` are the tokens that it uses outside its members, and `unevaluated` are those among them inside
    `decltype`, `sizeof` and the like, where device code may name host code. `body` is the offset of its
    opening brace, and `head_end` that of whatever follows a class's name or a function's parameters.
    `parameters` include their parentheses.
    """

    file: CppFile
    kind: Kind
    start: int
    end: int
    names: tuple[CppToken, ...]
    words: frozenset[str]
    unevaluated: frozenset[str]
    members: tuple[Declaration, ...] = ()
    body: int | None = None
    head_end: int | None = None
    parameters: tuple[CppToken, ...] = ()
    is_kernel: bool = False
    scope: str = ""
    template: str = ""
    template_header: str = ""
    is_virtual: bool = False
    specializes: bool = False

    @property
    def name(self) -> str:
        return self.names[0].text if self.names else ""

    def with_members(self) -> Iterator[Declaration]:
        yield self
        for member in self.members:
            yield from member.with_members()


def declarations_of(file: CppFile, unit: TranslationUnit) -> list[Declaration]:
    return _Classifier(file, file.scan.tokens, unit).declarations()


def host_functions_in_macros(calls: Iterable[Declaration], unit: TranslationUnit) -> Iterator[Declaration]:
    """Yield the host functions inside macros that define both a kernel and its launcher."""
    words = unit.macros.expand(word for call in calls if call.is_kernel for word in call.words)
    for macro in (macro for word in sorted(words) for macro in unit.macros.named(word) if macro.file):
        inner = _Classifier(unit.files[macro.file], macro.body, unit).declarations()
        if any(declaration.is_kernel for declaration in inner):
            yield from (found for found in inner if found.kind == "function" and "void" in found.words)


class _Classifier:
    def __init__(self, file: CppFile, tokens: list[CppToken], unit: TranslationUnit) -> None:
        self._file, self._tokens, self._macros = file, tokens, unit.macros
        self._parser = DeclarationParser(file.text, tokens, unit.macros)
        self._texts = self._parser.texts

    def declarations(self) -> list[Declaration]:
        return [self._declaration(syntax, in_class=False) for syntax in self._parser.parse()]

    def _declaration(self, syntax: DeclarationSyntax, in_class: bool) -> Declaration:
        tokens, texts = self._tokens, self._texts
        start, end = tokens[syntax.first].start, tokens[syntax.last].end
        alternatives = [token.text for token in self._file.scan.alternatives if start <= token.start < end]
        own = list(range(syntax.first, syntax.members[0].first if syntax.members else syntax.last + 1))
        own += range(syntax.members[-1].last + 1, syntax.last + 1) if syntax.members else ()
        head = self._macros.expand([*texts[syntax.first : syntax.body or syntax.last + 1], *alternatives])
        everything = self._macros.expand([*texts[syntax.first : syntax.last + 1], *alternatives])
        return Declaration(
            file=self._file,
            kind=self._kind(syntax, head, everything, in_class),
            start=start,
            end=end,
            names=tuple(tokens[at] for at in self._names(syntax, head)),
            words=frozenset([*(texts[at] for at in own), *alternatives]),
            unevaluated=frozenset(self._unevaluated(own)),
            members=tuple(self._declaration(member, in_class=True) for member in syntax.members),
            body=None if syntax.body is None else tokens[syntax.body].start,
            head_end=tokens[at].start if (at := syntax.head_end or syntax.body) else None,
            parameters=self._bracketed(syntax.parameters),
            is_kernel="__global__" in head,
            scope=syntax.scope.removesuffix("::"),
            template=self._template(syntax),
            template_header=on_one_line(tokens[syntax.template[0] - 1 : syntax.template[1] + 1])
            if syntax.template
            else "",
            is_virtual=not head.isdisjoint(("virtual", "override", "final")),
            specializes=syntax.specializes,
        )

    def _bracketed(self, opening: int | None) -> tuple[CppToken, ...]:
        if opening is None:
            return ()
        return tuple(self._tokens[opening : self._parser.closing_bracket(opening) + 1])

    def _unevaluated(self, indices: list[int]) -> Iterator[str]:
        texts = self._texts
        for at in indices:
            expansion = self._macros.expand([texts[at]]) if self._macros.named(texts[at]) else {texts[at]}
            if not expansion.isdisjoint(_UNEVALUATED):
                last = self._parser.closing_bracket(at + 1)
                if texts[at] == "requires" and texts[last + 1 : last + 2] == ["{"]:
                    last = self._parser.closing_bracket(last + 1)
                yield from self._macros.expand(texts[at : last + 1])

    def _template(self, syntax: DeclarationSyntax) -> str:
        """Return a template's name with its scope and parameters, as in `ops::scale<typename T, int N>`."""
        if syntax.template is None or not syntax.names or syntax.specializes:
            return ""
        opening, closing = (self._tokens[at] for at in syntax.template)
        parameters = " ".join(self._file.text[opening.start : closing.end].split())
        return syntax.scope + self._texts[syntax.names[0]] + parameters

    def _names(self, syntax: DeclarationSyntax, head: set[str]) -> list[int]:
        if self._texts[syntax.first : syntax.first + 2] == ["using", "namespace"]:
            return []
        if self._texts[syntax.first] == "static_assert":
            return []
        if "enum" in head and syntax.body is not None and syntax.parameters is None:
            inside = range(syntax.body + 1, self._parser.closing_bracket(syntax.body))
            return syntax.names + [at for at in inside if self._texts[at - 1] in ("{", ",")]
        return syntax.names

    def _kind(self, syntax: DeclarationSyntax, head: set[str], everything: set[str], in_class: bool) -> Kind:
        is_function = syntax.parameters is not None
        marks = head if is_function else everything
        if not marks.isdisjoint(_DEVICE_WORDS) or "__global__" in everything or not syntax.finished:
            return "device"
        if syntax.is_macro:
            # A macro among a class's members may declare fields, and so can never be left out.
            return "field" if in_class else "macro"
        lead = self._texts[
            syntax.first : syntax.names[0] if syntax.names else syntax.parameters or syntax.last
        ]
        if is_function and any(map(_LOOKS_LIKE_QUALIFIER.fullmatch, lead)) and not self._all_known(lead):
            return "device"
        specifiers = self._macros.expand([*lead, self._texts[syntax.first]])
        if in_class and not is_function and specifiers.isdisjoint(("static", "typedef", "using", "friend")):
            return "field"
        if syntax.is_class:
            return "class"
        if specifiers & _COMPILE_TIME_WORDS and "__host__" not in head:
            return "shared"
        if is_function and syntax.body is not None:
            return "function"
        if specifiers & _TYPE_WORDS and not (is_function and "enum" in specifiers):
            return "shared"
        return self._kind_without_body(syntax, specifiers, in_class)

    def _kind_without_body(self, syntax: DeclarationSyntax, specifiers: set[str], in_class: bool) -> Kind:
        if syntax.parameters is None:
            return "shared" if "const" in specifiers else "variable"
        if in_class and syntax.names and self._macros.named(self._texts[syntax.names[0]]):
            return "field"
        after = self._parser.closing_bracket(syntax.parameters) + 1
        if syntax.names and self._texts[after : after + 2] == ["->", self._texts[syntax.names[0]]]:
            return "shared"  # This is a deduction guide.
        # `= default` and `= delete` apply on the device too, and `const int n(1)` is not a function.
        is_constant = "const" in specifiers and not in_class
        return "shared" if syntax.assigned or is_constant else "prototype"

    def _all_known(self, words: list[str]) -> bool:
        return all(self._macros.named(word) for word in words if _LOOKS_LIKE_QUALIFIER.fullmatch(word))
