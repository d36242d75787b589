"""The table of mutations: the operations that each applies to, the PTX that it emits, and its description."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from specrun.mutate.operations import COMPARISONS, OPERATORS, MutableOperation, is_literal, ptx_text
from specrun.mutate.source_mapping import OperationText
from specrun.plan.ptx_edits import Edit
from specrun.ptx.syntax import Float
from specrun.ptx.tokens import TokenCursor, double, number_of

# The PTX statements that replace an operation, or None if the mutation does not apply to it.
Code = list[str] | None

_OPCODES = {sign: opcode for opcode, sign in OPERATORS.items()} | {"min": "min", "max": "max"}
_COMPARISON_NAMES = {sign: name for name, sign in COMPARISONS.items()}
_OTHER = {
    **{"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "&": "|", "|": "&", "^": "|"},
    **{"<<": ">>", ">>": "<<", "min": "max", "max": "min"},
    **{"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
}
_ARITHMETIC = ("+", "-", "*", "/")
_HAVING_CONSTANTS = (*OPERATORS.values(), "min", "max", "fma", "wide", "constant")
# A constant this large is a starting value for a minimum or maximum, so it is mutated to zero.
_EXTREME_FLOAT = 1e30
_EXTREME_INTEGER = 2**31 - 1
_SLIGHTLY_MORE = 1.01


@dataclass(frozen=True)
class Mutation:
    """One kind of wrong change. `template` is its description, filled in from an `OperationText`."""

    name: str
    kinds: tuple[str, ...]
    code: Callable[[MutableOperation], Code]
    template: str


def _do(mnemonic: str, *operands: str) -> str:
    return f"{mnemonic} {', '.join(operands)};"


def _copy(operation: MutableOperation, source: str) -> list[str]:
    return [_do(f"mov.{operation.type}", operation.result, source)]


def _mnemonic(opcode: str, operation: MutableOperation) -> str:
    """The mnemonic for an opcode. Bitwise instructions need a `.b` type, and arithmetic ones forbid it."""
    bits, kind = operation.type[1:], operation.type[0].replace("b", "u")
    if opcode in ("and", "or", "xor", "shl"):
        return f"{opcode}.b{bits}"
    return f"{opcode}{'.lo' if opcode == 'mul' and not operation.is_float else ''}.{kind}{bits}"


def _swapped(operation: MutableOperation) -> Code:
    mnemonic = _mnemonic(_OPCODES[_OTHER[operation.kind]], operation)
    return [_do(mnemonic, operation.result, *operation.operands)]


def _off_by_one(operation: MutableOperation) -> Code:
    mnemonic = f"setp.{_COMPARISON_NAMES[_OTHER[operation.kind]]}.{operation.type}"
    return None if operation.is_float else [_do(mnemonic, operation.result, *operation.operands)]


def _always(operation: MutableOperation) -> Code:
    return None if operation.is_loop_condition else [_do("mov.pred", operation.result, "-1")]


def _never(operation: MutableOperation) -> Code:
    return [_do("mov.pred", operation.result, "0")]


def _is_on_data(operation: MutableOperation) -> bool:
    return operation.is_float or any("data" in origins for origins in operation.origins)


def _first_only(operation: MutableOperation) -> Code:
    return _copy(operation, operation.operands[0])


def _left_only(operation: MutableOperation) -> Code:
    return _first_only(operation) if _is_on_data(operation) else None


def _right_only(operation: MutableOperation) -> Code:
    is_worth_it = _is_on_data(operation) or (operation.kind == "+" and "block" in operation.origins[0])
    return _copy(operation, operation.operands[1]) if is_worth_it else None


def _product_only(operation: MutableOperation) -> Code:
    return [_do(_mnemonic("mul", operation), operation.result, *operation.operands[:2])]


def _addend_only(operation: MutableOperation) -> Code:
    return _copy(operation, operation.operands[2])


def _literal(operation: MutableOperation, value: float) -> str:
    if operation.type == "f32":
        return ptx_text(Float(int.from_bytes(struct.pack("<f", value), "little"), 32))
    return ptx_text(double(value)) if operation.is_float else str(int(value))


def _constant_in(operation: MutableOperation) -> tuple[int, float, float] | None:
    """The index of the first constant operand, its value, and its mutated value."""
    for place, operand in enumerate(operation.operands):
        if is_literal(operand):
            value = number_of(TokenCursor(operand).constant())
            if math.isnan(value) or abs(value) >= (
                _EXTREME_FLOAT if operation.is_float else _EXTREME_INTEGER
            ):
                return place, value, 0
            return place, value, value * 1.1 if operation.is_float and value else value + 1
    return None


def _constant_changed(operation: MutableOperation) -> Code:
    if not (found := _constant_in(operation)):
        return None
    operands = list(operation.operands)
    operands[found[0]] = _literal(operation, found[2])
    return [_do(operation.mnemonic, *filter(None, (operation.result, *operands)))]


def _nothing(operation: MutableOperation) -> Code:
    return _copy(operation, _literal(operation, 0)) if operation.result else []


def _inexact(operation: MutableOperation) -> Code:
    address, value = operation.operands
    if operation.type not in ("f32", "f64") or value.startswith("{"):
        return None
    return [
        f".reg .{operation.type} %planted;",
        _do(f"mul.{operation.type}", "%planted", value, _literal(operation, _SLIGHTLY_MORE)),
        _do(operation.mnemonic, address, "%planted"),
    ]


def _not_atomic(operation: MutableOperation) -> Code:
    (step, *space), (address, value) = operation.mnemonic.split("."), operation.operands
    access = ".".join([*space, operation.type])
    return [
        f".reg .{operation.type} %planted<2>;",
        _do(f"ld.{access}", "%planted0", address),
        _do(f"mov.{operation.type}", "%planted1", value)
        if step == "exch"
        else _do(_mnemonic(step, operation), "%planted1", "%planted0", value),
        _do(f"st.{access}", address, "%planted1"),
        *(_copy(operation, "%planted0") if operation.result else ()),
    ]


MUTATIONS = (
    Mutation(
        "operator",
        (*OPERATORS.values(), "min", "max"),
        _swapped,
        "{whole} has `{other}` in place of `{sign}`",
    ),
    Mutation("bound", ("<", "<=", ">", ">="), _off_by_one, "{whole} has `{other}` in place of `{sign}`"),
    Mutation("always", tuple(COMPARISONS.values()), _always, "{whole} is always true"),
    Mutation("never", tuple(COMPARISONS.values()), _never, "{whole} is never true"),
    Mutation("left", (*_ARITHMETIC, "min", "max"), _right_only, "{whole} ignores {left}"),
    Mutation("right", (*_ARITHMETIC, "min", "max"), _left_only, "{whole} ignores {right}"),
    Mutation("product", ("fma",), _addend_only, "{whole} ignores its product"),
    Mutation("addend", ("fma",), _product_only, "{whole} adds nothing to its product"),
    Mutation("index", ("[",), _first_only, "{whole} takes {right} as 0"),
    Mutation("function", ("neg", "abs", "function"), _first_only, "{whole} returns its argument unchanged"),
    Mutation("constant", _HAVING_CONSTANTS, _constant_changed, "{constant}"),
    Mutation("store", ("store", "atomic"), _nothing, "{whole} stores nothing"),
    Mutation("precision", ("store",), _inexact, "{whole} stores 1% too much"),
    Mutation("barrier", ("barrier", "wait_group"), _nothing, "{whole} is left out"),
    Mutation("wait", ("wait",), _always, "{whole} does not wait"),
    Mutation("group", ("wait_group",), _constant_changed, "{whole} leaves one more group in flight"),
    Mutation("call", ("call",), _nothing, "{whole} is left out"),
    Mutation("atomic", ("atomic",), _not_atomic, "{whole} is not atomic"),
)


def mutations_of(
    operation: MutableOperation, wording: OperationText
) -> Iterator[tuple[str, str, list[Edit]]]:
    """The name, description and edits of each mutation that applies to an operation."""
    for mutation in MUTATIONS:
        if mutation.name == "left" and wording.left == wording.right:
            continue
        code = mutation.code(operation) if operation.kind in mutation.kinds else None
        if code is not None:
            other = _other_sign(operation, wording)
            description = mutation.template.format(
                **vars(wording), other=other, constant=_describe_constant(operation, wording)
            )
            yield mutation.name, description, _edits(operation, code)


def _other_sign(operation: MutableOperation, wording: OperationText) -> str:
    if wording.sign == "--":
        return "++"
    return wording.sign.replace(operation.kind, _OTHER.get(operation.kind, ""))


def _describe_constant(operation: MutableOperation, wording: OperationText) -> str:
    if not (found := _constant_in(operation)):
        return ""
    value, wrong = (f"{number:.7g}" if operation.is_float else str(number) for number in found[1:])
    if operation.kind == "constant":
        return f"the constant here is {wrong} in place of {value}"
    return f"{wording.whole} has {wrong} in place of {value}"


def _edits(operation: MutableOperation, code: list[str]) -> list[Edit]:
    guard = f"@{ptx_text(operation.instruction.guard)} " if operation.instruction.guard else ""
    text = " ".join(line if line.startswith(".") else guard + line for line in code)
    edits = [Edit(*operation.instruction.span, f"{{ {text} }}")]
    return [Edit(*operation.call, ""), *edits] if operation.call else edits
