"""Floating-point instructions whose results are exactly defined."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import Value
from specrun.devices.cpu.isa.arithmetic.formats import (
    DOUBLE,
    HALF,
    ROUNDINGS,
    SINGLE,
    FloatFormat,
    format_of,
    narrow,
    shorten,
    to_double,
    to_single,
)
from specrun.devices.cpu.isa.arithmetic.packed import each_component
from specrun.devices.cpu.isa.arithmetic.rounding import in_mode, sticky_sum, unless_tiny, with_double_nans
from specrun.devices.cpu.lowering.table import instruction

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

ROUND = "|".join(ROUNDINGS)


@dataclass(frozen=True)
class FloatOperation:
    """A floating-point operation such as `add` or `fma`.

    `nan_order` lists the operands in the order in which an f64 result propagates their NaNs. For a sum,
    `addends` returns its two terms, each exact in f64 if the operands are narrower.
    """

    work: Callable[..., Value]
    nan_order: tuple[int, ...]
    addends: Callable[..., tuple[Value, Value]] | None = None


def _root(a: Value) -> Value:
    """A square root, written so that LLVM does not optimize away the NaN that is selected beside it."""
    return (a >= 0.0).select(a.intrinsic("fabs").intrinsic("sqrt").intrinsic("copysign", a), math.nan)


FMA = FloatOperation(lambda a, b, c: a.intrinsic("fma", b, c), (1, 2, 0), lambda a, b, c: (a * b, c))
OPERATIONS = {
    "add": FloatOperation(Value.__add__, (1, 0), lambda a, b: (a, b)),
    "sub": FloatOperation(Value.__sub__, (1, 0), lambda a, b: (a, -b)),
    "mul": FloatOperation(Value.__mul__, (1, 0)),
    "div": FloatOperation(Value.__truediv__, (0, 1)),
    "rcp": FloatOperation(lambda a: 1.0 / a, (0,)),
    "sqrt": FloatOperation(_root, (0,)),
    "fma": FMA,
    "mad": FMA,
}


def rounded(operation: FloatOperation, form: FloatFormat, rounding: str, *operands: Value) -> Value:
    if form == DOUBLE:
        result = (
            operation.work(*operands) if rounding == "rn" else in_mode(rounding, operation.work, *operands)
        )
        return with_double_nans(result, *(operands[place] for place in operation.nan_order))
    if form == SINGLE and rounding == "rn":
        return form.canonical(operation.work(*operands))
    if form.bits == 16 and operation is not FMA:
        # An f32 has over twice their digits, so rounding to it first changes nothing.
        return shorten(operation.work(*(to_single(operand, form) for operand in operands)), form)
    return narrow(_in_double(operation, form, rounding, *operands), form, rounding)


def flushed(operation: FloatOperation, form: FloatFormat, rounding: str, *operands: Value) -> Value:
    result = rounded(operation, form, rounding, *operands)
    return unless_tiny(result, form, rounding, lambda: _in_double(operation, form, rounding, *operands))


@shared
def _in_double(operation: FloatOperation, form: FloatFormat, rounding: str, *operands: Value) -> Value:
    wide = [to_double(operand, form) for operand in operands]
    # An f64 sum of f16 terms drops only digits that cannot change how it rounds.
    if operation.addends and form != HALF:
        return sticky_sum(*operation.addends(*wide), rounding)
    return operation.work(*wide)


def lower(op: Op, count: int, work: Callable[..., Value]) -> None:
    """Emit `work` on `count` operands for each component, and apply `.ftz`, `.sat` and `.relu` around it."""
    form = format_of(op.type)

    def lane(*operands: Value) -> Value:
        result = form.flush(work(*map(form.flush, operands))) if op.has("ftz") else work(*operands)
        if op.has("sat"):
            return form.saturate(result)
        return form.relu(result) if op.has("relu") else result

    op.write(0, each_component(op.type, lane, *(op.read(1 + place) for place in range(count))))


@instruction(
    f"add|sub|mul.{ROUND}?.ftz?.sat?.f32",
    f"add|sub|mul.{ROUND}?.f64",
    "add|sub|mul.rn?.ftz?.sat?.f16|f16x2",
    "add|sub|mul.rn?.bf16|bf16x2",
    f"fma|mad.{ROUND}.ftz?.sat?.f32",
    "fma.rn.ftz?.sat|relu?.f16|f16x2",
    "fma.rn.relu?.bf16|bf16x2",
    f"div|rcp|sqrt.{ROUND}.ftz?.f32",
    f"fma|mad|div|rcp|sqrt.{ROUND}.f64",
)
def arithmetic(op: Op) -> None:
    operation, form, rounding = OPERATIONS[op.opcode], format_of(op.type), op.pick(*ROUNDINGS, default="rn")
    work = flushed if op.has("ftz") and op.opcode not in ("add", "sub", "sqrt") else rounded
    lower(op, len(operation.nan_order), lambda *operands: work(operation, form, rounding, *operands))


@instruction("abs|neg.ftz?.f32|f16|f16x2", "abs|neg.f64|bf16|bf16x2")
def change_sign(op: Op) -> None:
    form = format_of(op.type)

    def work(a: Value) -> Value:
        changed = (a.bits ^ form.sign if op.opcode == "neg" else a.bits & form.nan).bitcast(form.type)
        return with_double_nans(changed, a) if form == DOUBLE else form.canonical(changed)

    lower(op, 1, work)


def _in_order(value: Value, form: FloatFormat) -> Value:
    """A signed integer that sorts as the float does, with -0 below +0."""
    return value.bits ^ value.bits.sar(form.bits - 1) & form.nan


def extreme_of(name: str, form: FloatFormat, a: Value, b: Value, keeps_nan: bool = False) -> Value:
    """The `min` or `max` of two floats. A NaN operand is ignored, unless `keeps_nan` is set."""
    a_wins = _in_order(a, form).compare("slt" if name == "min" else "sgt", _in_order(b, form))
    if keeps_nan:
        return (form.is_nan(a) | a_wins & ~form.is_nan(b)).select(a, b)
    return (form.is_nan(b) | a_wins & ~form.is_nan(a)).select(a, b)


@instruction(
    "min|max.ftz?.NaN?.f32|f16|f16x2",
    "min|max.ftz?.NaN?.xorsign.abs.f32|f16|f16x2",
    "min|max.NaN?.bf16|bf16x2",
    "min|max.NaN?.xorsign.abs.bf16|bf16x2",
    "min|max.f64",
)
def extreme(op: Op) -> None:
    form = format_of(op.type)

    def choose(a: Value, b: Value) -> Value:
        return extreme_of(op.opcode, form, a, b, keeps_nan=op.has("NaN"))

    def work(a: Value, b: Value) -> Value:
        if op.has("xorsign"):
            chosen = choose(*((value.bits & form.nan).bitcast(form.type) for value in (a, b)))
            chosen = (chosen.bits | (a.bits ^ b.bits) & form.sign).bitcast(form.type)
        else:
            chosen = choose(a, b)
        return with_double_nans(chosen, b, a) if form == DOUBLE else form.canonical(chosen)

    lower(op, 2, work)


@instruction("copysign.f32|f64")
def copy_sign(op: Op) -> None:
    op.write(0, op.read(2).intrinsic("copysign", op.read(1)))


@instruction("testp.finite|infinite|number|notanumber|normal|subnormal.f32|f64")
def classify(op: Op) -> None:
    form = format_of(op.type)
    smallest = 1 << form.fraction
    ranges = {
        "finite": (0, form.largest),
        "infinite": (form.infinity, form.infinity),
        "number": (0, form.infinity),
        "notanumber": (form.infinity + 1, form.nan),
        "normal": (smallest, form.largest),
        "subnormal": (1, smallest - 1),
    }
    low, high = ranges[op.pick(*ranges)]
    magnitude = op.read(1).bits & form.nan
    inside = magnitude - low <= high - low
    op.write(0, inside | magnitude.eq(0) if op.has("normal") else inside)
