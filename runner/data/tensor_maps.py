"""Builds a tensor map from its spec, and refuses the settings that `cuTensorMapEncodeTiled` would refuse."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from numpy.lib.stride_tricks import as_strided

from specrun.data.buffers import TENSOR_MAP_TYPES, Buffer, Pointer, TensorMap
from specrun.data.conversion import show_shape
from specrun.data.pointers import strided_view
from specrun.dtypes import dense_strides, round_up
from specrun.formula.evaluation.evaluate import evaluate, evaluate_integer
from specrun.results import Problems, counted, mistake
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.contents import Declarations
    from specrun.formula.parsing.formula import Formula
    from specrun.formula.scope import Scope
    from specrun.spec.models.arguments import TensorMapArgument

_MOST_AXES = 5
_ALIGNMENT = 16
_LONGEST_AXIS = 1 << 32
_LARGEST_STRIDE = 1 << 40
_MOST_ELEMENTS = 1 << 56
_LONGEST_BOX_AXIS = 256
_LARGEST_BOX = 228 << 10
_LARGEST_ELEMENT_STRIDE = 8
_SWIZZLES = (32, 64, 128)


def tensor_map_of(argument: TensorMapArgument, dataset: Declarations, scope: Scope) -> TensorMap:
    formula = argument.tensor_map
    pointer, view = mapped_tensor(argument, dataset, scope)
    shape, strides = view.array.shape, view.array.strides
    if view.type.name not in TENSOR_MAP_TYPES:
        title = f"a tensor map cannot describe the {view.type.name} values of `{formula}`"
        raise mistake(title, formula.position, "Use a buffer of integers or floats of up to 64 bits.")
    if not 1 <= len(shape) <= _MOST_AXES:
        title = f"a tensor map has 1 to {_MOST_AXES} axes, but `{formula}` has {len(shape)}"
        raise mistake(title, formula.position, f"Change the shape of `{pointer.buffer}`.")
    if shape[-1] > 1 and strides[-1] != view.type.size:
        title = f"a tensor map needs a contiguous last axis, and that of `{formula}` is not"
        raise mistake(title, formula.position, "Take a run of neighbouring elements along the last axis.")
    tensor_map = TensorMap(
        pointer.buffer,
        pointer.offset,
        view.type.name,
        shape,
        strides[:-1],
        _lengths(argument, "box", len(shape), _LONGEST_BOX_AXIS, scope),
        _lengths(argument, "element_strides", len(shape), _LARGEST_ELEMENT_STRIDE, scope),
        _swizzle(argument.swizzle, scope),
        argument.fill == "nan",
    )
    problems = Problems()
    for check in (_check_tensor, _check_box, _check_fill):
        with problems.gather():
            check(tensor_map, argument)
    problems.stop_if_any()
    return tensor_map


def mapped_tensor(
    argument: TensorMapArgument, dataset: Declarations, scope: Scope
) -> tuple[Pointer, TypedArray]:
    """Where a map's tensor starts, and a placeholder with its layout: the view's, unless `shape` is given."""
    pointer, view = strided_view(argument.tensor_map, dataset, scope)
    if not (argument.shape or argument.strides):
        return pointer, view
    shape = tuple(evaluate_integer(each, scope, "`shape`") for each in argument.shape) or view.array.shape
    strides = tuple(evaluate_integer(each, scope, "`strides`") for each in argument.strides)
    if strides and (len(strides) != len(shape) or not all(0 <= each < _LARGEST_STRIDE for each in strides)):
        title = f"these `strides` do not fit the shape {show_shape(shape)}"
        raise mistake(title, argument.where("strides"), "Give one for each axis, and none below 0.")
    position = argument.where("shape" if argument.shape else "strides")
    if len(shape) > _MOST_AXES or min(shape, default=0) < 1 or prod(shape) >= _MOST_ELEMENTS:
        fix = f"Give 1 to {_MOST_AXES} axes, each with 1 to {_LONGEST_AXIS:,} elements."
        raise mistake(f"a tensor map cannot have the shape {show_shape(shape)}", position, fix)
    size, strides = view.type.size, strides or dense_strides(shape)
    reach = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    buffer = dataset.items[pointer.buffer]
    assert isinstance(buffer, Buffer)
    if reach > (room := (buffer.span - pointer.offset) // size):
        title = f"this tensor reaches over {reach:,} elements, and `{pointer.buffer}` has {room:,} from there"
        raise mistake(title, position, f"Make `{pointer.buffer}` larger, or the tensor smaller.")
    in_bytes = tuple(stride * size for stride in strides)
    return pointer, TypedArray(view.type, as_strided(view.array, shape, in_bytes, writeable=False))


def _lengths(argument: TensorMapArgument, key: str, axes: int, most: int, scope: Scope) -> tuple[int, ...]:
    """Evaluate `box` or `element_strides`. The latter is 1 along every axis if it is left out."""
    formulas: tuple[Formula, ...] = getattr(argument, key)
    if formulas and len(formulas) != axes:
        title = (
            f"`{key}` has {counted(len(formulas), 'number')}, "
            f"but `{argument.tensor_map}` has {axes} {'axis' if axes == 1 else 'axes'}"
        )
        raise mistake(title, argument.where(key), "Give one number for each axis, in the order of the shape.")
    lengths = tuple(evaluate_integer(formula, scope, f"`{key}`") for formula in formulas)
    for length, formula in zip(lengths, formulas, strict=True):
        if not 1 <= length <= most:
            raise mistake(f"`{key}` cannot contain {length}", formula.position, f"Give 1 to {most}.")
    return lengths or (1,) * axes


def _swizzle(formula: Formula | None, scope: Scope) -> int:
    value = "none" if formula is None or formula.text == "none" else evaluate(formula, scope)
    if isinstance(value, str) and value == "none":
        return 0
    if isinstance(value, int) and value in _SWIZZLES:
        return value
    assert formula
    title = f"`swizzle` cannot be `{formula}`"
    raise mistake(title, formula.position, "Write `none`, or a width in bytes: 32, 64 or 128.")


def _check_tensor(tensor_map: TensorMap, argument: TensorMapArgument) -> None:
    name, position = argument.tensor_map, argument.tensor_map.position
    size = tensor_map.element_size
    if not all(0 < length <= _LONGEST_AXIS for length in tensor_map.shape):
        title = f"a tensor map cannot have the shape of `{name}`, {show_shape(tensor_map.shape)}"
        raise mistake(title, position, f"Give each axis 1 to {_LONGEST_AXIS:,} elements.")
    if tensor_map.offset % _ALIGNMENT:
        title = (
            f"a tensor map starts at a multiple of 16 bytes, but `{name}` is at byte {tensor_map.offset:,}"
        )
        raise mistake(title, position, f"Start it at a multiple of {_ALIGNMENT // size} elements.")
    for stride in reversed(tensor_map.strides):
        if stride < 0:
            raise mistake(
                f"a tensor map cannot run backwards, as `{name}` does", position, "Use a step above 0."
            )
        if stride % _ALIGNMENT:
            padded = round_up(tensor_map.shape[-1], _ALIGNMENT // size)
            part = f"{tensor_map.source}[{':, ' * len(tensor_map.strides)}:{tensor_map.shape[-1]}]"
            raise mistake(
                f"a tensor map's strides are multiples of 16 bytes, but `{name}` has one of {stride:,}",
                position,
                f"Make each row of `{tensor_map.source}` a multiple of {_ALIGNMENT // size} elements long, "
                f'such as {padded:,}. To leave the padding out of the map, write `tensor_map: "{part}"`.',
            )


def _check_box(tensor_map: TensorMap, argument: TensorMapArgument) -> None:
    size, position = tensor_map.element_size, argument.where("box")
    width = tensor_map.box[-1] * size
    if width % _ALIGNMENT:
        title = f"a row of a box is a multiple of 16 bytes, but this one has {width:,}"
        raise mistake(title, position, f"Make the last number of `box` a multiple of {_ALIGNMENT // size}.")
    if 0 < tensor_map.swizzle < width:
        raise mistake(
            f"a row of this box has {width:,} bytes, more than its `swizzle` of {tensor_map.swizzle}",
            position,
            f"Make the last number of `box` at most {tensor_map.swizzle // size}, or change `swizzle`.",
        )
    if tensor_map.element_strides[-1] != 1:
        title = "the hardware ignores the last number of `element_strides`, and copies every element of a row"
        raise mistake(title, argument.where("element_strides"), "Make it 1.")
    steps = zip(tensor_map.box, tensor_map.element_strides, strict=True)
    if (total := size * prod(length // step for length, step in steps)) > _LARGEST_BOX:
        title = f"this box has {total:,} bytes, which do not fit in shared memory"
        raise mistake(title, position, f"Make `box` smaller: it has at most {_LARGEST_BOX:,} bytes.")


def _check_fill(tensor_map: TensorMap, argument: TensorMapArgument) -> None:
    if tensor_map.fills_nan and "FLOAT" not in tensor_map.driver_type:
        title = (
            f"`fill: nan` needs floats of 16 bits or more, not the {tensor_map.type} of `{tensor_map.source}`"
        )
        raise mistake(title, argument.where("fill"), "Remove `fill`, so that the box is filled with zeros.")
