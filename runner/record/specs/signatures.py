"""Infer the parameters of a kernel that has no source, from its mangled name, its PTX or Triton's call."""

from __future__ import annotations

import re
from collections.abc import Iterator

from specrun.dtypes import DType, find_type
from specrun.kernels.module import Parameter, pointer_type
from specrun.kernels.names import demangle, split_name
from specrun.kernels.reflection.ptx_entries import entries
from specrun.kernels.triton.compile import type_in_signature
from specrun.record.captures import CapturedLaunch

_LIBRARY_TYPES = {"c10::Half": "f16", "c10::BFloat16": "bf16", "c10::complex<float>": "c64"}
_POINTER = re.compile(r"(.*?)( const)?( volatile)?\*")


def loaded_parameters(launch: CapturedLaunch, ptx: str | None) -> tuple[Parameter, ...]:
    """A parameter has no `type` where nothing reveals it. Offsets are left at 0, since a spec needs none."""
    sizes = [len(parameter) for parameter in launch.parameters]
    if launch.triton:
        named = [(name, kind, type_in_signature(kind)) for name, kind in launch.triton.parameters]
        hidden = (
            Parameter("scratch", "", 0, size, pointer_type(None), is_hidden=True)
            for size in sizes[len(named) :]
        )
        pairs = zip(named, sizes, strict=False)
        return (
            *(Parameter(name, kind, 0, size, _sized(dtype, size)) for (name, kind, dtype), size in pairs),
            *hidden,
        )
    spellings = list(_split_list(split_name(demangle(launch.symbol))[2][1:-1]))
    if len(spellings) != len(sizes):
        spellings = [""] * len(sizes)
    in_ptx = next(
        (kernel.parameters for kernel, _ in entries(ptx or "") if kernel.symbol == launch.symbol), ()
    )
    floats = {at: each.type for at, each in enumerate(in_ptx) if each.spelling in (".f32", ".f64")}
    return tuple(
        Parameter(None, spelling, 0, size, _sized(_cpp_type(spelling), size) or floats.get(at))
        for at, (spelling, size) in enumerate(zip(spellings, sizes, strict=True))
    )


def _sized(dtype: DType | None, size: int) -> DType | None:
    return dtype if dtype and dtype.size == size else None


def _cpp_type(spelling: str) -> DType | None:
    if pointer := _POINTER.fullmatch(spelling):
        return pointer_type(_cpp_type(pointer[1]), const=bool(pointer[2]))
    return find_type(_LIBRARY_TYPES.get(spelling, spelling)) if spelling else None


def _split_list(text: str) -> Iterator[str]:
    """Split at the commas that are outside all brackets."""
    depth, start = 0, 0
    for at, character in enumerate(text):
        depth += (character in "<([{") - (character in ">)]}")
        if character == "," and not depth:
            yield text[start:at].strip()
            start = at + 1
    if text:
        yield text[start:].strip()
