"""Packs a number into a scalar parameter, and checks that it fits the parameter's type."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from specrun.dtypes import Scalar, Struct
from specrun.formula.library import operands
from specrun.formula.parsing.formula import Formula
from specrun.kernels.module import Kernel, Parameter
from specrun.plan.argument_matching import parameter_name
from specrun.results import Position, mistake
from specrun.values import TypedArray, UnrepresentableValue, decode, encode


def describe_parameter_type(parameter: Parameter) -> str:
    """A parameter's type, as in "takes an `unsigned char`"."""
    if parameter.type is None and not parameter.spelling.startswith("."):
        return f"{parameter.size} bytes"
    return f"{'an' if parameter.spelling[:1] in 'aeiou' else 'a'} `{parameter.spelling}`"


def type_for_number(parameter: Parameter, kernel: Kernel, formula: Formula) -> Scalar:
    """The type of a number passed without one. It is an error if the signature does not give the type."""
    dtype = parameter.type
    if isinstance(dtype, Scalar):
        return dtype
    name = parameter_name(parameter, kernel)
    if dtype is None:
        bits = 8 * parameter.size
        forms = [f"`{{{kind}{bits}: {formula}}}`" for kind in ("iuf" if bits in (16, 32, 64) else "iu")]
        mend = (
            f"Write {' or '.join(forms)}." if bits in (8, 16, 32, 64, 128) else "Describe it under `types`."
        )
        raise mistake(
            f"the module does not tell the type of {name} of `{kernel.name}`", formula.position, mend
        )
    if isinstance(dtype, Struct):
        example = "{" + ", ".join(f"{field.name}: ..." for field in dtype.fields) + "}"
    else:
        example = "[" + ", ".join(["..."] * dtype.shape[0]) + "]"
    title = f"{name} of `{kernel.name}` takes {describe_parameter_type(parameter)}, not a single number"
    raise mistake(title, formula.position, f"Write `{{{dtype.name}: {example}}}`.")


def pack_number(
    value: Any, scalar: Scalar, parameter: Parameter, kernel: Kernel, position: Position
) -> bytes:
    number = value if isinstance(value, int | float | complex) else _one_number(value)
    if number is None:
        title = (
            f"{parameter_name(parameter, kernel)} takes one number, but is given {operands.describe(value)}"
        )
        raise mistake(title, position, "Write a number, or a formula that gives one.")
    content = _float_bytes(number, scalar) if scalar.is_float else _integer_bytes(number, scalar, parameter)
    if content is None:
        title = f"{operands.show(number)} does not fit {parameter_name(parameter, kernel)}"
        mend = (
            f"`{kernel.name}` takes {describe_parameter_type(parameter)} here: {_range(scalar, parameter)}."
        )
        raise mistake(title, position, mend)
    return content


def _one_number(value: Any) -> int | float | complex | None:
    if isinstance(value, TypedArray) and isinstance(value.type, Scalar) and value.array.size == 1:
        value = decode(value.type, value.array)
    return value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else None


def _float_bytes(number: int | float | complex, scalar: Scalar) -> bytes | None:
    parts = (number.real, number.imag)
    # Beyond half a step past the largest value, a number would round to infinity or saturate.
    if any(abs(part) >= _overflow_from(scalar) and abs(part) != math.inf for part in parts):
        return None
    try:
        return encode(scalar, number).tobytes()
    except UnrepresentableValue:
        return None


def _overflow_from(scalar: Scalar) -> int:
    if scalar.name == "f8e4m3":  # it gives its last exponent to numbers too, up to 448
        return 464
    top = 2 - scalar.min_exponent
    return (1 << top) - (1 << top - scalar.mantissa - 2)


def _integer_bytes(number: int | float | complex, scalar: Scalar, parameter: Parameter) -> bytes | None:
    if isinstance(number, complex) or (isinstance(number, float) and not number.is_integer()):
        return None
    low, high = _bounds(scalar, parameter)
    return int(number).to_bytes(scalar.size, "little", signed=number < 0) if low <= number <= high else None


def _bounds(scalar: Scalar, parameter: Parameter) -> tuple[int, int]:
    """The range of an integer parameter. PTX parameters have no sign, so both ranges are accepted there."""
    bits = 8 * scalar.size
    return (-(1 << bits - 1), (1 << bits) - 1) if parameter.from_ptx else scalar.bounds


def _range(scalar: Scalar, parameter: Parameter) -> str:
    if scalar.is_float:
        return (
            f"a real number below {_overflow_from(scalar) - 1:.4g} in size" if scalar.size < 8 else "a float"
        )
    if scalar.kind == "bool":
        return "true or false"
    return "a whole number from {} to {}".format(*_bounds(scalar, parameter))
