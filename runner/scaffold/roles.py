"""Decide what each parameter of a kernel is for: input, output, a length, or some other setting."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

from specrun.dtypes import SCALARS, DType, Scalar
from specrun.kernels.module import HandleType, Kernel, Parameter, PointerType, pointer_type
from specrun.plan.accessors import accessor_of
from specrun.ptx.analysis.parameter_usage import KernelUsage, ParameterUse

Role = Literal["input", "output", "both", "length", "setting", "image", "opaque"]

_LENGTH = re.compile(
    r"n|nn|(n|num)_?(el|item|val|point|sample|row|particle|bod).*|num|.*(size|count|len|length|elements|total)"
)
_GROUPS = re.compile(r".*(groups|bins|buckets|segments|classes|categories)|.*per_\w+")
_DIMENSION = re.compile(
    r"[bchkmtw]|n[xyz]|(n|num)_\w+|.*(rows?|cols?|columns|width|height|depth|dim.?|channels|batch)"
)


@dataclass(frozen=True)
class ParameterRole:
    """A kernel parameter, with what it seems to be for.

    `type` is its own type or, for a pointer, the type that it points to. If that was guessed, `type_guess`
    says so.
    """

    name: str
    role: Role
    type: DType
    parameter: Parameter
    use: ParameterUse
    type_guess: str = ""

    @property
    def is_buffer(self) -> bool:
        return self.role in ("input", "output", "both")


def roles_of(kernel: Kernel, usage: KernelUsage) -> list[ParameterRole]:
    args = [
        _role_of(parameter.name or f"argument{index + 1}", parameter, usage.uses[index])
        for index, parameter in enumerate(kernel.parameters)
    ]
    lengths = _lengths([arg for arg in args if arg.role == "setting" and is_integer(arg.type)], usage)
    return [replace(arg, role="length") if arg in lengths else arg for arg in args]


def _role_of(name: str, parameter: Parameter, use: ParameterUse) -> ParameterRole:
    dtype, type_guess = parameter.type, ""
    is_untyped = parameter.from_ptx or dtype is None
    if is_untyped and parameter.size == 8 and (use.read or use.written or not parameter.from_ptx):
        dtype = pointer_type(None)
    if accessor := accessor_of(dtype):
        dtype = accessor.pointer
    if isinstance(dtype, HandleType):
        return ParameterRole(name, "image", use.element or SCALARS["f32"], parameter, use)
    if isinstance(dtype, PointerType):
        element = dtype.pointee or use.element or SCALARS["f32"]
        if dtype.pointee is None:
            type_guess = (
                f"`{name}` contains {element.name} values: the module does not say what it points to."
            )
        return ParameterRole(name, _direction(dtype, use), element, parameter, use, type_guess)
    if dtype is None:
        if not (dtype := SCALARS.get(f"i{8 * parameter.size}")):
            return ParameterRole(name, "opaque", SCALARS["u8"], parameter, use)
        type_guess = f"`{name}` is an {dtype.name}: the module gives only its size, {parameter.size} bytes."
    return ParameterRole(name, "setting", dtype, parameter, use, type_guess)


def _direction(pointer: PointerType, use: ParameterUse) -> Role:
    if isinstance(pointer.pointee, PointerType):
        return "input" if pointer.pointee.const else "both"
    if pointer.const or (use.read and not use.written):
        return "input"
    # A pointer that is neither read nor written here is passed to a function, which may do both.
    return "output" if use.written and not use.read and not use.atomic else "both"


def is_integer(dtype: DType) -> bool:
    return isinstance(dtype, Scalar) and dtype.kind in ("int", "uint") and dtype.size >= 2


def _lengths(integers: list[ParameterRole], usage: KernelUsage) -> list[ParameterRole]:
    """Return the integers that seem to be lengths.

    They are those that threads compare their index with, and those that both end a loop and are part of an
    address.
    """
    named = [arg for arg in integers if _LENGTH.fullmatch(arg.name.lower())]
    likely = named + [arg for arg in integers if _DIMENSION.fullmatch(arg.name.lower())]
    bounds = [arg for arg in integers if arg.use.bounds_axes]
    if len(usage.axes) == 1:
        bounds = [arg for arg in bounds if arg in likely] or bounds
    steps = [arg for arg in integers if arg.use.indexes and arg.use.compared and arg in likely]
    if len(usage.axes) > 1:
        steps += [arg for arg in integers if arg.use.indexes and arg in likely]
    steps += [arg for arg in integers if arg.use.multiplied_by and arg.use.compared and arg.use.indexes]
    nameless = [arg for arg in integers if not arg.parameter.name]
    return bounds + steps or named[:1] or nameless[:1]


def may_be_length(arg: ParameterRole) -> bool:
    """Whether a setting is an integer that limits a loop or indexes memory, and is named like a length."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", arg.name).lower()
    is_named = _LENGTH.fullmatch(name) or _DIMENSION.fullmatch(name) or _GROUPS.fullmatch(name)
    return (
        arg.role == "setting"
        and is_integer(arg.type)
        and bool(is_named)
        and (arg.use.compared or arg.use.indexes)
    )
