"""Find which part of a source statement each PTX operation came from, so that messages can quote it.

Operations and expressions are grouped into families, such as comparisons. Within a family they are paired in
order, and only if they agree in number and kind. The others are described without quoting the source.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from specrun.mutate.expressions import Expression, expressions_in, is_constant
from specrun.mutate.operations import COMPARISONS, OPERATORS, SYNCHRONIZING, MutableOperation
from specrun.results import Position

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_KIND_OF_SIGN = {
    **{f"{sign}=": sign for sign in OPERATORS.values()},
    **{"++": "+", "--": "+", "__syncthreads": "barrier"},
}
_STORING = re.compile(r"(<<|>>|[-+*/%&|^])?=|\+\+|--")
_NAMES_MEMORY = re.compile(r"\[|->|^\*|^\(")
# The compiler uses these for conversions and copies too, so they count only where the source shows them.
_ONLY_IF_SEEN = {"&", "|", "<<", ">>", "constant", "call", "function", "wide"}
# A statement may compile to more or fewer of these than its text has.
_UNCOUNTABLE = {"store", "constant", "call", "function", "!=", *SYNCHRONIZING}
_UNQUOTED = {
    "[": "an array access",
    "neg": "a minus sign",
    "store": "a write to memory",
    "barrier": "a barrier",
    "atomic": "an atomic",
    "!=": "a test for non-zero",
}
_MAX_QUOTED = 60


@dataclass(frozen=True)
class OperationText:
    """How messages refer to an operation and its operands. All copies of the operation share a `key`."""

    key: tuple[object, ...]
    position: Position
    sign: str
    whole: str
    left: str = "its left side"
    right: str = "its right side"


def in_ptx_terms(operation: MutableOperation, text: str, line: Position) -> OperationText:
    operands = map(_quoted, operation.operands[:2])
    whole = _quoted(text[slice(*operation.instruction.span)].rstrip(";"))
    return OperationText((operation.instruction.span,), line, operation.kind, whole, *operands)


def in_source_terms(
    operations: Sequence[MutableOperation], text: str, line: Position
) -> Iterator[tuple[MutableOperation, OperationText]]:
    """Pair each operation with its wording. `text` is the statement, from the start of its first `line`."""
    expressions = expressions_in(text)
    operations = [each for each in operations if not _is_compilers_own(each, expressions)]
    pairs: dict[MutableOperation, Expression] = {}
    for family in _families(operations):
        members = [each for each in operations if _family(each) in family and each not in pairs]
        pairs |= _pair(members, expressions, family, _copies(operations, expressions))
    seen, counts = {_family_of(each) for each in expressions}, Counter[str]()
    for operation in operations:
        if expression := pairs.get(operation):
            yield _in_source_order(operation, expression), _quoting(expression, text, line)
        elif operation.kind not in _ONLY_IF_SEEN or operation.kind in seen.intersection(OPERATORS.values()):
            counts[operation.kind] += 1
            what = _UNQUOTED.get(operation.kind, f"a `{operation.callee or operation.kind}`")
            if operation.kind in SYNCHRONIZING and operation.instruction.opcode not in (
                "call",
                "bar",
                "membar",
            ):
                what = f"`{operation.mnemonic}`"
            right = "its index" if operation.kind == "[" else OperationText.right
            key = (operation.kind, counts[operation.kind])
            yield operation, OperationText(key, line, operation.kind, f"{what} on this line", right=right)


def _is_compilers_own(operation: MutableOperation, expressions: Sequence[Expression]) -> bool:
    """Whether the source has no such operation: a widening mask, or a barrier in a library function."""
    if operation.kind == "&" and operation.operands[1] in ("1", "255", "65535"):
        return not any(_family_of(each) == "&" and is_constant(each.right) for each in expressions)
    return operation.callee == "sync" and not any(each.sign == "sync" for each in expressions)


def _family(operation: MutableOperation) -> str:
    return operation.callee or ("test" if operation.kind in _MIRRORED else operation.kind)


def _family_of(expression: Expression) -> str:
    return (
        "test"
        if expression.sign in COMPARISONS.values()
        else _KIND_OF_SIGN.get(expression.sign, expression.sign)
    )


def _families(operations: Sequence[MutableOperation]) -> list[set[str]]:
    """The families to pair. Pointer addition and indexing compile alike, so they are first tried together."""
    return [{"+", "["}, *({name} for name in dict.fromkeys(map(_family, operations)))]


def _copies(operations: Sequence[MutableOperation], expressions: Sequence[Expression]) -> int:
    """How often the whole statement was repeated, by a template's loop or by inlining."""
    written = Counter(_family_of(each) for each in expressions if not _is_folded(each))
    made = Counter(_family(each) for each in operations if each.kind not in _UNCOUNTABLE)
    ratios = {count / written[family] if written[family] else 0 for family, count in made.items()}
    return int(max(ratios)) if len(ratios) == 1 and max(ratios) > 1 else 1


