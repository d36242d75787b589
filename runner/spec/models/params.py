"""Reads params and matrix axes. Whether text is a formula or a word is decided later, once all are known."""

import re
from typing import TypeAlias

from specrun.results import mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, PositionedList, ScalarNode
from specrun.spec.models.base import nested
from specrun.spec.models.forms import ValueForm, any_of, read_items, wrong_form
from specrun.spec.models.sheet_keys import SheetParamSpec

Param: TypeAlias = ScalarNode | PositionedList["Param"]


def _read_param(node: Node, key: str) -> Param:
    if isinstance(node, ListNode):
        return read_items(node, key, _read_param)
    if isinstance(node, ScalarNode) and not node.style and re.fullmatch(r"-?[\d.]+(?:, ?[\d.]+)+", node.text):
        mend = "Write a number without commas, as `1000` or `1.5`, and a list in brackets, as `[1, 2]`."
        raise mistake(f"`{node.text[:40]}` is neither a number nor a list", node.at, mend)
    if isinstance(node, ScalarNode) and node.value is not None:
        return node
    raise wrong_form(node, key, "a number, a formula, a word or a list")


def _read_axis(node: Node, key: str) -> Param:
    if isinstance(node, ListNode) and not node:
        raise mistake(f"`{key}` has no values, so no case would run", node.at, "List at least one value.")
    return _read_param(node, key)


PARAM = ValueForm(_read_param, {"type": ["string", "number", "boolean", "array"]})
AXIS = ValueForm(_read_axis, {"type": ["array", "string"], "minItems": 1})


def _read_param_or_sheet(node: Node, key: str) -> Param | SheetParamSpec:
    if isinstance(node, MapNode) and not node.keys().isdisjoint(("file", "column", "cell")):
        return SheetParamSpec.from_node(node, key)
    return _read_param(node, key)


PARAM_OR_SHEET = ValueForm(_read_param_or_sheet, any_of(PARAM.schema, nested(SheetParamSpec).schema))
