"""Comparison and selection instructions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import Value, integer
from specrun.devices.cpu.isa.arithmetic.bits import LOGIC
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, SINGLE, format_of, to_single
from specrun.devices.cpu.isa.arithmetic.packed import is_signed, join, split
from specrun.devices.cpu.lowering.table import instruction
from specrun.ptx.syntax import TYPE_BITS

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
SIGNED_TESTS = {"eq": "eq", "ne": "ne", "lt": "slt", "le": "sle", "gt": "sgt", "ge": "sge"}
_UNSIGNED_TESTS = {
    **{"eq": "eq", "ne": "ne", "lt": "ult", "le": "ule", "gt": "ugt", "ge": "uge"},
    **{"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"},
}
_FLOAT_TESTS = {
    **{test: f"o{test}" for test in ORDERED},
    **{f"{test}u": f"u{test}" for test in ORDERED},
    **{"num": "ord", "nan": "uno"},
}

_COMBINE = "and|or|xor?"
_FLOAT = f"{'|'.join(_FLOAT_TESTS)}.{_COMBINE}"
_SOURCES = {
    f"eq|ne.{_COMBINE}": "b16|b32|b64",
    f"{'|'.join(SIGNED_TESTS)}.{_COMBINE}": "s16|s32|s64",
    f"{'|'.join(_UNSIGNED_TESTS)}.{_COMBINE}": "u16|u32|u64",
    _FLOAT: "f32|f64",
}
_ANY = "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64"


def _is_float(type: str) -> bool:
    return "f" in type


def _compare(op: Op) -> list[Value]:
    """The result of the comparison for each component of the operands."""
    a, b = op.read(1), op.read(2)
    if not _is_float(op.type):
        tests = SIGNED_TESTS if is_signed(op.type) else _UNSIGNED_TESTS
        return [a.compare(tests[op.pick(*tests)], b)]
    form = format_of(op.type)

    def lanes(operand: Value) -> list[Value]:
        parts = [operand] if operand.type.is_float else split(operand, form.bits)
        parts = [form.flush(part) if op.has("ftz") else part for part in parts]
        return [part if form == DOUBLE else to_single(part, form) for part in parts]

    test = _FLOAT_TESTS[op.pick(*_FLOAT_TESTS)]
    return [left.compare(test, right) for left, right in zip(lanes(a), lanes(b), strict=True)]


def _combined(op: Op, outcomes: list[Value]) -> list[Value]:
    if combine := op.pick(*LOGIC):
        other = op.read(3, "pred")
        return [LOGIC[combine](outcome, other) for outcome in outcomes]
    return outcomes


@instruction(
    *(f"setp.{tests}.{types}" for tests, types in _SOURCES.items()),
    f"setp.{_FLOAT}.f16|f16x2|bf16|bf16x2",
    f"setp.{_FLOAT}.ftz.f32|f16|f16x2",
)
def set_predicate(op: Op) -> None:
    outcomes = _compare(op)
    first, second = _combined(op, outcomes if len(outcomes) == 2 else [outcomes[0], ~outcomes[0]])
    op.write(0, first)
    op.write_second(0, second)


@instruction(
    *(f"set.{tests}.u32|s32|f32|f16|bf16.{types}" for tests, types in _SOURCES.items()),
    f"set.{_FLOAT}.ftz.u32|s32|f32|f16.f32",
    f"set.{_FLOAT}.ftz?.f16|u16|s16|u32|s32.f16",
    f"set.{_FLOAT}.ftz?.f16x2|u32|s32.f16x2",
    f"set.{_FLOAT}.bf16.f16",
    f"set.{_FLOAT}.bf16|u16|s16|u32|s32.bf16",
    f"set.{_FLOAT}.bf16x2|u32|s32.bf16x2",
)
def set_register(op: Op) -> None:
    outcomes, type = _combined(op, _compare(op)), op.types[0]
    lane = integer(TYPE_BITS[type] // len(outcomes))
    true = op.code.constant(lane, format_of(type).one if _is_float(type) else -1)
    op.write(0, join([outcome.select(true, 0) for outcome in outcomes]))


@instruction(f"selp.{_ANY}")
def select(op: Op) -> None:
    op.write(0, op.read(3, "pred").select(op.read(1), op.read(2)))


@instruction(f"slct.{_ANY}.s32|f32", f"slct.ftz.{_ANY}.f32")
def select_by_sign(op: Op) -> None:
    sign = SINGLE.flush(op.read(3)) if op.has("ftz") else op.read(3)
    takes_first = sign >= 0.0 if sign.type.is_float else sign.sge(0)
    op.write(0, takes_first.select(op.read(1, op.types[0]), op.read(2, op.types[0])))
