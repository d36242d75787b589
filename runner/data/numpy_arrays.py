"""Converts NumPy arrays, from a file or from the Python API, to the stored contents of a buffer."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.conversion import CHUNK, show_shape, store
from specrun.dtypes import SCALARS, Scalar, Struct, base_type, find_type
from specrun.results import Position, mistake
from specrun.values import STORED_AS_BITS, TypedArray, decode, zeros


def convert(
    source: NDArray[Any] | TypedArray, base: Scalar | Struct, name: str, position: Position, scale: float = 1
) -> NDArray[Any]:
    """Convert an array to a buffer's type.

    Data that already has the type is not copied, and keeps every bit.
    """
    if isinstance(base, Struct):
        return _convert_struct(source, base, name, position, scale)
    data = source if isinstance(source, TypedArray) else _typed(source, base, name, position)
    assert isinstance(data.type, Scalar)
    if data.type == base and scale == 1:
        return data.array
    numbers = data.array.reshape(-1)
    flat = np.empty(numbers.size, base.storage)
    for start in range(0, numbers.size, CHUNK):
        chunk = scaled(decode(data.type, numbers[start : start + CHUNK]), scale)
        flat[start : start + CHUNK] = store(chunk, base, name, position, start)
    return flat.reshape(data.array.shape)


def scaled(numbers: NDArray[Any], scale: float) -> NDArray[Any]:
    if scale == 1:
        return numbers
    if isinstance(scale, int) and numbers.dtype.kind in "biuO":
        return np.asarray(numbers.astype(object) * scale)
    with np.errstate(all="ignore"):
        product: NDArray[Any] = numbers * float(scale)
    return product


def _typed(array: NDArray[Any], required: Scalar, name: str, position: Position) -> TypedArray:
    if array.dtype.type.__module__ == "ml_dtypes" and array.dtype.name not in STORED_AS_BITS.values():
        array = array.astype(np.float32)  # which represents every value of those types
    dtype = array.dtype
    scalar = find_type(dtype.name)
    is_stored_as_bits = required.is_float and required.storage.kind == "u"
    if isinstance(scalar, Scalar):
        if is_stored_as_bits and dtype.name == required.storage.name:
            raise mistake(
                f"the {dtype.name} data for `{name}` could be numbers, or the bits of {required.name} values",
                position,
                "Save numbers as float32, and bits as a raw .bin file.",
            )
        return TypedArray(scalar, array.astype(dtype.newbyteorder("="), copy=False).view(scalar.storage))
    if dtype == required.storage:
        return TypedArray(required, array.view(required.storage))
    # NumPy saves most types of ml_dtypes as nameless bytes. Only bfloat16 has two of them.
    if dtype == np.dtype("V2"):
        return TypedArray(SCALARS["bf16"], array.view(np.uint16))
    if dtype == np.dtype("V1"):
        if required.name == "f8e4m3":
            return TypedArray(required, array.view(np.uint8))
        title = f"the data for `{name}` has a one-byte type of ml_dtypes, and its file does not say which"
        raise mistake(
            title, position, "Save it as float32. If it is float8_e4m3fn, the type f8e4m3 reads it."
        )
    if dtype.names:
        title = f"`{name}` holds {required.name} values, but its data has the fields {', '.join(dtype.names)}"
        raise mistake(title, position, "Give it a struct from `types` with those fields.")
    title = f"`{name}` needs numbers, but its data holds {'text' if dtype.kind in 'US' else dtype.name}"
    raise mistake(title, position, "Save it as an array of integers or floats of at most 64 bits.")


def _convert_struct(
    source: NDArray[Any] | TypedArray, struct: Struct, name: str, position: Position, scale: float
) -> NDArray[Any]:
    array = source.array if isinstance(source, TypedArray) else source
    content = zeros(struct, array.shape)
    for field in struct.fields:
        if field.name not in (array.dtype.names or ()):
            raise mistake(
                f"`{name}` holds `{struct.name}` structs, but its data has no field `{field.name}`",
                position,
                "Use a structured array with the same field names, or give each a source with `fields`.",
            )
        part, label = array[field.name], f"{name}.{field.name}"
        if part.shape != content[field.name].shape:
            components = show_shape(part.shape[array.ndim :])
            raise mistake(
                f"`{label}` is {field.type.name}, but has the shape {components} in its data", position
            )
        content[field.name] = convert(part, base_type(field.type), label, position, scale)
    return content
