"""Converts a buffer, or a view of one, to the pointer that a kernel receives."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Item, Pointer
from specrun.dtypes import DType, base_type
from specrun.formula.evaluation.views import as_view
from specrun.results import Problem, mistake, suggest
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.contents import Declarations
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope

POINTER_FIX = "Name a buffer, or a part of one such as `x[16:]`, or write `null`."


def pointer_to(formula: Formula, dataset: Declarations, scope: Scope) -> tuple[Pointer, int, DType]:
    """The pointer that a formula names, with the number and the type of the elements that it points at."""
    if formula.as_name:
        buffer = _buffer(formula.as_name, formula, dataset)
        return Pointer(buffer.name), prod(buffer.shape), buffer.type
    pointer, part = strided_view(formula, dataset, scope)
    buffer = _buffer(pointer.buffer, formula, dataset)
    if not part.array.flags.c_contiguous:
        raise _not_contiguous(formula)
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
    data = placeholder_array(buffer)
    whole, part = data.array, view.apply(data, scope)
    if part.array.size and not np.may_share_memory(whole, part.array):
        raise _not_contiguous(formula)
    offset = _address(part.array) - _address(whole)
    return Pointer(buffer.name, offset if 0 <= offset <= buffer.nbytes else 0), part


def _not_contiguous(formula: Formula) -> Problem:
    return mistake(
        f"`{formula.text}` is not contiguous, so no pointer can stand for it",
        formula.position,
        "Take whole rows or a run of neighbours, or give these values a buffer of their own.",
    )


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
    """An array with a buffer's shape and strides but no memory, for computing views.

    It must never be read.
    """
    storage = item.type.storage
    shape = item.shape + storage.shape
    strides = [storage.base.itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return TypedArray(
        base_type(item.type), as_strided(np.empty(1, storage.base), shape, strides, writeable=False)
    )


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])
