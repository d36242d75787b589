"""The `vary` key: the values that `specrun explore` may give to params and buffers."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from specrun.formula.parsing.formula import Formula, constant
from specrun.results import Problem, mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, PositionedList, ScalarNode
from specrun.spec.models.base import Key, SpecModel, nested
from specrun.spec.models.forms import ANY_SCALAR, FLAG, FORMULA, ValueForm, any_of, read_formula, wrong_form
from specrun.spec.models.params import PARAM, Param

SPECIAL_VALUES = ("nan", "inf", "subnormal")


def _read_bound(node: Node, key: str) -> Formula:
    """`1e6` is a whole number, and `1.0` is not."""
    if isinstance(node, ScalarNode) and node.text.lstrip("+-.").lower() in ("inf", "nan"):
        mend = "Write a large number, such as `1e30`, and add `inf: true` or `nan: true` to allow those."
        raise mistake(f"`{key}` must be a finite number", node.at, mend)
    if isinstance(node, ScalarNode) and isinstance(value := node.value, float):
        is_whole = "." not in node.text and abs(value) < 2**53 and value.is_integer()
        return constant(int(value) if is_whole else value, node.at)
    return read_formula(node, key)


_BOUND = ValueForm(_read_bound, ANY_SCALAR)


class RangeSpec(SpecModel):
    """An entry of `vary` that gives bounds."""

    NOUN = "a range"

    min: Annotated[Formula, Key(_BOUND, "The least value, which is included.", 0)]
    max: Annotated[Formula, Key(_BOUND, "The greatest value, which is included.", 5000)]
    multiple_of: Annotated[Formula | None, Key(FORMULA, "Only the multiples of this whole number.", 4)] = None
    nan: Annotated[bool, Key(FLAG, "NaN is a possible value too.", True)] = False
    inf: Annotated[
        bool, Key(FLAG, "Infinity is a possible value too, with the signs of the range.", True)
    ] = False
    subnormal: Annotated[bool, Key(FLAG, "The tiniest floats are possible values too.", True)] = False

    @property
    def formulas(self) -> list[Formula]:
        return [formula for formula in (self.min, self.max, self.multiple_of) if formula]

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        low, high = (getattr(node.get(key), "value", None) for key in ("min", "max"))
        if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
            yield mistake(f"`min` is {low}, above `max`, which is {high}", node.at, "Swap them.")


Variation: TypeAlias = RangeSpec | PositionedList[Param]


def _read_variation(node: Node, key: str) -> Variation:
    if isinstance(node, MapNode):
        return RangeSpec.from_node(node, key)
    if not isinstance(node, ListNode):
        mend = f"Write `{key}: {{min: 0, max: 100}}`, or `{key}: [1, 2, 3]`."
        raise wrong_form(node, key, "a range or a list of values", mend)
    if not node:
        raise mistake(f"`{key}` has no values to choose from", node.at, "List at least one value.")
    choices = PARAM.read(node, key)
    assert isinstance(choices, PositionedList)
    return choices


VARIATION = ValueForm(_read_variation, any_of(nested(RangeSpec).schema, {"type": "array", "minItems": 1}))
