"""Decides what each parameter of a kernel is for: input, output, a length, or some other setting."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

from specrun.dtypes import SCALARS, DType, Scalar
from specrun.kernels.module import HandleType, Kernel, Parameter, PointerType, pointer_type
from specrun.ptx.analysis.parameter_usage import KernelUsage, ParameterUse

Role = Literal["input", "output", "both", "length", "setting", "image", "opaque"]

_LENGTH = re.compile(
    r"n|nn|(n|num)_?(el|item|val|point|sample|row|particle|bod).*|num|.*(size|count|len|length|elements|total)"
)
_DIMENSION = re.compile(
    r"[bchkmtw]|n[xyz]|(n|num)_\w+|.*(rows?|cols?|columns|width|height|depth|dim.?|channels|batch)"
)


@dataclass(frozen=True)
class ParameterRole:
    """`type` is what a pointer points to, or a value's own. `doubt` is set where that had to be guessed."""

    name: str
    role: Role
    type: DType
    parameter: Parameter
    use: ParameterUse
    doubt: str = ""

    @property
    def is_buffer(self) -> bool:
        return self.role in ("input", "output", "both")


def roles_of(kernel: Kernel, usage: KernelUsage) -> list[ParameterRole]:
    parts = [
        _part(parameter.name or f"argument{index + 1}", parameter, usage.uses[index])
        for index, parameter in enumerate(kernel.parameters)
    ]
    lengths = _lengths([part for part in parts if part.role == "setting" and _is_whole(part.type)], usage)
    return [replace(part, role="length") if part in lengths else part for part in parts]


def _part(name: str, parameter: Parameter, use: ParameterUse) -> ParameterRole:
    dtype, doubt = parameter.type, ""
    untold = parameter.from_ptx or dtype is None
    if untold and parameter.size == 8 and (use.read or use.written or not parameter.from_ptx):
        dtype = pointer_type(None)
    if isinstance(dtype, HandleType):
        return ParameterRole(name, "image", use.element or SCALARS["f32"], parameter, use)
    if isinstance(dtype, PointerType):
        element = dtype.pointee or use.element or SCALARS["f32"]
        if dtype.pointee is None:
            doubt = f"`{name}` holds {element.name} values: the module does not say what it points to."
        return ParameterRole(name, _direction(dtype, use), element, parameter, use, doubt)
    if dtype is None:
        if not (dtype := SCALARS.get(f"i{8 * parameter.size}")):
            return ParameterRole(name, "opaque", SCALARS["u8"], parameter, use)
        doubt = f"`{name}` is an {dtype.name}: the module tells only that it has {parameter.size} bytes."
    return ParameterRole(name, "setting", dtype, parameter, use, doubt)


def _direction(pointer: PointerType, use: ParameterUse) -> Role:
    if isinstance(pointer.pointee, PointerType):
        return "input" if pointer.pointee.const else "both"
    if pointer.const or (use.read and not use.written):
        return "input"
    # One that is neither read nor written here goes to a function, which may do both.
    return "output" if use.written and not use.read and not use.atomic else "both"


def _is_whole(dtype: DType) -> bool:
    return isinstance(dtype, Scalar) and dtype.kind in ("int", "uint") and dtype.size >= 2


def _lengths(wholes: list[ParameterRole], usage: KernelUsage) -> list[ParameterRole]:
    """Those that threads compare their index with, and those that both end a loop and step through memory."""
    named = [part for part in wholes if _LENGTH.fullmatch(part.name.lower())]
    likely = named + [part for part in wholes if _DIMENSION.fullmatch(part.name.lower())]
    bounds = [part for part in wholes if part.use.bounds_axes]
    if len(usage.axes) == 1:
        bounds = [part for part in bounds if part in likely] or bounds
    steps = [part for part in wholes if part.use.indexes and part.use.compared and part in likely]
    if len(usage.axes) > 1:
        steps += [part for part in wholes if part.use.indexes and part in likely]
    nameless = [part for part in wholes if not part.parameter.name]
    return bounds + steps or named[:1] or nameless[:1]
