"""Modules: where the kernels come from, and how they are compiled."""

from collections.abc import Iterator
from typing import Annotated, TypeAlias

from pydantic import Field

from specrun.results import Problem, mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, PositionedDict, PositionedList, ScalarNode
from specrun.spec.models.base import Key, SpecModel, empty_mapping, only_one, only_with
from specrun.spec.models.forms import (
    FILE_NAME,
    TEXT,
    WORD,
    Text,
    ValueForm,
    any_of,
    named,
    read_entries,
    read_items,
    read_text,
    several,
    wrong_form,
)

# A template gives its settings their meaning, so text stays text here.
Setting: TypeAlias = bool | int | float | str | PositionedList["Setting"] | PositionedDict["Setting"] | None

_ORIGINS = ("file", "source", "ptx", "template")
_MACROS = named(TEXT)


def _read_setting(node: Node, key: str) -> Setting:
    if isinstance(node, ScalarNode):
        return node.value
    if isinstance(node, ListNode):
        return read_items(node, key, _read_setting)
    if isinstance(node, MapNode):
        return read_entries(node, _read_setting)
    raise wrong_form(node, key, "a setting")


def _read_defines(node: Node, key: str) -> PositionedDict[Text]:
    """Read macros from a mapping, or from a list of `NAME` or `NAME=value` as for a compiler's `-D`."""
    if not isinstance(node, ListNode):
        return _MACROS.read(node, key)
    defines: PositionedDict[Text] = PositionedDict(node.at)
    for item in read_items(node, key, read_text):
        name, equals, value = item.text.partition("=")
        defines.add(name.strip(), Text(value if equals else "1", item.at), item.at, item.at)
    return defines


_DEFINES = ValueForm(_read_defines, any_of(_MACROS.schema, {"type": "array", "items": {"type": "string"}}))


class ModuleSpec(SpecModel):
    """An entry of `modules`. It has exactly one of `file`, `source`, `ptx` and `template`."""

    NOUN = "a module"

    file: Annotated[
        Text | None, Key(FILE_NAME, "A .cu, .cuh, .py, .ptx, .cubin or .fatbin file.", "saxpy.cu")
    ] = None
    source: Annotated[
        Text | None,
        Key(TEXT, "CUDA C++, written below `source: |`.", "__global__ void one(int* y) { *y = 1; }"),
    ] = None
    ptx: Annotated[Text | None, Key(TEXT, "PTX, written below `ptx: |`.", ".version 8.0 ...")] = None
    template: Annotated[Text | None, Key(FILE_NAME, "A built-in template's name, or a .j2 file.", "map")] = (
        None
    )
    with_: Annotated[
        PositionedDict[Setting],
        Key(named(ValueForm(_read_setting, {})), "The template's settings.", {"to": "y", "formula": "2 * x"}),
    ] = Field(default_factory=empty_mapping)
    defines: Annotated[
        PositionedDict[Text], Key(_DEFINES, "Macros, with their text as typed.", {"TILE": 16})
    ] = Field(default_factory=empty_mapping)
    include: Annotated[
        tuple[Text, ...], Key(several(FILE_NAME), "Folders that hold headers.", ["include"])
    ] = ()
    link: Annotated[
        tuple[Text, ...],
        Key(several(FILE_NAME), "Further .cu files, compiled alone and linked.", ["maths.cu"]),
    ] = ()
    arch: Annotated[str | None, Key(WORD, "The architecture to compile for.", "sm_90a")] = None
    options: Annotated[
        tuple[Text, ...], Key(several(TEXT), "Options for the compiler.", ["--use_fast_math"])
    ] = ()

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, ScalarNode):
            name = "main" if key in _ORIGINS else key
            mend = f"Write `{name}: {{{key if key in _ORIGINS else 'file'}: {node.text.strip()[:60]}}}`."
            raise mistake("a module needs a name, and under it `file`, `source` or `template`", node.at, mend)
        return node

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from only_one(node, _ORIGINS, cls.NOUN)
        yield from only_with(node, ("with",), "template")
        if not any(origin in node for origin in _ORIGINS):
            mend = "Add `file`, `source`, `ptx` or `template`, as in `file: saxpy.cu`."
            yield mistake("this module does not say where its kernels are", node.at, mend)
