"""Choose which declarations are passed to NVRTC.

Device code is always kept. Types and constants are kept if device code names them, and host functions and
variables only if it asks for their type, as with `decltype`. Names can match by chance, so a kept declaration
that fails to compile for want of a missing header is dropped after all, unless its uses could then silently
resolve to another declaration.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby, pairwise
from typing import Literal

from specrun.kernels.compiler.diagnostics import Diagnostic
from specrun.kernels.cpp.declarations import Declaration, declarations_of, host_functions_in_macros
from specrun.kernels.cpp.includes import CppFile, TranslationUnit
from specrun.kernels.cpp.tokens import words_in

# What is left of a declaration: all, nothing, `class Name;` or `f();`, `f() = delete;`, or `f() {}`.
Disposition = Literal["kept", "gone", "incomplete", "deleted", "empty"]

_NEEDS_ABSENT_HEADER = re.compile(
    "is undefined|has no (tag )?member|is not a template|must be a class or namespace|must be a namespace"
    "|not a class or struct name|incomplete type|is not a type name|dynamic initialization"
    "|explicit type is missing|qualified name is not allowed|must have a constant value|a literal type"
)
_HOST_KINDS = ("function", "prototype", "variable")
_HOST_LIBRARY = re.compile(r"cout|cerr|endl|stderr|stdout|fprintf|fflush|puts|exit|abort|s?rand|cuda[A-Z]\w+")
_STANDARD_INTEGER = re.compile(r"u?int(_least|_fast)?(8|16|32|64|ptr|max)_t|ssize_t")


class DeviceCodeSelection:
    """The disposition of each declaration in a translation unit.

    `words` are all the tokens that the kept code uses, and `tested` those in the conditions of directives.
    `causes` has the error for which each declaration was dropped.
    """

    def __init__(self, unit: TranslationUnit, roots: set[str], default_device: bool) -> None:
        """`roots` are names that the spec uses. With `default_device`, unmarked functions are device code."""
        self._unit, self._default_device = unit, default_device
        self.outermost, fragments = _split(unit)
        everything = [found for outer in self.outermost for found in outer.with_members()]
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in everything:
            for name in declaration.names:
                self._by_name[name.text].append(declaration)
        self._roots = roots | {token.text for file in fragments for token in file.scan.tokens}
        self.launchers = list(host_functions_in_macros(self.outermost, unit))
        self._dropped: dict[Declaration, Disposition] = {}
        self.causes: dict[Declaration, Diagnostic] = {}
        self.dispositions: dict[Declaration, Disposition] = {}
        self.words: set[str] = set()
        self.tested = {word for file in unit.files.values() for word in _tested_in(file)}
        self._unevaluated: set[str] = set()
        self._by_file = {
            file: list(found) for file, found in groupby(self.outermost, lambda declaration: declaration.file)
        }
        self._choose()

    @property
    def kept(self) -> list[Declaration]:
        return [found for found, disposition in self.dispositions.items() if disposition == "kept"]

    @property
    def undeclared(self) -> set[str]:
        """The words that the kept code uses and that none of the user's files declares."""
        return {word for word in self.words if not self.named(word)}

    def with_empty_kernels(self) -> DeviceCodeSelection:
        """Return a copy in which the kernels have no statements."""
        other = copy(self)
        kernels = (found for found in self.kept if found.is_kernel and found.parameters and found.body)
        other.dispositions = self.dispositions | dict.fromkeys(kernels, "empty")
        return other

    def named(self, name: str) -> list[Declaration]:
        return self._by_name.get(name, [])

    def is_macro(self, name: str) -> bool:
        return bool(self._unit.macros.named(name))

    def drop_host_code(self, errors: Iterable[Diagnostic]) -> bool:
        """Drop the declarations that these errors show to be host code, and return whether there were any."""
        first_errors: dict[Declaration, Diagnostic] = {}
        for error in errors:
            file = self._unit.files.get(error.file)
            around = list(self.around(file, file.offset(error.line, error.column))) if file else []
            if declaration := next(
                (found for found in reversed(around) if self._may_drop(found, error)), None
            ):
                first_errors.setdefault(declaration, error)
        for declaration, error in first_errors.items():
            self._dropped[declaration] = self._next_disposition(declaration)
            self.causes.setdefault(declaration, error)
        self._choose()
        return bool(first_errors)

    def around(self, file: CppFile, offset: int) -> Iterator[Declaration]:
        """Yield the declarations that enclose an offset, outermost first."""
        level: Sequence[Declaration] = self._by_file.get(file, [])
        while (at := bisect_right(level, offset, key=lambda found: found.start)) and offset < level[
            at - 1
        ].end:
            yield level[at - 1]
            level = level[at - 1].members

    def keeps(self, file: CppFile, offset: int) -> bool:
        """Return whether an offset is inside a declaration that is compiled."""
        return {self.dispositions.get(found) for found in self.around(file, offset)} == {"kept"}

    def _next_disposition(self, declaration: Declaration) -> Disposition:
        """Choose how to drop a declaration. Its name stays if it can, so that any use is an error."""
        if declaration.kind == "device":
            return "deleted"
        is_named_class = (
            declaration.kind == "class" and declaration.names and "typedef" not in declaration.words
        )
        return (
            "incomplete"
            if is_named_class and declaration.body and self.dispositions[declaration] == "kept"
            else "gone"
        )

    def _only_the_host_can_call(self, declaration: Declaration, error: Diagnostic) -> bool:
        """nvcc lets a `__host__ __device__` function use host code, so long as no kernel calls it."""
        if (
            declaration.members
            or not declaration.body
            or "__host__" not in self._unit.macros.expand(declaration.words)
        ):
            return False
        names = re.findall(r'"(\w+)"', error.message) if _NEEDS_ABSENT_HEADER.search(error.message) else []
        is_own = any(other.kind in ("function", "prototype") for name in names for other in self.named(name))
        return is_own or any(map(_HOST_LIBRARY.fullmatch, names)) or "exception handling" in error.message

    def _may_drop(self, declaration: Declaration, error: Diagnostic) -> bool:
        disposition = self.dispositions.get(declaration, "gone")
        if declaration.kind == "device":
            return disposition == "kept" and self._only_the_host_can_call(declaration, error)
        if disposition == "gone" or declaration.kind == "field":
            return False
        if disposition != "kept" or declaration.kind in ("macro", "prototype"):
            return True
        if declaration.kind in _HOST_KINDS and self._only_its_type_is_needed(declaration):
            return True
        # glibc's `typedef long int64_t` clashes with the `long long` of CUDA's own headers.
        if _STANDARD_INTEGER.fullmatch(declaration.name) and "invalid redeclaration" in error.message:
            return True
        if not _NEEDS_ABSENT_HEADER.search(error.message):
            return False
        others = (other for name in declaration.names for other in self.named(name.text))
        return declaration.kind == "class" or not any(
            other is not declaration and other.kind in ("device", "shared", "class") for other in others
        )

    def _choose(self) -> None:
        """Set all dispositions, and repeat that while the kept code asks for the type of more host code."""
        while True:
            self._follow_uses()
            asked = {word for found in self.dispositions for word in self._asks_for_types(found)}
            needed = {word for word in asked if any(found.kind in _HOST_KINDS for found in self.named(word))}
            if needed <= self._unevaluated:
                return
            self._unevaluated |= needed

    def _asks_for_types(self, declaration: Declaration) -> Iterable[str]:
        if self.dispositions[declaration] == "gone":
            return ()
        is_host_body = declaration.kind == "function" and self.dispositions[declaration] == "kept"
        if is_host_body and self._only_its_type_is_needed(declaration):
            return self._unit.macros.expand(declaration.words)
        return declaration.unevaluated

    def _only_its_type_is_needed(self, declaration: Declaration) -> bool:
        return declaration.name in self._unevaluated and not self._is_device_by_default(declaration)

    def _is_device_by_default(self, declaration: Declaration) -> bool:
        return self._default_device and declaration.name != "main" and "__host__" not in declaration.words

    def _follow_uses(self) -> None:
        self.dispositions = dict.fromkeys([*self.outermost, *self.launchers], "gone")
        self.words = set()
        outermost = set(self.outermost)
        waiting = [found for found in self.outermost if self._is_root(found)]
        fresh, seen = set(self._roots), set()
        while waiting or fresh:
            for declaration in waiting:
                if declaration not in seen:
                    seen.add(declaration)
                    fresh.update(self._decide(declaration))
            fresh = self._unit.macros.expand(fresh) - self.words
            self.words |= fresh
            # A macro that pastes tokens together can spell any name.
            names = self._by_name if "##" in fresh else fresh
            waiting = [found for name in names for found in self.named(name) if found in outermost]
            fresh = set()

    def _is_root(self, declaration: Declaration) -> bool:
        if declaration.kind == "device" or not declaration.names or declaration.file.is_library:
            return True
        # Only the library that owns the template would name its specialization.
        return declaration.specializes and all(other.specializes for other in self.named(declaration.name))

    def _decide(self, declaration: Declaration) -> Iterator[str]:
        """Set the disposition of a reachable declaration, and yield the words that it then uses."""
        disposition = self.dispositions[declaration] = self._dropped.get(declaration) or self._disposition(
            declaration
        )
        if disposition == "kept":
            yield from declaration.words
            for member in declaration.members:
                yield from self._decide(member)
        elif disposition != "gone":
            head = declaration.file.text[declaration.start : declaration.head_end]
            yield from (word for word in declaration.words if word in head)

    def _disposition(self, declaration: Declaration) -> Disposition:
        if declaration.kind not in _HOST_KINDS or self._is_device_by_default(declaration):
            return "kept"
        if declaration.is_virtual and declaration.kind != "variable":
            return "empty" if declaration.kind == "function" else "kept"
        disposition = (
            "gone" if declaration.kind == "variable" else self._host_function_disposition(declaration)
        )
        if disposition == "kept" or not self._only_its_type_is_needed(declaration):
            return disposition
        # A function's body is needed only if its type is deduced from it.
        head = declaration.file.text[declaration.start : declaration.head_end]
        is_deduced = "auto" in words_in(head) and "->" not in head
        return "incomplete" if declaration.kind == "function" and not is_deduced else "kept"

    def _host_function_disposition(self, declaration: Declaration) -> Disposition:
        same_named = [other for other in self.named(declaration.name) if other.kind == "device"]
        functions = [other for other in same_named if not other.is_kernel and not other.members]
        if declaration.kind == "prototype":
            instantiates = "template" in declaration.words and not declaration.template
            is_operator_template = "template" in declaration.words and "operator" in declaration.words
            return "kept" if functions or (instantiates and same_named) or is_operator_template else "gone"
        # A definition need not repeat the `__device__` of its prototype.
        if "__host__" not in declaration.words and any(other.body is None for other in functions):
            return "kept"
        # Without this overload, a call that nvcc refuses would quietly go to another one.
        is_constructor = any(other.members for other in same_named)
        return "deleted" if functions and not is_constructor else "gone"


def is_about_host_code(error: Diagnostic) -> bool:
    """Return whether host code may have caused an error. Most errors in a template's instance are real."""
    return not error.uses or bool(_NEEDS_ABSENT_HEADER.search(error.message))


def _tested_in(file: CppFile) -> Iterator[str]:
    """Yield the words in a file's conditions, except where an `#ifndef` only guards the name's definition."""
    for directive, following in pairwise(file.scan.directives):
        if directive.name in ("if", "elif", "ifdef") or (
            directive.name == "ifndef" and following.name != "define"
        ):
            yield from (token.text for token in directive.tokens)


def _split(unit: TranslationUnit) -> tuple[list[Declaration], list[CppFile]]:
    """Return all top-level declarations, and the files that are included in the middle of one."""
    by_file = {file: declarations_of(file, unit) for file in unit.files.values()}
    fragments: list[CppFile] = []
    for file, declarations in by_file.items():
        for include in file.includes:
            if include.path and any(found.start < include.start < found.end for found in declarations):
                fragments.append(unit.files[include.path])
    for file in fragments:
        inner = {unit.files[include.path] for include in file.includes if include.path}
        fragments += inner.difference(fragments)
    return [found for file in by_file if file not in fragments for found in by_file[file]], fragments
