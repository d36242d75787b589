"""Hide a module's `defines` from CUDA's headers, which use names such as `T` and `N` themselves."""

from __future__ import annotations

import re
from collections.abc import Iterator

from specrun.kernels.cpp.includes import CppFile, TranslationUnit

Defines = tuple[tuple[str, str], ...]

_FOR_A_LIBRARY = re.compile(r"_|NDEBUG$|(CUDA|CUB|CCCL|THRUST|LIBCUDACXX|CURAND)_")


def is_library_macro(macro: str) -> bool:
    return bool(_FOR_A_LIBRARY.match(macro))


def library_options(defines: Defines) -> list[str]:
    """Return `-D` options for the macros that configure CUDA's headers, and so must precede them."""
    return [f"-D{name}={value}" for name, value in defines if is_library_macro(name)]


def own_definitions(defines: Defines) -> str:
    """Return directives that set the user's macros, over any value that specrun's headers gave them."""
    return _undefining(defines) + "".join(
        f"#define {name} {value}\n" for name, value in defines if not is_library_macro(name)
    )


def _undefining(defines: Defines) -> str:
    return "".join(f"#undef {name.partition('(')[0]}\n" for name, _ in defines if not is_library_macro(name))


def hide_user_defines(text: str, unit: TranslationUnit) -> str:
    """Wrap a header's text so that the module's `defines` are undefined while it is read.

    Macros that the source itself redefines are left alone.
    """
    changed = {name for file in unit.files.values() if unit.defines for name in _changed_in(file)}
    kept = tuple(define for define in unit.defines if define[0].partition("(")[0] not in changed)
    return f"{_undefining(kept)}{text}\n{own_definitions(kept)}"


def _changed_in(file: CppFile) -> Iterator[str]:
    """Yield the macros that a file defines or undefines, except as a default right after `#ifndef`."""
    asked: set[str] = set()
    for directive in file.scan.directives:
        words = [token.text for token in directive.tokens]
        if directive.name == "undef" or (directive.name == "define" and asked.isdisjoint(words[:1])):
            yield from words[:1]
        asked = set(words) if directive.name in ("if", "ifndef") else set()
