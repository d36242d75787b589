"""The `.approx` instructions. They give the nearest value to the true one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from specrun.devices.cpu.arithmetic.floats import lower
from specrun.devices.cpu.arithmetic.formats import DOUBLE, SINGLE, format_of, narrow, to_double
from specrun.devices.cpu.arithmetic.rounding import with_double_nans
from specrun.devices.cpu.ir import F64, Value
from specrun.devices.cpu.table import instruction

if TYPE_CHECKING:
    from specrun.devices.cpu.op import Op


def _from_c(name: str) -> Callable[[Value], Value]:
    return lambda a: a.code.call(name, F64, a)


_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "rcp": lambda a: 1.0 / a,
    "sqrt": lambda a: a.intrinsic("sqrt"),
    "rsqrt": lambda a: 1.0 / a.intrinsic("sqrt"),
    "sin": _from_c("sin"),
    "cos": _from_c("cos"),
    "lg2": _from_c("log2"),
    "ex2": _from_c("exp2"),
    "tanh": _from_c("tanh"),
}
_HIGH_WORD = 0xFFFFFFFF << 32


@instruction(
    "rcp|sqrt|rsqrt|sin|cos|lg2|ex2.approx.ftz?.f32",
    "tanh.approx.f32|f16|f16x2|bf16|bf16x2",
    "ex2.approx.f16|f16x2",
    "ex2.approx.ftz.bf16|bf16x2",
)
def function(op: Op) -> None:
    form = format_of(op.type)
    lower(op, 1, lambda a: narrow(_FUNCTIONS[op.opcode](to_double(a, form)), form))


@instruction("rsqrt.approx.f64")
def inverse_root(op: Op) -> None:
    lower(op, 1, lambda a: with_double_nans(_FUNCTIONS["rsqrt"](a), a))


@instruction("rcp|rsqrt.approx.ftz.f64")
def rough_double(op: Op) -> None:
    """These see and give only the high 32 bits."""

    def work(a: Value) -> Value:
        result = _FUNCTIONS[op.opcode]((a.bits & _HIGH_WORD).bitcast(F64))
        return (DOUBLE.is_nan(result).select(DOUBLE.nan, result.bits) & _HIGH_WORD).bitcast(F64)

    lower(op, 1, work)


@instruction("div.approx|full.ftz?.f32")
def divide(op: Op) -> None:
    def work(a: Value, b: Value) -> Value:
        if op.has("approx"):
            # It multiplies by a reciprocal, which is flushed to zero for a divisor this large.
            b = (b.intrinsic("fabs") > 2.0**126).select(b * math.inf, b)
        return SINGLE.canonical(a / b)

    lower(op, 2, work)
