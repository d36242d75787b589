"""What a formula's values come from, which decides the rule for their default `atol`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from specrun.formula.library.functions import FUNCTIONS, SPECIAL_FORMS
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import Attribute, Call, Identifier, Index, Node, size_query_subject
from specrun.formula.scope import Scope
from specrun.tolerance import ValueSource

ONLY_MOVE = (
    *("before", "final", "reshape", "ravel", "transpose", "flip", "roll"),
    *("swapaxes", "broadcast_to", "take_along_axis"),
)


def moved_name(node: Node, lets: Mapping[str, Formula]) -> str | None:
    """The name whose values a formula only selects, rearranges or casts, if that is all that it does."""
    while True:
        match node:
            case Identifier(name=name) if name in lets:
                node = lets[name].root
            case Identifier(name=name):
                return name
            case Index(target=inner) | Attribute(target=inner) if not size_query_subject(node):
                node = inner
            case Call(name=name, arguments=(inner, *_)) if name in ONLY_MOVE or is_cast(node):
                node = inner
            case _:
                return None


def is_cast(node: Call) -> bool:
    return node.name not in FUNCTIONS and node.name not in SPECIAL_FORMS


def source_of(node: Node, scope: Scope, names_are_final: bool) -> ValueSource:
    if any(name not in scope.inputs for name in _final_buffers(node, scope, names_are_final)):
        return "unknown"
    name = moved_name(node, scope.lets)
    if name is None or not scope.describe(name):
        return "computed"
    return "copied" if name in scope.inputs else "unknown"


def _final_buffers(node: Node, scope: Scope, is_final: bool) -> Iterator[str]:
    if isinstance(node, Identifier) and is_final and scope.describe(node.name):
        yield node.name
    if isinstance(node, Call) and node.name in ("final", "before"):
        is_final = node.name == "final"
    for child in () if size_query_subject(node) else node.children:
        yield from _final_buffers(child, scope, is_final)
