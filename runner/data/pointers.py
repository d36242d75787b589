"""Converts a buffer, or a view of one, to the pointer that a kernel receives."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Item, Pointer
from specrun.dtypes import DType, base_type, dense_strides, is_packed
from specrun.formula.evaluation.views import as_view
from specrun.results import mistake, suggest
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.contents import Declarations
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope

POINTER_FIX = "Name a buffer, or a part of one such as `x[16:]`, or write `null`."


def pointer_to(formula: Formula, dataset: Declarations, scope: Scope) -> tuple[Pointer, int, DType]:
    """The pointer that a formula names, with the number and the type of the elements that it points at.

    For a view with gaps, that is the address of its first element.
    """
    if formula.as_name:
        buffer = _buffer(formula.as_name, formula, dataset)
        return Pointer(buffer.name, start_of(buffer)), prod(buffer.shape), buffer.type
    pointer, part = strided_view(formula, dataset, scope)
    buffer = _buffer(pointer.buffer, formula, dataset)
    size = buffer.type.size
    if part.type == base_type(buffer.type) and pointer.offset % size == part.array.nbytes % size == 0:
        return pointer, part.array.nbytes // size, buffer.type
    return pointer, part.array.size, part.type


def strided_view(formula: Formula, dataset: Declarations, scope: Scope) -> tuple[Pointer, TypedArray]:
    """Where a buffer or a view of one starts, and a placeholder array with its shape and strides."""
    view = as_view(formula)
    if view is None:
        title = f"a pointer is needed here, but `{formula.text}` is not a buffer"
        raise mistake(title, formula.position, POINTER_FIX)
    buffer = _buffer(view.name, formula, dataset)
    whole = _placeholder(buffer, buffer.strides)
    part = view.apply(whole, scope)
    if any(
        step < 0 and length > 1 for step, length in zip(part.array.strides, part.array.shape, strict=True)
    ):
        title = f"`{formula.text}` runs backwards, so no pointer can stand for it"
        raise mistake(title, formula.position, "Pass a view that runs forwards, such as `x[n - 1:]`.")
    offset, start = _address(part.array) - _address(whole.array), start_of(buffer)
    if not part.array.size and buffer.shape:
        # NumPy puts an empty view at the start. With one more row it shows where `x[n:]`, the end, is.
        longer = _placeholder(replace(buffer, shape=(buffer.shape[0] + 1, *buffer.shape[1:])), buffer.strides)
        offset = _address(view.apply(longer, scope).array) - _address(longer.array)
    if is_packed(buffer.type):
        if offset % 2:
            title = f"`{formula.text}` starts in the middle of a byte, so no pointer can stand for it"
            raise mistake(title, formula.position, "Start it at an even index.")
        offset //= 2
    return Pointer(buffer.name, start + (offset if 0 <= offset <= buffer.span - start else 0)), part


def start_of(buffer: Buffer) -> int:
    """The number of bytes in a buffer's allocation before its first element."""
    return buffer.layout.start if buffer.layout else 0


def _buffer(name: str, formula: Formula, dataset: Declarations) -> Buffer:
    if name not in dataset.items:
        what = "is a value on the host, not a buffer" if name in {*dataset.params, *dataset.lets} else ""
        title = f"a pointer is needed here, but `{name}` {what}" if what else f"there is no buffer `{name}`"
        raise mistake(title, formula.position, suggest(name, dataset.items, "buffers"))
    item = dataset.items[name]
    if not isinstance(item, Buffer):
        mend = f"Pass it as `{{texture: {name}}}` or `{{surface: {name}}}`, or move it to `buffers`."
        raise mistake(f"`{name}` is a CUDA array, which has no address", formula.position, mend)
    return item


def placeholder_array(item: Item) -> TypedArray:
    """An array with a buffer's shape but no memory, for computing views. It must never be read."""
    return _placeholder(item, dense_strides(item.shape))


def _placeholder(item: Item, strides: tuple[int, ...]) -> TypedArray:
    storage = item.type.storage
    in_bytes = (
        *(stride * item.type.size for stride in strides),
        *dense_strides(storage.shape, storage.base.itemsize),
    )
    array = as_strided(np.empty(1, storage.base), item.shape + storage.shape, in_bytes, writeable=False)
    return TypedArray(base_type(item.type), array)


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])
