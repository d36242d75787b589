"""Describes a launch's arguments to the C++ compiler, which deduces template arguments from them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import numpy as np

from specrun.confinement import is_confined
from specrun.data.dataset import Dataset
from specrun.data.pointers import pointer_to
from specrun.dtypes import SCALARS, DType, Struct, find_type
from specrun.formula.evaluation.evaluate import evaluate_numbers, interpolate
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.kernels.calls import ArgumentType, CallArgument, CppExpression, KernelCall
from specrun.plan.buffer_arguments import names_memory, resolve_buffer
from specrun.plan.unrolling import Iteration
from specrun.results import mistake
from specrun.spec.document.nodes import PositionedDict
from specrun.spec.models.arguments import Argument, CppArgument, FormulaArgument, SliceArgument, TypedArgument
from specrun.spec.models.launches import LaunchSpec
from specrun.values import TypedArray

# A name that is not a member, a function, a template or a namespace.
_VARIABLE = re.compile(r"(?<![\w.:])(?<!->)[A-Za-z_]\w*\b(?!\s*(?:[({<]|::))")
_BRACKETS = re.compile(r"\([^(){}\[\]]*\)|\{[^(){}\[\]]*\}|\[[^(){}\[\]]*\]")
_LITERALS = re.compile(r"""//.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""")


def has_cpp_argument(launch: LaunchSpec) -> bool:
    return any(isinstance(argument, CppArgument) for _, argument in _written(launch))


def call_of(iteration: Iteration, dataset: Dataset, scope: Scope) -> KernelCall:
    launch, scope = iteration.launch, iteration.context.over(scope)
    names, arguments = [], []
    for name, argument in _written(launch):
        for at, described in enumerate(_described(argument, dataset, scope)):
            names.append("" if at else name)
            arguments.append(described)
    position = launch.where("kernel")
    return KernelCall(str(iteration.kernel), tuple(arguments), position, tuple(names) if any(names) else ())


def _written(launch: LaunchSpec) -> Iterable[tuple[str, Argument]]:
    """Each argument with its name, which is empty if the arguments are a list."""
    if isinstance(launch.args, PositionedDict):
        return launch.args.items()
    return (("", argument) for argument in launch.args)


def _described(argument: Argument, dataset: Dataset, scope: Scope) -> Iterator[CallArgument]:
    """Yield one description for each parameter that an argument fills."""
    match argument:
        case CppArgument():
            yield _expression(argument, dataset, scope)
        case FormulaArgument():
            yield _formula_type(argument.formula, dataset, scope)
        case SliceArgument():
            yield _formula_type(argument.slice, dataset, scope)
            yield ArgumentType("number", SCALARS["u64"])
        case TypedArgument():
            word = scope.names[argument.type] if argument.type in dataset.params else None
            name = word if isinstance(word, str) else argument.type
            dtype = find_type(name, dataset.structs) or Struct(name, (), 1, 1)
            yield None if dtype.name == "ptr" else ArgumentType("value", dtype)
        case _:
            yield None


def _expression(argument: CppArgument, dataset: Dataset, scope: Scope) -> CppExpression:
    text, position = interpolate(argument.cpp.text, scope, argument.cpp.at), argument.cpp.at
    code = outside = _LITERALS.sub("0", text)
    while (shorter := _BRACKETS.sub("0", outside)) != outside:
        outside = shorter
    if not code.strip() or re.search(r"[(){}\[\];#]|/\*", re.sub(r"(?s)/\*.*?\*/", "", outside)):
        fix = 'Check its brackets, and put it in quotes, as in `{cpp: "make_shape(4, 8)"}`.'
        raise mistake("this is not one C++ expression", position, fix)
    if is_confined() and re.search(r"#|%(\\\s*\n)*:", text):
        raise mistake("the page does not take `#` in a C++ expression", position, "Move it to the module.")
    named = (name for name in dict.fromkeys(_VARIABLE.findall(code)) if name in dataset.buffers)
    return CppExpression(text, position, tuple((name, dataset.buffers[name].type) for name in named))


def _formula_type(formula: Formula, dataset: Dataset, scope: Scope) -> ArgumentType | None:
    formula = resolve_buffer(formula, dataset, scope)
    if formula.text == "null":
        return None
    if names_memory(formula, dataset):
        dtype = pointer_to(formula, dataset, scope)[2]
        return None if dtype.name == "ptr" else ArgumentType("pointer", dtype)
    number = evaluate_numbers(formula, scope)
    return ArgumentType("number", number.type if isinstance(number, TypedArray) else _literal_type(number))


def _literal_type(number: object) -> DType:
    """The type that a number has as a literal in C++."""
    value = number.item() if isinstance(number, np.ndarray | np.generic) and number.size == 1 else number
    if isinstance(value, bool):
        return SCALARS["bool"]
    if isinstance(value, int):
        return SCALARS["i32" if -(2**31) <= value < 2**31 else "i64"]
    return SCALARS["f64"]
