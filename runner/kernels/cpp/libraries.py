"""Replace host headers with stubs, and leave out the CUDA headers that only host code needs."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from specrun.kernels.compiler import toolkit

PRELUDE = "specrun/prelude"
EMPTY_HEADER = "specrun/nothing"
ABSENT = "specrun/absent/"
SYSTEM_HEADER = re.compile(
    r"\w+|(std\w+|math|float|limits|assert|string|time|unistd|inttypes|malloc|omp|windows|sys/\w+)\.h"
    r"|cu(blas|sparse|solver|dnn|da_profiler)\w*\.h|curand\.h|ATen/.*|c10/.*|torch/.*"
)
REPLACED = {"thrust/complex.h": "thrust_complex.h", "cufft.h": "cufft.h", "cufftXt.h": "cufft.h"}

# CUDA's own headers include these.
_C_HEADERS = ("assert.h", "math.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h")

# Each takes a second or more to compile, so it is read only if device code names its namespace.
_SLOW_LIBRARIES = ("cooperative_groups", "cub", "cuda", "thrust")
_HOST_ONLY = re.compile(
    r"cub/(device/|util_allocator).*|.*_interop\.h|cuda(E?GL|VDPAU|Profiler|_occupancy).*"
    r"|channel_descriptor\.h|driver_functions\.h"
)
_CUB_BASICS = (
    "util_type",
    "util_ptx",
    "thread/thread_load",
    "thread/thread_store",
    "thread/thread_operators",
)

# The names of `std` that libcu++ has for the device, by its header.
_STANDARD_NAMES = {
    "limits": "numeric_limits",
    "type_traits": r"(is_(same|integral|floating_point|arithmetic|signed|unsigned|pointer|const|enum"
    r"|void|class|array|reference|base_of|convertible|constructible|empty|scalar|standard_layout|trivial"
    r"|trivially_copyable)|conjunction|disjunction|negation|alignment_of|extent|rank)(_v)?"
    r"|(enable_if|conditional|decay|common_type|underlying_type|invoke_result|make_(un)?signed|aligned_storage"
    r"|(add|remove)_(const|cv|pointer)|remove_(reference|extent))(_t)?"
    r"|(integral|bool)_constant|(true|false)_type|void_t",
    "utility": "pair|make_pair|swap|exchange|declval|(make_)?(index|integer)_sequence",
    "tuple": "tuple|make_tuple|tie|get|apply|tuple_size(_v)?|tuple_element(_t)?",
    "array": "array",
    "complex": "complex",
    "functional": "plus|minus|multiplies|divides|negate|less|greater|less_equal|greater_equal|equal_to",
    "optional": "optional|nullopt",
    "span": "span",
    "bit": "bit_cast|popcount|count[lr]_(zero|one)|bit_(ceil|floor|width)|has_single_bit|rot[lr]",
    "cstddef": "byte",
}
# Headers of frameworks such as PyTorch include these, so code often uses the types without including them.
_IMPLIED_HEADERS = {
    "cuda_fp16.h": ("half", "half2", "__half", "__half2"),
    "cuda_bf16.h": ("__nv_bfloat16", "__nv_bfloat162", "nv_bfloat16", "nv_bfloat162"),
    "cuComplex.h": ("cuComplex", "cuFloatComplex", "cuDoubleComplex"),
}


@cache
def _shipped(name: str) -> str:
    return (Path(__file__).parent / "include" / name).read_text("utf-8")


def _including(*names: str) -> str:
    return "".join(f"#include <{name}>\n" for name in names)


def empty_headers() -> dict[str, str]:
    return dict.fromkeys([EMPTY_HEADER, *_C_HEADERS], "")


def absent_header(name: str) -> tuple[str, str]:
    return ABSENT + name, _shipped("absent.h")


def is_unused(name: str, words: set[str]) -> bool:
    """Return whether a header belongs to a slow library that device code does not name."""
    library = re.split(r"[/.]", name)[0]
    return library in _SLOW_LIBRARIES and name != "cuda.h" and library not in words


def library_header(name: str, words: set[str]) -> tuple[str, str]:
    """Return the name and text of the header that is included in place of one of CUDA's."""
    library = re.split(r"[/.]", name)[0]
    if is_unused(name, words):
        return f"specrun/{name}", _shipped("absent.h").partition("#warning")[0]
    if name in REPLACED:
        return f"specrun/{name}", _shipped(REPLACED[name])
    if library == "thrust":
        return ABSENT + name, _shipped("thrust.h") + _shipped("absent.h")
    if name == "cub/cub.cuh":
        return f"specrun/{name}", _including(*_cub_parts(words))
    return absent_header(name) if _HOST_ONLY.fullmatch(name) else (f"specrun/{name}", _including(name))


def _cub_parts(words: set[str]) -> list[str]:
    """Return the CUB headers for the classes in use, since all of CUB needs a host compiler.

    For example, `BlockRadixSort` is in cub/block/block_radix_sort.cuh.
    """
    parts = list(_CUB_BASICS)
    for word in sorted(words):
        if re.fullmatch(r"(Block|Warp|Thread)[A-Z]\w+", word):
            pieces = [piece.lower() for piece in re.findall("[A-Z][a-z]*", word)]
            parts.append(f"{pieces[0]}/{'_'.join(pieces)}")
    return [header for part in parts if toolkit.has_header(header := f"cub/{part}.cuh")]


def standard_names_in(message: str, line: str) -> set[str]:
    """Return the undefined names in an error that libcu++ has. It is too slow to always include."""
    quoted = re.findall(r'"(?:std::)?(\w+)"', message) + re.findall(r"^(\w+) is not a template", message)
    # The error at a field of an unknown template does not name it.
    written = re.findall(r"\bstd::(\w+)", line)
    return {name for name in quoted + written if _standard_header(name)}


def _standard_header(name: str) -> str | None:
    return next((header for header, names in _STANDARD_NAMES.items() if re.fullmatch(names, name)), None)


def implied_headers(undeclared: set[str], included: set[str]) -> list[str]:
    """Return the CUDA headers that the code needs, and that an omitted host header would include."""
    if all(map(toolkit.has_header, included)):
        return []
    implied = (header for header, names in _IMPLIED_HEADERS.items() if undeclared.intersection(names))
    return [header for header in implied if header not in included]


def prelude(undeclared: set[str], included: set[str], standard_names: set[str]) -> str:
    """Return the text that precedes the user's code.

    `undeclared` are names that it uses but never declares.
    """
    text = _shipped("prelude.h") + _including(*implied_headers(undeclared, included))
    for name in sorted(standard_names):
        text += _including(f"cuda/std/{_standard_header(name)}") + f"SPECRUN_FROM_LIBCUXX({name})\n"
    return text
