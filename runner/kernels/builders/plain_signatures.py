"""Describe kernels without the debug compile, which for CUTLASS takes almost as long as the real one.

A signature is plain if each parameter is a number, a pointer to numbers, or a value that the spec gives in
C++. Its types are then in the mangled name, and its parameters' names in the declaration.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from specrun.kernels.cpp.call_code import WrittenCall, name_of_parameter, parameters_of
from specrun.kernels.cpp.declarations import Declaration
from specrun.kernels.cpp.selection import DeviceCodeSelection
from specrun.kernels.cpp.tokens import CppToken, words_in
from specrun.kernels.module import Kernel
from specrun.kernels.names import split_name
from specrun.kernels.reflection.mangled_types import parameter_types
from specrun.kernels.reflection.signatures import builtin_struct
from specrun.results import Position

# No other typedef is plain: it may stand for a texture's handle, and a mangled name does not show that.
_PLAIN_WORD = re.compile(
    r"const|void|bool|char|short|int|long|(un)?signed|float|double|size_t|u?int(8|16|32|64)_t"
    r"|__restrict(__)?|std|cute|cutlass|[:*]+"
)


class PlainSignatures:
    """The kernels in the user's own files, if all their declarations look plain."""

    def __init__(self, selection: DeviceCodeSelection, library_types: Mapping[str, str]) -> None:
        self._selection, self._library_types = selection, library_types
        own = [found for found in selection.kept if found.is_kernel and not found.file.is_library]
        self._declarations = {found.name: found for found in own}
        self.look_plain = 0 < len(self._declarations) == len(own) and all(map(self._looks_plain, own))

    def describe(self, kernel: Kernel, given_in_cpp: Collection[int]) -> Kernel | None:
        """Add names, types and the position in its file to a kernel, or return None if it is not plain."""
        declaration = self._declarations.get(split_name(kernel.name)[0].rpartition("::")[2])
        if not declaration or len(self._selection.named(declaration.name)) > 1:
            return None
        names = [name_of_parameter(tokens) for tokens in parameters_of(declaration)]
        types = parameter_types(kernel.name, self._library_types)
        if not len(names) == len(types) == len(kernel.parameters):
            return None
        parameters = []
        for at, (parameter, name, (spelling, dtype)) in enumerate(
            zip(kernel.parameters, names, types, strict=True)
        ):
            # PTX declares a struct as an array of bytes. Only a template has no other launches.
            is_opaque = parameter.spelling.endswith("]") and at in given_in_cpp and declaration.template
            if not (dtype.size == parameter.size if dtype else is_opaque):
                return None
            parameters.append(replace(parameter, name=name, spelling=spelling, type=dtype, from_ptx=False))
        line = declaration.file.position(declaration.names[0].start).line
        return replace(kernel, parameters=tuple(parameters), position=Position(declaration.file.path, line))

    def _looks_plain(self, declaration: Declaration) -> bool:
        if not declaration.parameters or "extern" in declaration.words:
            return False
        first, last = declaration.parameters[0].start, declaration.parameters[-1].end
        template_words = set(filter(str.isidentifier, words_in(declaration.template_header)))
        return "#" not in declaration.file.text[first:last] and all(
            self._is_plain(tokens, template_words) for tokens in parameters_of(declaration)
        )

    def _is_plain(self, parameter: list[CppToken], template_words: set[str]) -> bool:
        def is_part_of_type(word: str) -> bool:
            is_known = _PLAIN_WORD.fullmatch(word) or builtin_struct(word, self._library_types)
            return bool(is_known) or word in template_words

        *type_words, name = (token.text for token in parameter)
        is_name = name.isidentifier() and not is_part_of_type(name) and not self._selection.is_macro(name)
        return is_name and all(map(is_part_of_type, type_words))


def only_given_in_cpp(symbol: str, calls: Sequence[WrittenCall], symbols: Mapping[str, str]) -> set[int]:
    """Return the parameters of a kernel that every launch gives in C++, without naming a buffer.

    Nothing needs their layout. A struct's pointers do need it, to tell which are `const`.
    """
    by_expression = {
        call.expression: {value.index for value in call.values if not value.expression.buffers}
        for call in calls
    }
    given = [by_expression.get(each, set()) for each, selected in symbols.items() if selected == symbol]
    return set.intersection(*given) if given else set()
