"""Models for a launch's arguments, and for literal values such as a struct or a buffer's contents."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from specrun.formula.parsing.formula import Formula, parse
from specrun.results import Position, mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, PositionedDict, PositionedList, ScalarNode
from specrun.spec.models.base import Key, SpecModel, keys_of, reference
from specrun.spec.models.forms import (
    FORMULA,
    LENGTH,
    TEXT,
    WORD,
    Text,
    ValueForm,
    any_of,
    choice,
    read_entries,
    read_formula,
    read_items,
    several,
    wrong_form,
)


@dataclass(frozen=True)
class FormulaArgument:
    """An argument written as a formula. Planning decides whether it is a number, a buffer or a view."""

    formula: Formula
    at: Position


@dataclass(frozen=True)
class NullArgument:
    """A null pointer argument."""

    at: Position


@dataclass(frozen=True)
class TypedArgument:
    """An argument with a type: `{u64: 5}`, `{f32x2: [1, 2]}` or `{Particle: {id: 1}}`.

    `type` may name a param.
    """

    type: str
    value: "Value"
    at: Position
    value_at: Position


class CastArgument(SpecModel):
    """A buffer that is passed to a pointer of another type."""

    NOUN = "a cast"

    cast: Annotated[Formula, Key(FORMULA, "A buffer or view to pass although its type differs.", "x")]


class SliceArgument(SpecModel):
    """A buffer that is passed as a pointer followed by an element count."""

    NOUN = "a slice"

    slice: Annotated[
        Formula, Key(FORMULA, "A buffer or view to pass as a pointer and an element count.", "x")
    ]


class CppArgument(SpecModel):
    """An argument that the compiler evaluates."""

    NOUN = "an argument in C++"

    cpp: Annotated[
        Text, Key(TEXT, "A C++ expression, in which `{{ }}` is filled in.", "make_shape({{ m }}, 8)")
    ]


class TextureArgument(SpecModel):
    """A texture object, with its sampling settings."""

    NOUN = "a texture"

    texture: Annotated[str, Key(WORD, "The array, or the buffer, that the texture reads.", "img")]
    filter: Annotated[
        Literal["point", "linear"],
        Key(choice("point", "linear"), "Take the nearest element, or blend the neighbours.", "linear"),
    ] = "point"
    address: Annotated[
        Literal["clamp", "wrap", "mirror", "border"],
        Key(choice("clamp", "wrap", "mirror", "border"), "What a fetch beyond the edge gives.", "border"),
    ] = "clamp"
    coords: Annotated[
        Literal["pixel", "normalized"],
        Key(choice("pixel", "normalized"), "Coordinates count elements, or run from 0 to 1.", "normalized"),
    ] = "pixel"
    read: Annotated[
        Literal["element", "normalized"],
        Key(choice("element", "normalized"), "Give integers as stored, or scaled to floats.", "normalized"),
    ] = "element"


class SurfaceArgument(SpecModel):
    """A surface object."""

    NOUN = "a surface"

    surface: Annotated[str, Key(WORD, "The array that the surface reads and writes.", "img")]


class TensorMapArgument(SpecModel):
    """A tensor map, with which a kernel copies tiles of a buffer by TMA."""

    NOUN = "a tensor map"

    tensor_map: Annotated[Formula, Key(FORMULA, "The buffer or view that the tensor map describes.", "a")]
    box: Annotated[
        tuple[Formula, ...],
        Key(several(LENGTH, 1), "The shape of the tile that one copy moves, rows first.", "[64, 64]"),
    ]
    shape: Annotated[
        tuple[Formula, ...],
        Key(several(LENGTH, 1), "The tensor's shape, if it is not that of the buffer or view.", "[8, 64]"),
    ] = ()
    strides: Annotated[
        tuple[Formula, ...],
        Key(several(LENGTH, 1), "The tensor's strides in elements, if `shape` is not dense.", "[128, 1]"),
    ] = ()
    swizzle: Annotated[
        Formula | None,
        Key(FORMULA, "The swizzle in shared memory: `none`, or 32, 64 or 128 bytes.", "128"),
    ] = None
    element_strides: Annotated[
        tuple[Formula, ...],
        Key(several(LENGTH, 1), "Along each axis, copy only every nth element of the box.", "[2, 1]"),
    ] = ()
    fill: Annotated[
        Literal["zero", "nan"],
        Key(choice("zero", "nan"), "What a load gives beyond the edges of the tensor.", "nan"),
    ] = "zero"


Argument = (
    FormulaArgument
    | NullArgument
    | TypedArgument
    | CastArgument
    | SliceArgument
    | CppArgument
    | TextureArgument
    | SurfaceArgument
    | TensorMapArgument
)

# None is a null pointer, a list is an array and a mapping is a struct. Text is a formula or a buffer name.
Value: TypeAlias = (
    bool
    | int
    | float
    | Formula
    | TextureArgument
    | SurfaceArgument
    | TensorMapArgument
    | PositionedList["Value"]
    | PositionedDict["Value"]
    | None
)

_NUMBERS_IN_A_ROW = re.compile(r"-?[\d.]+(?:;\s*-?|\s+)\d")
_KeyedArgument = (
    CastArgument | SliceArgument | CppArgument | TextureArgument | SurfaceArgument | TensorMapArgument
)
_BY_KEY: dict[str, type[_KeyedArgument]] = {
    "cast": CastArgument,
    "slice": SliceArgument,
    "cpp": CppArgument,
    "texture": TextureArgument,
    "surface": SurfaceArgument,
    "tensor_map": TensorMapArgument,
}


def read_value(node: Node, key: str) -> Value:
    if isinstance(node, ScalarNode):
        return _read_text_value(node) if isinstance(node.value, str) else node.value
    if isinstance(node, ListNode):
        return read_items(node, key, read_value)
    if not isinstance(node, MapNode):
        raise wrong_form(node, key, "a value")
    if _is_handle(node, "texture", keys_of(TextureArgument)):
        return TextureArgument.from_node(node, key)
    if _is_handle(node, "surface", keys_of(SurfaceArgument)):
        return SurfaceArgument.from_node(node, key)
    if _is_handle(node, "tensor_map", node if "box" in node else keys_of(TensorMapArgument)):
        return TensorMapArgument.from_node(node, key)
    return read_entries(node, read_value)


def _read_text_value(node: ScalarNode) -> Formula:
    if _NUMBERS_IN_A_ROW.match(node.text):
        raise mistake("these numbers have no commas between them", node.at, "Write a list as `[1, 2, 3]`.")
    return parse(node.text, node.at)


def _is_handle(node: MapNode, key: str, keys: Collection[str]) -> bool:
    """Whether a mapping is a texture, a surface or a tensor map, not a struct with a field of that name."""
    name = node.get(key)
    return (
        isinstance(name, ScalarNode) and isinstance(name.value, str) and all(other in keys for other in node)
    )


def _read_argument(node: Node, key: str) -> Argument:
    if isinstance(node, ListNode):
        mend = "For a vector, name its type, as in `{f32x2: [1, 2]}`. For data, pass the name of a buffer."
        raise mistake("an argument cannot be a bare list", node.at, mend)
    if isinstance(node, ScalarNode) and node.value is None:
        return NullArgument(node.at)
    if not isinstance(node, MapNode):
        return FormulaArgument(read_formula(node, key), node.at)
    is_struct = isinstance(node.get("cpp"), MapNode)  # A struct may be called `cpp`.
    if not is_struct and (model := next((_BY_KEY[name] for name in node if name in _BY_KEY), None)):
        return model.from_node(node, key)
    if len(node) != 1:
        mend = "For a struct, name its type, as in `{Particle: {id: 1, mass: 2}}`."
        raise mistake("this argument does not say what type it has", node.at, mend)
    ((name, value),) = node.items()
    content = read_entries(value, read_value) if isinstance(value, MapNode) else read_value(value, name)
    return TypedArgument(name, content, node.at, value.at)


def _read_arguments(node: Node, key: str) -> PositionedList[Argument] | PositionedDict[Argument]:
    if isinstance(node, MapNode):
        return read_entries(node, _read_argument)
    if isinstance(node, ListNode):
        return read_items(node, key, _read_argument)
    mend = f"Put square brackets around them: `args: [{node.text}]`." if isinstance(node, ScalarNode) else ""
    raise wrong_form(node, key, "a list", mend)


_ARGUMENT = any_of(
    {"type": ["string", "number", "boolean", "null"]},
    *(reference(model.__name__) for model in _BY_KEY.values()),
    {"type": "object", "minProperties": 1, "maxProperties": 1},
)
ARGUMENTS = ValueForm(
    _read_arguments,
    any_of({"type": "array", "items": _ARGUMENT}, {"type": "object", "additionalProperties": _ARGUMENT}),
)
VALUE = ValueForm(read_value, {})
