"""Checks the types in a spec against the types in a kernel's signature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from specrun.dtypes import SCALARS, DType, Scalar, Struct, VectorType, base_type, leaves

SAME_STRUCT = "Make the struct under `types` the same as the one in the source."
_PARTS = {"c64": SCALARS["f32"], "c128": SCALARS["f64"]}


@dataclass(frozen=True)
class TypeMismatch:
    """A difference between two types. `detail` is empty if their names already show it."""

    detail: str = ""


@lru_cache(maxsize=1024)
def element_mismatch(spec_type: DType, kernel_type: DType) -> TypeMismatch | None:
    """Why a buffer of `spec_type` cannot be read as elements of `kernel_type`, or None if it can.

    Types that consist of one scalar type match however they group it: `f32`, `float4`, a struct of floats.
    """
    our_base, their_base = base_type(spec_type), base_type(kernel_type)
    if isinstance(our_base, Struct) and isinstance(their_base, Struct):
        return value_mismatch(our_base, their_base)
    only = _only_scalar(our_base)
    return None if only and only == _only_scalar(their_base) else TypeMismatch()


@lru_cache(maxsize=1024)
def value_mismatch(spec_type: DType, kernel_type: DType) -> TypeMismatch | None:
    """How the layouts of single values of two types differ, or None if they are the same."""
    if isinstance(spec_type, Struct) and isinstance(kernel_type, Struct):
        return _struct_mismatch(spec_type, kernel_type)
    if (
        isinstance(spec_type, VectorType)
        and isinstance(kernel_type, VectorType)
        and spec_type.size == kernel_type.size
    ):
        return element_mismatch(spec_type, kernel_type)
    only = _only_scalar(spec_type)
    return (
        None
        if only and only == _only_scalar(kernel_type) and spec_type.size == kernel_type.size
        else TypeMismatch()
    )


def _struct_mismatch(spec_type: Struct, kernel_type: Struct) -> TypeMismatch | None:
    ours_as_written, theirs_as_written = _as_written(spec_type), _as_written(kernel_type)
    differ = TypeMismatch(f"The spec has {ours_as_written}.\nThe kernel has {theirs_as_written}.")
    our_names, their_names = (
        [field.name for field in spec_type.fields],
        [field.name for field in kernel_type.fields],
    )
    # Fields may have other names, but a name that both use must not stand for another field.
    if any(name in their_names and their_names.index(name) != at for at, name in enumerate(our_names)):
        return differ
    if len(spec_type.fields) != len(kernel_type.fields):
        return differ
    for our, their in zip(spec_type.fields, kernel_type.fields, strict=True):
        if value_mismatch(our.type, their.type):
            return differ
        if our.offset != their.offset:
            return TypeMismatch(f"`{our.name}` is at byte {our.offset}, but at {their.offset} in the kernel.")
    if spec_type.size != kernel_type.size:
        detail = (
            f"It takes {spec_type.size} bytes, but {kernel_type.size} in the kernel: `align` may be missing."
        )
        return TypeMismatch(detail)
    return None


def _as_written(struct: Struct) -> str:
    return "{" + ", ".join(f"{field.name}: {field.type.name}" for field in struct.fields) + "}"


def _only_scalar(dtype: DType) -> str | None:
    """The scalar that fills a type with no padding, if there is just one. Handles count as pointers."""
    names = {_name(scalar) for _, scalar in leaves(dtype)}
    return names.pop() if len(names) == 1 and not _has_padding(dtype) else None


def _name(scalar: Scalar) -> str:
    return "ptr" if scalar.kind == "ptr" else _PARTS.get(scalar.name, scalar).name


def _has_padding(dtype: DType) -> bool:
    base = base_type(dtype)
    if isinstance(base, Scalar):
        return False
    fields = [field.type for field in base.fields]
    return sum(field.size for field in fields) != base.size or any(map(_has_padding, fields))
