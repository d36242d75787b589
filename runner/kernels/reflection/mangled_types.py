"""Read the types of a kernel's parameters from its mangled name, which has them but not their layout."""

from __future__ import annotations

import re
from collections.abc import Mapping

from specrun.dtypes import SCALARS, DType
from specrun.kernels.module import CHAR, pointer_type
from specrun.kernels.names import split_name
from specrun.kernels.reflection.signatures import builtin_struct, without_scope

_FUNDAMENTAL: dict[str, DType] = {
    "char": CHAR,
    "signed char": SCALARS["i8"],
    "bool": SCALARS["bool"],
    "float": SCALARS["f32"],
    "double": SCALARS["f64"],
    "unsigned char": SCALARS["u8"],
    **{
        sign + name: SCALARS[f"{prefix}{bits}"]
        for name, bits in {"short": 16, "int": 32, "long": 64, "long long": 64}.items()
        for sign, prefix in {"": "i", "unsigned ": "u"}.items()
    },
}
_DECLARATOR = re.compile(r"(.*?)( const)?(\*?)")


def parameter_types(demangled: str, library_types: Mapping[str, str]) -> list[tuple[str, DType | None]]:
    """Return each parameter's spelling, and its type if that is a number, a vector or a pointer to one."""
    texts, depth = [""], 0
    for char in split_name(demangled)[2][1:-1]:
        depth += (char in "<([") - (char in ">)]")
        if char == "," and not depth:
            texts.append("")
        else:
            texts[-1] += char
    return [_described(text.strip(), library_types) for text in texts if text]


def _described(text: str, library_types: Mapping[str, str]) -> tuple[str, DType | None]:
    parts = _DECLARATOR.fullmatch(text)
    assert parts
    name, is_const, star = without_scope(parts[1]), bool(parts[2]), parts[3]
    dtype = _FUNDAMENTAL.get(name) or builtin_struct(name, library_types)
    if star and (dtype or name == "void"):
        dtype = pointer_type(dtype, is_const)
    return "const " * is_const + name + star, dtype
