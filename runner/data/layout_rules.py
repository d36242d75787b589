"""Builds a buffer's layout from its `strides` and `offset`, and refuses one that memory cannot have."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from specrun.data.layouts import MemoryLayout
from specrun.dtypes import DType, Scalar, dense_strides, is_packed, leaves
from specrun.formula.evaluation.evaluate import evaluate_integer, evaluate_numbers
from specrun.formula.library.operands import MAX_AXES
from specrun.formula.parsing.formula import constant
from specrun.results import counted, mistake
from specrun.target import format_size

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope
    from specrun.spec.models.data import BufferSpec

# The cpu device gives each buffer this many addresses.
MAX_SPAN = 1 << 38


def layout_of(
    name: str, model: BufferSpec, dtype: DType, shape: tuple[int, ...], scope: Scope
) -> MemoryLayout | None:
    """The layout of a buffer, or None if its form in memory is its logical form."""
    scalars = [scalar for _, scalar in leaves(dtype)]
    if not isinstance(dtype, Scalar) and any(map(is_packed, scalars)):
        title = f"`{name}` has 4-bit values inside a struct or an array type, where C has no place for them"
        raise mistake(title, model.at, "Give them a buffer of their own, or declare their bytes as `u8`.")
    strides = _strides(name, model.strides, shape, scope) if model.strides else dense_strides(shape)
    offset = _count(model.offset, "`offset`", scope) if model.offset else 0
    if strides == dense_strides(shape) and not offset and not is_packed(dtype):
        return None
    if model.symbol or any(scalar.kind == "ptr" for scalar in scalars):
        what = "is a module's variable" if model.symbol else "holds pointers"
        title = f"`{name}` {what}, so it cannot have `strides`, an `offset` or a 4-bit type"
        raise mistake(title, model.at, "Declare it with the shape that it has in memory.")
    layout = MemoryLayout(dtype, shape, strides, offset)
    _check_placement(name, layout, model)
    return layout


def axis_numbers(formulas: tuple[Formula, ...], what: str, scope: Scope) -> tuple[int, ...]:
    """A number for each axis, from a formula for each or from a single formula for all."""
    if len(formulas) == 1:
        value = evaluate_numbers(formulas[0], scope)
        if type(value) is int and value >= 0:
            return (value,)
        if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= MAX_AXES:
            formulas = tuple(constant(number, formulas[0].position) for number in value.tolist())
    return tuple(_count(formula, what, scope) for formula in formulas)


def _count(formula: Formula, what: str, scope: Scope) -> int:
    count = evaluate_integer(formula, scope, what)
    if count < 0:
        raise mistake(f"{what} cannot be {count}", formula.position, "Make it 0 or more.")
    return count


def _strides(
    name: str, formulas: tuple[Formula, ...], shape: tuple[int, ...], scope: Scope
) -> tuple[int, ...]:
    strides = axis_numbers(formulas, "a stride", scope)
    if len(strides) != len(shape):
        title = f"`{name}` has {counted(len(shape), 'axis', 'axes')}, but {counted(len(strides), 'stride')}"
        fix = f"Give one for each axis. With no gaps they would be {list(dense_strides(shape))}."
        raise mistake(title, formulas[0].position, fix)
    return strides


def _check_placement(name: str, layout: MemoryLayout, model: BufferSpec) -> None:
    position = (
        model.where("strides" if model.strides else "offset") if model.strides or model.offset else model.at
    )
    pairs = zip(layout.strides, layout.shape, strict=True)
    axes = sorted(pair for pair in pairs if pair[1] > 1) if all(layout.shape) else []
    reach = 1
    for stride, length in axes:
        if stride < reach:
            title = f"with the strides {list(layout.strides)}, the elements of `{name}` overlap or interleave"
            fix = f"Make the stride {stride} at least {reach}."
            if not stride:
                fix = "To repeat values, give that axis the length 1, and pass the kernel 0 for its stride."
            raise mistake(title, position, fix)
        reach += (length - 1) * stride
    if is_packed(layout.type) and (layout.offset % 2 or not (layout.is_dense or _pairs_fill_bytes(layout))):
        title = f"`{name}` has two values in each byte, so its rows must start and end at whole bytes"
        raise mistake(title, position, "Make the last stride 1, and the last length and the others even.")
    if layout.span > MAX_SPAN:
        title = f"`{name}` reaches over {format_size(layout.span)} with its gaps"
        raise mistake(title, position, f"The limit is {format_size(MAX_SPAN)}.", kind="limit")


def _pairs_fill_bytes(layout: MemoryLayout) -> bool:
    *outer, last = layout.strides
    return last == 1 and not any(number % 2 for number in (layout.shape[-1], *outer))
