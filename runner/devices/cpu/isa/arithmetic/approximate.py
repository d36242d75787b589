"""The `.approx` instructions: the special function unit, and the range scaling that ptxas adds around it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import F64, Value
from specrun.devices.cpu.isa.arithmetic import special_unit as unit
from specrun.devices.cpu.isa.arithmetic.floats import OPERATIONS, flushed, lower
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, SINGLE, format_of, narrow, to_double, to_single
from specrun.devices.cpu.isa.arithmetic.rounding import with_double_nans
from specrun.devices.cpu.lowering.table import instruction
from specrun.ptx.syntax import Float

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

_LEAST_NORMAL = 2.0**-126
_LIFT = 2.0**24
_HIGH_WORD = -(1 << 32)


def _is_subnormal(a: Value) -> Value:
    return a.intrinsic("fabs") < _LEAST_NORMAL


def _divisor_scale(b: Value, lowers_large: bool) -> Value:
    """A factor that scales a divisor to a normal number, and with `lowers_large` its reciprocal too."""
    scale = _is_subnormal(b).select(b.like(_LIFT), 1.0)
    return (b.intrinsic("fabs") > 1 / _LEAST_NORMAL).select(0.25, scale) if lowers_large else scale


def _reciprocal(a: Value) -> Value:
    scale = _divisor_scale(a, lowers_large=True)
    return unit.reciprocal(a * scale) * scale


def _lifted(function: Callable[[Value], Value], undo: Callable[[Value], Value]) -> Callable[[Value], Value]:
    def apply(a: Value) -> Value:
        is_subnormal = _is_subnormal(a)
        result = function(is_subnormal.select(a * _LIFT, a))
        return is_subnormal.select(undo(result), result)

    return apply


def _power_of_two(a: Value) -> Value:
    underflows = a < math.log2(_LEAST_NORMAL)
    result = unit.power_of_two(underflows.select(a * 0.5, a))
    return underflows.select(result * result, result)


def _turns(angle: Value) -> Value:
    return narrow(to_double(angle, SINGLE) * to_double(angle.like(0.5 / math.pi), SINGLE), SINGLE, "rz")


_PLAIN: dict[str, Callable[[Value], Value]] = {
    "rcp": unit.reciprocal,
    "sqrt": unit.root,
    "rsqrt": unit.inverse_root,
    "lg2": unit.logarithm,
    "ex2": unit.power_of_two,
    "sin": lambda a: unit.sine(_turns(a), 0),
    "cos": lambda a: unit.sine(_turns(a), 1),
    "tanh": unit.hyperbolic_tangent,
}
_WITH_SUBNORMALS = _PLAIN | {
    "rcp": _reciprocal,
    "sqrt": _lifted(unit.root, lambda result: result / math.sqrt(_LIFT)),
    "rsqrt": _lifted(unit.inverse_root, lambda result: result * math.sqrt(_LIFT)),
    "lg2": _lifted(unit.logarithm, lambda result: result - math.log2(_LIFT)),
    "ex2": _power_of_two,
}


@instruction("rcp|sqrt|rsqrt|sin|cos|lg2|ex2.approx.ftz?.f32", "tanh.approx.f32")
def function(op: Op) -> None:
    op.write(0, SINGLE.canonical((_PLAIN if op.has("ftz") else _WITH_SUBNORMALS)[op.opcode](op.read(1))))


@instruction("tanh.approx.f16|f16x2|bf16|bf16x2", "ex2.approx.f16|f16x2", "ex2.approx.ftz.bf16|bf16x2")
def short_function(op: Op) -> None:
    form = format_of(op.type)

    def work(a: Value) -> Value:
        result = to_double(_PLAIN[op.opcode](to_single(a, form)), SINGLE)
        return (result >= 2.0 ** (form.bias + 1)).select(form.infinity, narrow(result, form, "rz"))

    lower(op, 1, work)


@instruction("div.approx|full.ftz?.f32")
def divide(op: Op) -> None:
    def work(a: Value, b: Value) -> Value:
        scale = _divisor_scale(b, lowers_large=op.has("full"))
        a, b = (SINGLE.flush(value * scale) if op.has("ftz") else value * scale for value in (a, b))
        # ptxas computes the reciprocal of a constant itself.
        inverse = 1.0 / b if isinstance(op.operand(2), Float) else unit.reciprocal(b)
        if op.has("ftz"):
            return flushed(OPERATIONS["mul"], SINGLE, "rn", a, inverse)
        return SINGLE.canonical(a * inverse)

    lower(op, 2, work)


def _high_word(function: Callable[[Value], Value], a: Value) -> Value:
    result = function((a.bits & _HIGH_WORD).bitcast(F64))
    return (DOUBLE.is_nan(result).select(DOUBLE.nan, result.bits) & _HIGH_WORD).bitcast(F64)


@instruction("rcp|rsqrt.approx.ftz.f64")
def rough_double(op: Op) -> None:
    """The f64 approximations, which read and write only the high 32 bits."""
    lower(op, 1, lambda a: _high_word(_PLAIN[op.opcode], a))


@instruction("rsqrt.approx.f64")
def inverse_root(op: Op) -> None:
    """The f64 `rsqrt`: an approximation, refined by one step that triples its correct digits."""
    a = op.read(1)
    lift = (a < 2.0**-1022).select(a.like(2.0**27), 1.0)
    lifted = a * lift * lift
    guess = _high_word(unit.inverse_root, lifted)
    error = lifted.intrinsic("fma", -(guess * guess), 1.0)
    refined = error.intrinsic("fma", 0.375, 0.5).intrinsic("fma", guess * error, guess) * lift
    is_ordinary = (a > 0.0) & (a < math.inf)
    op.write(0, with_double_nans(is_ordinary.select(refined, 1.0 / a.intrinsic("sqrt")), a))
