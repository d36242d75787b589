"""Buffers and CUDA arrays, the sources of their contents, and structs."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from specrun.formula.library.operands import MAX_AXES
from specrun.formula.parsing.formula import Formula
from specrun.results import Problem, mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, PositionedDict, PositionedList, ScalarNode
from specrun.spec.models.arguments import VALUE, Value, read_value
from specrun.spec.models.base import Key, SpecModel, nested, only_one, only_with, reference
from specrun.spec.models.forms import (
    ANY_SCALAR,
    FILE_NAME,
    FLAG,
    FORMULA,
    FORMULA_OR_LIST,
    LENGTH,
    WORD,
    Schema,
    Text,
    ValueForm,
    any_of,
    choice,
    named,
    pairs_fix,
    read_formula,
    several,
    wrong_form,
)
from specrun.spec.models.sheet_keys import CELL, CODES, DECIMAL

SOURCES = ("values", "fill", "formula", "random", "file", "fields", "pointers")
FILE_SETTINGS = ("key", "column", "sheet", "cell", "codes", "decimal", "scale")
ALLOW = several(choice("race", "uninitialized", "nondeterministic"))


class RandomSpec(SpecModel):
    """The `random` key. It has either `permutation`, or `min` and `max`, or `mean` and `std`."""

    NOUN = "`random`"
    SHORT_FORM: ClassVar[Schema | None] = {"const": "permutation"}

    min: Annotated[Formula | None, Key(FORMULA, "The least value of an even spread.", -1)] = None
    max: Annotated[Formula | None, Key(FORMULA, "The greatest value; integers include it.", 1)] = None
    mean: Annotated[Formula | None, Key(FORMULA, "The centre of a bell curve.", 0)] = None
    std: Annotated[Formula | None, Key(FORMULA, "The standard deviation of a bell curve.", 1)] = None
    permutation: Annotated[bool, Key(FLAG, "Each of 0 to n-1 once, shuffled.", True)] = False
    seed: Annotated[Formula | None, Key(FORMULA, "Another seed gives other values.", 7)] = None

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, ScalarNode) and node.text == "permutation":
            return MapNode.of("permutation", ScalarNode("true", True, node.at))
        if not isinstance(node, MapNode):
            raise wrong_form(node, key, "a range, a bell curve or `permutation`", _RANDOM_MEND)
        return node

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        given = {
            key for key, value in node.items() if not (isinstance(value, ScalarNode) and value.value is False)
        }
        given.discard("seed")
        for pair in ({"min", "max"}, {"mean", "std"}):
            if given and given < pair:
                yield cls.lacks(node, (pair - given).pop())
                return
        if given not in ({"min", "max"}, {"mean", "std"}, {"permutation"}):
            yield mistake("`random` needs one way to draw its values", node.at, _RANDOM_MEND)


_RANDOM_MEND = "Write `random: {min: 0, max: 1}`, `random: {mean: 0, std: 1}` or `random: permutation`."


def _read_values(node: Node, key: str) -> Value:
    if not isinstance(node, ListNode):
        mend = "Write a list, as in `values: [1, 2, 3]`. For one value everywhere, use `fill`."
        raise wrong_form(node, key, "a list", mend)
    return read_value(node, key)


def _read_pointer(node: Node, key: str) -> Formula | None:
    return None if isinstance(node, ScalarNode) and node.value is None else read_formula(node, key)


_VALUES = ValueForm(_read_values, {"type": ["array", "string"]})
_POINTERS = several(ValueForm(_read_pointer, {"type": ["string", "null"]}))
_FIELDS = named(ValueForm(lambda node, key: DataSourceSpec.from_node(node, key), reference("DataSourceSpec")))
_SHAPE = several(LENGTH, most=MAX_AXES)


class DataSourceSpec(SpecModel):
    """The keys that say where contents come from. `kind` is the one that the spec gives."""

    NOUN = "a source of data"
    SHORT_FORM: ClassVar[Schema | None] = {"type": ["string", "number", "boolean", "array"]}

    values: Annotated[
        PositionedList[Value] | None,
        Key(_VALUES, "The values: a list, flat or nested; mappings for structs.", [1, 2, 3]),
    ] = None
    fill: Annotated[Value, Key(VALUE, "One value for every element.", 0)] = None
    formula: Annotated[
        Formula | None, Key(FORMULA_OR_LIST, "A formula for the values; `i` counts the elements.", "i / 10")
    ] = None
    random: Annotated[
        RandomSpec | None,
        Key(nested(RandomSpec), "Random values, the same in every run.", {"min": -1, "max": 1}),
    ] = None
    seed: Annotated[Formula | None, Key(FORMULA, "With `random`: another seed gives other values.", 7)] = None
    file: Annotated[
        Text | None,
        Key(FILE_NAME, "A spreadsheet, an image, or a .npy, .npz, .safetensors or .bin file.", "input.npy"),
    ] = None
    key: Annotated[str | None, Key(WORD, "Which entry of an .npz or .safetensors file.", "weights")] = None
    column: Annotated[
        tuple[str, ...] | None,
        Key(several(WORD, least=1), "A sheet's column by its header, or several.", "Price"),
    ] = None
    sheet: Annotated[str | None, Key(WORD, "Which sheet of a workbook.", "Results")] = None
    cell: Annotated[str | None, CELL] = None
    codes: Annotated[PositionedDict[int | float] | None, CODES] = None
    decimal: Annotated[Literal["point", "comma"] | None, DECIMAL] = None
    scale: Annotated[Formula | None, Key(FORMULA, "Multiplies the values of a file.", "1 / 255")] = None
    fields: Annotated[
        "PositionedDict[DataSourceSpec] | None",
        Key(_FIELDS, "A source for each field of a struct.", {"id": {"formula": "i"}}),
    ] = None
    pointers: Annotated[
        tuple[Formula | None, ...] | None,
        Key(_POINTERS, "With `type: ptr`: the buffers or views to point at.", ["a", "b[4:]"]),
    ] = None

    @property
    def kind(self) -> str | None:
        return next((source for source in SOURCES if source in self.places), None)

    @property
    def random_seed(self) -> Formula | None:
        """`seed` may stand inside `random` or beside it."""
        return (self.random and self.random.seed) or self.seed

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, MapNode):
            return _with_named_values(node)
        if cls.SHORT_FORM is None:
            return node
        is_text = isinstance(node, ScalarNode) and isinstance(node.value, str)
        return MapNode.of("values" if isinstance(node, ListNode) else "formula" if is_text else "fill", node)

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from only_one(node, SOURCES, cls.NOUN)
        yield from only_with(node, FILE_SETTINGS, "file")
        yield from only_one(node, ("column", "cell"), cls.NOUN)
        yield from only_with(node, ("seed",), "random")
        if "seed" in node and isinstance(inner := node.get("random"), MapNode) and "seed" in inner:
            yield mistake("`seed` is given twice", node.where_key("seed"), "Keep one of them.")
        if cls is DataSourceSpec and not any(source in node for source in SOURCES):
            yield mistake("this field has no values", node.at, "Give it a source, as in `{fill: 0}`.")


def _with_named_values(node: MapNode) -> MapNode:
    """Treat `values: weights`, which names a list param, as a formula."""
    values = node.get("values")
    if "formula" in node or not (isinstance(values, ScalarNode) and values.text.isidentifier()):
        return node
    renamed = MapNode(node.at)
    for key, value in node.items():
        renamed.add("formula" if key == "values" else key, value, *node.places[key])
    return renamed


class BufferSpec(DataSourceSpec):
    """An entry of `buffers`. A single formula in `shape` may evaluate to the whole list."""

    NOUN = "a buffer"
    SHORT_FORM = None

    type: Annotated[str | None, Key(WORD, "The type of one element, or a param that names it.", "f32")] = None
    shape: Annotated[
        tuple[Formula, ...] | None,
        Key(_SHAPE, "How many elements: a number, or a list with rows first.", 1000),
    ] = None
    like: Annotated[str | None, Key(WORD, "Another buffer, whose type and shape this one takes.", "x")] = None
    strides: Annotated[
        tuple[Formula, ...] | None,
        Key(
            several(FORMULA, least=1, most=MAX_AXES),
            "For each axis, the elements from one index to the next.",
            [64, 1],
        ),
    ] = None
    offset: Annotated[
        Formula | None, Key(FORMULA, "How many elements it starts past an aligned address.", 1)
    ] = None
    channels: Annotated[
        Formula | None, Key(FORMULA, "With an image: values for each pixel, 1 for grey or 3 for colour.", 1)
    ] = None
    symbol: Annotated[
        str | None, Key(WORD, "The `__constant__` or `__device__` variable that this buffer is.", "weights")
    ] = None
    access: Annotated[
        Literal["read", "write"] | None,
        Key(
            choice("read", "write"), "`read` requires that it ends unchanged; `write` lets it change.", "read"
        ),
    ] = None
    owner: Annotated[
        Literal["thread", "warp", "block"] | None,
        Key(
            choice("thread", "warp", "block"),
            "In a launch, only one of these may write an element.",
            "thread",
        ),
    ] = None
    allow: Annotated[tuple[str, ...], Key(ALLOW, "Findings to tolerate in this buffer.", ["race"])] = ()

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if not isinstance(node, MapNode):
            mend = pairs_fix(node) or f"Write it as in `{key}: {{type: f32, values: [1, 2, 3]}}`."
            raise wrong_form(node, key, "a `type` with a `shape` or data", mend)
        return super().expand(node, key)

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from super().conflicts(node)
        yield from only_with(node, ("channels",), "file")
        if "type" not in node and "like" not in node:
            yield cls.lacks(node, "type")


class ArraySpec(DataSourceSpec):
    """An entry of `arrays`, which declares a CUDA array."""

    NOUN = "an array"
    SHORT_FORM = None
    WITHOUT = ("fields", "pointers")

    format: Annotated[
        str, Key(WORD, "One of u8 u16 u32 i8 i16 i32 f16 f32 f64, or a param that names it.", "f32")
    ]
    channels: Annotated[Formula | None, Key(FORMULA, "1, 2 or 4 values in each element.", 4)] = None
    shape: Annotated[tuple[Formula, ...] | None, Key(_SHAPE, "1 to 3 axes, with rows first.", [480, 640])] = (
        None
    )
    layered: Annotated[bool, Key(FLAG, "The first axis counts layers.", True)] = False
    allow: Annotated[tuple[str, ...], Key(ALLOW, "Findings to tolerate in this array.", ["race"])] = ()


class StructType(SpecModel):
    """An entry of `types`, which declares a struct."""

    NOUN = "a struct"
    SHORT_FORM: ClassVar[Schema | None] = {"type": "object", "additionalProperties": any_of(ANY_SCALAR)}

    fields: Annotated[
        PositionedDict[str],
        Key(named(WORD), "Each field's type, in the order of the C struct.", {"a": "f32", "b": "u8"}),
    ]
    align: Annotated[Formula | None, Key(FORMULA, "The alignment in bytes, as `alignas` gives it.", 16)] = (
        None
    )

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if not isinstance(node, MapNode):
            raise wrong_form(node, key, "fields with their types", f"Write `{key}: {{id: u8, mass: f64}}`.")
        return node if isinstance(node.get("fields"), MapNode) else MapNode.of("fields", node)