def _is_folded(expression: Expression) -> bool:
    if expression.sign == "[":
        return is_constant(expression.right)
    is_operator = expression.sign == "neg" or not expression.sign.isidentifier()
    return is_operator and is_constant(expression.left) and is_constant(expression.right)


def _pair(
    operations: list[MutableOperation], expressions: Sequence[Expression], family: set[str], copies: int
) -> dict[MutableOperation, Expression]:
    written = [each for each in expressions if _family_of(each) in family]
    tries = [[each for each in written if not _is_folded(each)], written]
    if family == {"store"}:
        written = [each for each in expressions if _STORING.fullmatch(each.sign)]
        tries = [[each for each in written if _NAMES_MEMORY.search(each.left)], written]
    elif family == {"test"} and not any(each.sign == "!=" for each in written):
        operations = [each for each in operations if each.kind != "!="]
    if family in ({"store"}, {"sync"}, {"barrier"}):
        # One assignment of a struct is several stores, and one `sync()` may be several barriers.
        tries += [each * len(operations) for each in tries if len(each) == 1]
    for candidates in (*tries, *(each * copies for each in tries)):
        if len(candidates) == len(operations) and all(map(_agree, operations, candidates)):
            return dict(zip(operations, candidates, strict=True))
    return {}


def _agree(operation: MutableOperation, expression: Expression) -> bool:
    if operation.kind in _MIRRORED:
        return expression.sign == (
            _MIRRORED[operation.kind] if _is_swapped(operation, expression) else operation.kind
        )
    return expression.sign != "[" or operation.kind == "["


def _is_swapped(operation: MutableOperation, expression: Expression) -> bool:
    """Whether the compiler swapped the operands, as it does to put a constant on the right."""
    if operation.kind not in ("+", "*", "&", "|", "^", *_MIRRORED) or operation.operands[1].startswith("%"):
        return False
    return is_constant(expression.left) and not is_constant(expression.right)


def _in_source_order(operation: MutableOperation, expression: Expression) -> MutableOperation:
    operation = replace(operation, is_loop_condition=expression.is_loop_condition)
    if not _is_swapped(operation, expression):
        return operation
    kind = _MIRRORED.get(operation.kind, operation.kind)
    return replace(operation, kind=kind, operands=operation.operands[::-1], origins=operation.origins[::-1])


def _quoting(expression: Expression, text: str, line: Position) -> OperationText:
    above, whole = text[: expression.start].split("\n"), text[expression.start : expression.end]
    position = Position(line.file, line.line + len(above) - 1, len(above[-1]) + 1, len(whole.split("\n")[0]))
    key = (expression.start, expression.end, expression.sign)
    right = _quoted(expression.right) if expression.right else "its step"
    return OperationText(
        key, position, expression.sign, _quoted(whole), _quoted(expression.left or whole), right
    )


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"`{text if len(text) <= _MAX_QUOTED else text[: _MAX_QUOTED - 3] + '...'}`"
