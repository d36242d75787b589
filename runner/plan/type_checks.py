"""Whether a spec's types agree with those in a kernel's signature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from specrun.dtypes import SCALARS, DType, Scalar, Series, Struct, base_type, leaves

SAME_STRUCT = "Make the struct under `types` the same as the one in the source."
_PARTS = {"c64": SCALARS["f32"], "c128": SCALARS["f64"]}


@dataclass(frozen=True)
class TypeMismatch:
    """`detail` is empty where the two types' names say it all."""

    detail: str = ""


@lru_cache(maxsize=1024)
def element_disagreement(ours: DType, theirs: DType) -> TypeMismatch | None:
    """Whether a buffer of `ours` cannot be read as elements of `theirs`.

    Types made of one scalar throughout agree however they group it: `f32`, `float4`, a struct of floats.
    """
    our_base, their_base = base_type(ours), base_type(theirs)
    if isinstance(our_base, Struct) and isinstance(their_base, Struct):
        return value_disagreement(our_base, their_base)
    only = _only_scalar(our_base)
    return None if only and only == _only_scalar(their_base) else TypeMismatch()


@lru_cache(maxsize=1024)
def value_disagreement(ours: DType, theirs: DType) -> TypeMismatch | None:
    """Whether one value of `ours` differs from one of `theirs` in any byte's meaning."""
    if isinstance(ours, Struct) and isinstance(theirs, Struct):
        return _struct_disagreement(ours, theirs)
    if isinstance(ours, Series) and isinstance(theirs, Series) and ours.size == theirs.size:
        return element_disagreement(ours, theirs)
    only = _only_scalar(ours)
    return None if only and only == _only_scalar(theirs) and ours.size == theirs.size else TypeMismatch()


def _struct_disagreement(ours: Struct, theirs: Struct) -> TypeMismatch | None:
    ours_as_written, theirs_as_written = _as_written(ours), _as_written(theirs)
    differ = TypeMismatch(f"The spec has {ours_as_written}.\nThe kernel has {theirs_as_written}.")
    our_names, their_names = [field.name for field in ours.fields], [field.name for field in theirs.fields]
    # Fields may have other names, but a name that both use must not stand for another field.
    if any(name in their_names and their_names.index(name) != at for at, name in enumerate(our_names)):
        return differ
    if len(ours.fields) != len(theirs.fields):
        return differ
    for our, their in zip(ours.fields, theirs.fields, strict=True):
        if value_disagreement(our.type, their.type):
            return differ
        if our.offset != their.offset:
            return TypeMismatch(f"`{our.name}` is at byte {our.offset}, but at {their.offset} in the kernel.")
    if ours.size != theirs.size:
        detail = f"It takes {ours.size} bytes, but {theirs.size} in the kernel: `align` may be missing."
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
