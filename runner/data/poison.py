"""Poison values: what an output contains before a kernel writes it, so that unwritten values stand out."""

from __future__ import annotations

from functools import lru_cache
from math import prod

from specrun.dtypes import DType, Scalar, VectorType

# A quiet NaN with a payload that no arithmetic produces, and a large finite value.
_FLOATS = {
    "f8e4m3": (0xFF, 0x7B),
    "f8e5m2": (0xFE, 0x79),
    "f8e8m0": (0xFF, 0xF9),
    "f4e2m1": (0xA, 0x5),  # which has no NaN
    "f16": (0xFEA5, 0x7A5A),
    "bf16": (0xFFE5, 0x7E5A),
    "f32": (0xFFE5_A7A5, 0x7E5A_585A),
    "f64": (0xFFFD_A7A5_A3A5_ADA5, 0x7FDA_585A_5C5A_525A),
}
_PARTS = {"c64": "f32", "c128": "f64"}
# Integers and padding. The two differ in every bit, and in sign.
_BYTES = (b"\xa5", b"\x5a")


@lru_cache(maxsize=256)
def poison(dtype: DType, second: bool = False) -> bytes:
    """The bytes of one poisoned element. Each scalar differs between the first poison and the `second`."""
    if isinstance(dtype, Scalar):
        return _scalar_poison(dtype, second)
    if isinstance(dtype, VectorType):
        return poison(dtype.element, second) * prod(dtype.shape)
    element = bytearray(_BYTES[second] * dtype.size)
    for field in dtype.fields:
        element[field.offset : field.offset + field.type.size] = poison(field.type, second)
    return bytes(element)


def _scalar_poison(scalar: Scalar, second: bool) -> bytes:
    if scalar.kind == "complex":
        return _FLOATS[_PARTS[scalar.name]][second].to_bytes(scalar.size // 2, "little") * 2
    if scalar.kind == "float":
        return _FLOATS[scalar.name][second].to_bytes(scalar.size, "little")
    if scalar.packed_bits:
        return bytes([0x5 if second else 0xFA if scalar.kind == "int" else 0xA])
    return _BYTES[second] * scalar.size
