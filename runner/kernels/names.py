"""Demangle symbols, and match the kernel and variable names in a spec against them."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from functools import cache

# The compiler's own wrappers around static variables and unnamed namespaces, and the tags that Numba adds.
_NOT_IN_SOURCE = re.compile(r"\(anonymous namespace\)::|_INTERNAL_\w+::|\[abi:[^]]*\]")
# With `-rdc`, nvcc puts this before a static name, and then as many characters as it says and a `_`.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d+)_")


@cache
def _demangler() -> Callable[..., int | None]:
    # NumPy needs this library too, so it is wherever specrun runs.
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    return function


def demangle(symbol: str) -> str:
    """Turn `_Z4twinPi` into `twin(int*)`. A kernel's return type is always `void`, and is left out."""
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :]
    address = _demangler()(symbol.encode(), None, None, None) if symbol.startswith("_Z") else None
    if not address:
        return symbol
    name = ctypes.string_at(address).decode("utf-8", "replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return _NOT_IN_SOURCE.sub("", name).removeprefix("void ")


def demangle_all(text: str) -> str:
    return re.sub(r"\b_Z\w+", lambda symbol: demangle(symbol[0]), text)


def split_name(name: str) -> tuple[str, str, str]:
    """Split `ns::k<float>(float*)` into `ns::k`, `<float>` and `(float*)`."""
    name = name.strip().removeprefix("::")
    cut, depth = len(name), 0
    while name.endswith(")") and cut > 0 and (depth or cut == len(name)):
        cut -= 1
        depth += (name[cut] == ")") - (name[cut] == "(")
    base, angle, arguments = name[:cut].partition("<")
    return base.strip(), (angle + arguments).strip(), name[cut:]


def matches(written: str, full_name: str) -> bool:
    """Return whether `written` names `full_name`. It may leave out template arguments and parameters."""
    pairs = zip(split_name(written), split_name(full_name), strict=True)
    return all(not part or _normalized(part) == _normalized(full) for part, full in pairs)


def _normalized(text: str) -> str:
    """Spell C++ types in one way: `const unsigned*` becomes `unsigned int const*`, and `4u` becomes `4`."""
    text = re.sub(r"\b__restrict(__)?\b", "", text).replace("(void)", "()")
    text = re.sub(r"\bunsigned\b(?! +(int|char|short|long|__int128)\b)", "unsigned int", text)
    text = re.sub(r"\b(std::)?size_t\b", "unsigned long", text)
    text = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", text)
    text = re.sub(r"(?<=[(,<]) *const +([\w: ]+)", r"\1 const", text)
    return "".join(text.split())


def shortest_names(full_names: list[str]) -> list[str]:
    """Drop each name's parameter list, unless it is needed to tell overloads apart."""
    short = ["".join(split_name(name)[:2]) for name in full_names]
    return [name if short.count(name) == 1 else full for name, full in zip(short, full_names, strict=True)]


def kernel_expression(written: str) -> str | None:
    """Return the NVRTC name expression that finds or instantiates a kernel. A plain name needs none."""
    base, arguments, parameters = split_name(written)
    if base.isidentifier() and not arguments and not parameters:
        return None
    if not is_qualified_name(base) or not is_one_expression(written):
        return None
    return f"static_cast<void(*){parameters}>({base}{arguments})" if parameters else base + arguments


def variable_expression(written: str) -> str | None:
    is_name = is_qualified_name(split_name(written)[0]) and is_one_expression(written)
    return f"&{written}" if is_name else None


def is_qualified_name(text: str) -> bool:
    return all(part.strip().isidentifier() for part in text.split("::"))


def is_one_expression(text: str) -> bool:
    text = text.replace("{}", "()")
    return bool(re.fullmatch(r"[\w :<>(),*&+\-/%.'\[\]!=|^~?]+", text)) and not re.search("/[/*]", text)
