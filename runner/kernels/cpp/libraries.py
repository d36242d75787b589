"""Replace host headers with stubs, and leave out the CUDA headers that only host code needs."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from specrun.kernels.compiler import toolkit
from specrun.kernels.cpp import pytorch

PRELUDE = "specrun/prelude"
EMPTY_HEADER = "specrun/nothing"
ABSENT = "specrun/absent/"
STANDARD_HEADER = re.compile(
    r"\w+|(std\w+|math|float|limits|assert|strings?|time|unistd|inttypes|malloc|omp|windows|sys/\w+)\.h"
)
SYSTEM_HEADER = re.compile(
    STANDARD_HEADER.pattern
    + r"|cu(blas|sparse|solver|dnn|da_profiler)\w*\.h|curand\.h|(ATen|c10|torch|THC|pybind11|thrust|cub)/.*"
)
REPLACED = {
    "thrust/complex.h": "thrust_complex.h",
    "cufft.h": "cufft.h",
    "cufftXt.h": "cufft.h",
    "DirectXMath.h": "directx_math.h",
}

# CUDA's own headers include these.
_C_HEADERS = ("assert.h", "math.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h")

# Each takes a second or more to compile, so it is read only if device code names its namespace.
_SLOW_LIBRARIES = ("cooperative_groups", "cub", "cuda", "thrust")
_HOST_ONLY = re.compile(
    r"cub/(device/|util_allocator).*|.*_interop\.h|cuda(E?GL|VDPAU|Profiler|_occupancy).*"
    r"|channel_descriptor\.h|driver_functions\.h"
)
# An `#if` may test a library's version although no device code uses the library.
_VERSIONS = {"cub": ["cub/version.cuh"], "thrust": ["thrust/version.h"], "cuda": ["cuda/version"]}
_CUB_OLD_NAMES = "cub_old_names.h"
OLD_CUB_NAME = re.compile(
    r"cub::(Sum|Max|Min|Difference|Division|(E|Ine)quality|Int2Type|Lane|WarpId|\w+_SYNC)"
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
    r"|pod|union|function|volatile|fundamental|object|aggregate|abstract|polymorphic|final|null_pointer"
    r"|[lr]value_reference|member_\w+|invocable(_r)?|trivially_copyable"
    r"|(trivially_|nothrow_)?((default_|copy_|move_)?constructible|(copy_|move_)?assignable|destructible))"
    r"|conjunction|disjunction|negation|alignment_of|extent|rank)(_v)?"
    r"|(enable_if|conditional|decay|common_type|underlying_type|invoke_result|make_(un)?signed|aligned_storage"
    r"|(add|remove)_(const|volatile|cv|pointer)|remove_(reference|extent|all_extents|cvref)"
    r"|add_[lr]value_reference|type_identity)(_t)?"
    r"|(integral|bool)_constant|(true|false)_type|void_t",
    "utility": "pair|make_pair|swap|exchange|declval|(make_)?(index|integer)_sequence|index_sequence_for",
    "tuple": "tuple|make_tuple|tie|get|apply|tuple_size(_v)?|tuple_element(_t)?",
    "array": "array",
    "complex": "complex",
    "variant": "variant|monostate",
    "functional": "plus|minus|multiplies|divides|negate|less|greater|less_equal|greater_equal|equal_to",
    "optional": "optional|nullopt",
    "span": "span",
    "bit": "bit_cast|popcount|count[lr]_(zero|one)|bit_(ceil|floor|width)|has_single_bit|rot[lr]",
    "cstddef": "byte",
}
# Headers of frameworks such as PyTorch include these, so code often uses the types without including them.
_IMPLIED_HEADERS = {
    "cuda_fp16.h": ("half", "half2", "__half", "__half2"),
    "cuda_fp8.h": ("__nv_fp8_e4m3", "__nv_fp8_e5m2", "__nv_fp8_storage_t"),
    "cuda_bf16.h": ("__nv_bfloat16", "__nv_bfloat162", "nv_bfloat16", "nv_bfloat162"),
    "cuComplex.h": ("cuComplex", "cuFloatComplex", "cuDoubleComplex"),
}


@cache
def shipped(name: str) -> str:
    return (Path(__file__).parent / "include" / name).read_text("utf-8")


def _including(*names: str) -> str:
    return "".join(f"#include <{name}>\n" for name in names)


def _including_shipped(*names: str) -> str:
    return _including(*(f"specrun/{name}" for name in names))


def fixed_headers() -> dict[str, str]:
    """Return the headers that every compile can include, by name."""
    names = (pytorch.MACROS, pytorch.TYPES, pytorch.ATOMICS, _CUB_OLD_NAMES)
    return dict.fromkeys([EMPTY_HEADER, *_C_HEADERS], "") | {
        f"specrun/{name}": shipped(name) for name in names
    }


def absent_header(name: str, words: set[str], undeclared: set[str]) -> tuple[str, str]:
    """Return the name and text of the stub for a header that was not found."""
    parts = pytorch.replacement(name, words, undeclared) if pytorch.is_header(name) else []
    return ABSENT + name, _including_shipped(*parts) + shipped("absent.h")


def is_unused(name: str, words: set[str]) -> bool:
    """Return whether a header belongs to a slow library that device code does not name."""
    library = re.split(r"[/.]", name)[0]
    return library in _SLOW_LIBRARIES and name != "cuda.h" and library not in words


def library_header(name: str, words: set[str]) -> tuple[str, str]:
    """Return the name and text of the header that is included in place of one of CUDA's."""
    library = re.split(r"[/.]", name)[0]
    if is_unused(name, words):
        return f"specrun/{name}", _including(*_VERSIONS.get(library, ())) + _silent_stub()
    if name in REPLACED:
        return f"specrun/{name}", shipped(REPLACED[name])
    if library == "thrust":
        return ABSENT + name, shipped("thrust.h") + shipped("absent.h")
    old_names = _including_shipped(_CUB_OLD_NAMES) if library == "cub" else ""
    if name == "cub/cub.cuh":
        return f"specrun/{name}", _including(*_cub_parts(words)) + old_names
    if _HOST_ONLY.fullmatch(name):
        return ABSENT + name, old_names + shipped("absent.h")
    return f"specrun/{name}", _including(name) + old_names


def _silent_stub() -> str:
    return shipped("absent.h").partition("#warning")[0]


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
    written = re.findall(r"(?<!cuda::)\bstd::(\w+)", line)
    return {name for name in quoted + written if _standard_header(name)}


def _standard_header(name: str) -> str | None:
    return next((header for header, names in _STANDARD_NAMES.items() if re.fullmatch(names, name)), None)


def implied_headers(undeclared: set[str], included: set[str]) -> list[str]:
    """Return the CUDA headers that the code needs, and that an omitted host header would include."""
    if all(map(toolkit.has_header, included)):
        return []
    implied = (header for header, names in _IMPLIED_HEADERS.items() if undeclared.intersection(names))
    return [header for header in implied if header not in included]


def prelude(undeclared: set[str], included: set[str], standard_names: set[str], math: set[str]) -> str:
    """Return the text that precedes the user's code.

    `undeclared` are names that it uses but never declares. `math` are the functions that its constants call.
    """
    text = shipped("prelude.h") + _including(*implied_headers(undeclared, included))
    if math:
        text += shipped("constant_math.h") + "".join(f"SPECRUN_CONSTANT({name})\n" for name in sorted(math))
    for name in sorted(standard_names):
        text += _including(f"cuda/std/{_standard_header(name)}") + f"SPECRUN_FROM_LIBCUXX({name})\n"
    return text
