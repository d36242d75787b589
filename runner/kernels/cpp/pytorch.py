"""Replace PyTorch's headers, which need a host compiler, with the parts that device code uses."""

from __future__ import annotations

import re

MACROS, TYPES, ATOMICS = "torch_macros.h", "torch_types.h", "torch_atomics.h"
# Each of PyTorch's include folders has one of these files.
MARKERS = ("torch/extension.h", "torch/all.h", "ATen/ATen.h")
ELEMENT_TYPES = {
    "f16": "c10::Half",
    "bf16": "c10::BFloat16",
    "f8e4m3": "c10::Float8_e4m3fn",
    "f8e5m2": "c10::Float8_e5m2",
}

_ACCESSOR = re.compile(r"PackedTensorAccessor\w*\s*<([^,]+),")
_HEADER = re.compile(r"(torch|ATen|c10|THC)/.+")
# These are the helpers of PyTorch's own kernels, and are ordinary device code.
_KERNEL_HELPER = re.compile(r"ATen/native/.+\.cuh")
_HAS_ATOMICS = re.compile(r".*(Atomics?|KernelUtils)\.cuh")
_NAMESPACES = frozenset({"at", "c10", "torch"})


def is_header(name: str) -> bool:
    return bool(_HEADER.fullmatch(name))


def is_always_replaced(name: str) -> bool:
    """Return whether a header is replaced even if PyTorch's own copy is in an `include` folder."""
    return is_header(name) and not _KERNEL_HELPER.fullmatch(name)


def is_supplied(word: str) -> bool:
    """Return whether a word is one of the namespaces, macros or functions in the replacements."""
    return word in _NAMESPACES or word.startswith(
        ("C10_", "CUDA_KERNEL_", "CUDA_VERSION", "TORCH_", "AT_", "GPU_LAMBDA", "gpuAtomic")
    )


def replacement(name: str, words: set[str], undeclared: set[str]) -> list[str]:
    """Return the shipped headers that replace one of PyTorch's. The slow ones are read only if needed."""
    adds = _HAS_ATOMICS.fullmatch(name) and "atomicAdd" in words
    if adds or any(word.startswith("gpuAtomic") for word in undeclared):
        return [MACROS, TYPES, ATOMICS]
    return [MACROS] if _NAMESPACES.isdisjoint(words) else [MACROS, TYPES]


def as_pointer(parameter: str) -> str:
    """Turn the declaration of an accessor parameter into a pointer to its elements, as a buffer gives."""
    accessor = _ACCESSOR.search(parameter)
    return f"{accessor[1]}*" if accessor else parameter
