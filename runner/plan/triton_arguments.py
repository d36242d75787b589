"""Evaluates the arguments of a Triton launch. Their values, and not a signature, decide their types."""

from __future__ import annotations

from typing import Any

import numpy as np

from specrun.data.buffers import Pointer
from specrun.data.dataset import Dataset
from specrun.data.pointers import strided_view
from specrun.data.tensor_maps import mapped_tensor
from specrun.dtypes import Scalar
from specrun.formula.evaluation.evaluate import evaluate, evaluate_integer
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import Constant
from specrun.formula.scope import Scope
from specrun.kernels.triton.messages import (
    TYPE_NAMES,
    DescriptorValue,
    TensorValue,
    TritonArgument,
    TritonValue,
    WordValue,
)
from specrun.plan.buffer_arguments import names_memory, resolve_buffer
from specrun.results import Position, Problems, mistake
from specrun.spec.document.nodes import PositionedDict
from specrun.spec.models.arguments import (
    Argument,
    FormulaArgument,
    NullArgument,
    TensorMapArgument,
    TypedArgument,
)
from specrun.spec.models.launches import LaunchSpec
from specrun.values import TypedArray, decode

_FORMS = "Write a number, a word, a buffer, a view of one, a `tensor_map` or `null`."
_MAX_TUPLE = 1024
# PyTorch programs keep these types in tensors of another, which is what Triton then sees.
_PASSED_AS = {"ptr": "i64", **dict.fromkeys(("i4", "u4", "f4e2m1", "f8e8m0"), "u8")}


def triton_arguments(launch: LaunchSpec, dataset: Dataset, scope: Scope) -> tuple[TritonArgument, ...]:
    written = launch.args
    named = written.items() if isinstance(written, PositionedDict) else (("", each) for each in written)
    arguments, problems = [], Problems()
    for name, argument in named:
        with problems.gather():
            arguments.append(TritonArgument(name, _value(argument, dataset, scope), argument.at))
    problems.stop_if_any()
    return tuple(arguments)


def _value(argument: Argument, dataset: Dataset, scope: Scope) -> TritonValue:
    match argument:
        case NullArgument():
            return None
        case FormulaArgument():
            return _formula_value(resolve_buffer(argument.formula, dataset, scope), dataset, scope)
        case TensorMapArgument():
            return _descriptor(argument, dataset, scope)
        case TypedArgument(value=Formula() | int() | float() as written):
            return _typed(argument, evaluate(written, scope) if isinstance(written, Formula) else written)
    raise mistake("a Triton kernel does not take this form of argument", argument.at, _FORMS)


def _descriptor(argument: TensorMapArgument, dataset: Dataset, scope: Scope) -> DescriptorValue:
    if argument.swizzle or argument.element_strides:
        title = "Triton chooses a tensor map's `swizzle`, and has no `element_strides`"
        raise mistake(title, argument.at, "Give only `tensor_map`, `box` and perhaps `fill`.")
    # Triton checks the rest. A config's hook may change the box, and the compiler splits a large one.
    box = tuple(evaluate_integer(length, scope, "`box`") for length in argument.box)
    tensor = _tensor(argument.tensor_map, *mapped_tensor(argument, dataset, scope))
    return DescriptorValue(tensor, box, argument.fill)


def _typed(argument: TypedArgument, written: Any) -> TritonValue:
    """Accept `{f32: 2}` and the like, where that is the type that Triton gives such a number."""
    number = _plain(written, argument.at)
    if isinstance(number, int | float):
        if argument.type == "f32":
            return float(number)
        if argument.type == ("i32" if -(2**31) <= number < 2**31 else "i64") and number == int(number):
            return int(number)
    fix = "Write the number alone. For another type, annotate the kernel's parameter, as in `n: tl.int64`."
    raise mistake(f"Triton's launcher would not pass this as `{argument.type}`", argument.at, fix)


def _formula_value(formula: Formula, dataset: Dataset, scope: Scope) -> TritonValue:
    name = formula.as_name
    if formula.text == "null":
        return None
    if names_memory(formula, dataset):
        return _tensor(formula, *strided_view(formula, dataset, scope))
    if name and name != "i" and name not in scope.names:
        return WordValue(name)
    value = evaluate(formula, scope)
    if isinstance(value, str) and not isinstance(formula.root, Constant):
        return WordValue(value)
    return _plain(value, formula.position)


def _plain(value: Any, position: Position) -> TritonValue:
    """A value as the Python object that a program would pass."""
    if isinstance(value, TypedArray) and isinstance(value.type, Scalar):
        value = decode(value.type, value.array)
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_TUPLE:
        value = value.tolist()
    if isinstance(value, list):
        return tuple(_plain(item, position) for item in value)
    if value is None or isinstance(value, int | float | str):
        return value
    raise mistake("a Triton kernel cannot take this value", position, _FORMS)


def _tensor(formula: Formula, pointer: Pointer, part: TypedArray) -> TensorValue:
    element, array = part.type, part.array
    name = _PASSED_AS.get(element.name, element.name)
    if name not in TYPE_NAMES:
        title = f"`{formula}` holds {element.name}, a type that Triton does not have"
        raise mistake(title, formula.position, "Give the buffer an integer or a float type.")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return TensorValue(pointer.buffer, pointer.offset, name, array.shape, strides)
