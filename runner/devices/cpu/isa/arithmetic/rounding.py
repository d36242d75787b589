"""IEEE arithmetic in the rounding modes that LLVM does not have."""

from __future__ import annotations

from collections.abc import Callable

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import F64, I32, I64, VOID, Value
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, FloatFormat, narrow

_LLVM_MODES = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}


def sticky_sum(a: Value, b: Value, rounding: str) -> Value:
    """The f64 sum rounded to odd, so that rounding it again to a narrower format gives the exact result."""
    if rounding == "rm":
        # Rounding down, a sum that cancels is -0.
        return -sticky_sum(-a, -b, "rp")
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    toward_zero = total.bits - ((total.bits ^ error.bits) >> 63)
    return error.compare("one", 0.0).select(toward_zero | 1, total.bits).bitcast(F64)


def unless_tiny(result: Value, form: FloatFormat, rounding: str, exact: Callable[[], Value]) -> Value:
    """Apply `.ftz` to a result that was subnormal before it was rounded up to the least normal number."""
    least_normal, kept = 1 << form.fraction, result.code.cell(form.type, result)
    with result.code.when((result.bits & form.nan).eq(least_normal), rarely=True):
        is_tiny = narrow(exact() * 2.0, form, rounding).bits & form.nan < 2 * least_normal
        kept.set(is_tiny.select(result.bits & form.sign, result.bits).bitcast(form.type))
    return kept.get()


@shared
def in_mode(rounding: str, work: Callable[..., Value], *operands: Value) -> Value:
    """Emit `work` under another rounding mode of the CPU. Volatile copies stop LLVM from moving it out."""
    code = operands[0].code
    code.call("llvm.set.rounding", VOID, code.constant(I32, _LLVM_MODES[rounding]))
    result = _pinned(work(*map(_pinned, operands)))
    code.call("llvm.set.rounding", VOID, code.constant(I32, _LLVM_MODES["rn"]))
    return result


def _pinned(value: Value) -> Value:
    place = value.code.cell(value.type, is_uniform=not value.type.is_wide).pointer
    value.code.do(f"store volatile {value}, {place}")
    return value.code.emit(value.type, f"load volatile {value.type}, {place}")


def with_double_nans(result: Value, *operands: Value) -> Value:
    """Apply the GPU's f64 NaN rule: the first NaN operand, made quiet, or else the default NaN."""
    kept = result.code.cell(F64, result)
    with result.code.when(DOUBLE.is_nan(result), rarely=True):
        nan = result.code.constant(I64, DOUBLE.sign | DOUBLE.infinity)
        for operand in reversed(operands):
            nan = DOUBLE.is_nan(operand).select(operand.bits, nan)
        kept.set((nan | 1 << DOUBLE.fraction - 1).bitcast(F64))
    return kept.get()
