"""The forms that a key's value can take. Each reads a YAML node, and describes itself for the JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from specrun.formula.parsing.formula import Formula, constant, parse
from specrun.results import Position, Problem, mistake, suggest
from specrun.spec.document.builder import MAX_MISTAKES
from specrun.spec.document.nodes import (
    InvalidNode,
    ListNode,
    MapNode,
    Node,
    PositionedDict,
    PositionedList,
    ScalarNode,
)
from specrun.target import parse_size

T = TypeVar("T")
Schema = Mapping[str, Any]

# Top-level keys that are unlikely to be a buffer's name, unlike `matrix` or `params`.
_SECTIONS = ("modules", "buffers", "arrays", "launches", "expect", "assert")


@dataclass(frozen=True)
class Text:
    """Text from a spec, as typed. For a block under `|`, `at` is its first line."""

    text: str
    at: Position

    @property
    def folder(self) -> Path:
        """The folder of the spec file, which a file name in it is relative to."""
        return Path(self.at.file).parent


@dataclass(frozen=True)
class ValueForm(Generic[T]):
    """One form of value, with its JSON Schema.

    `reader` takes a node, and the key to name in error messages.
    """

    reader: Callable[[Node, str], T]
    schema: Schema

    def read(self, node: Node, key: str) -> T:
        if isinstance(node, InvalidNode):
            raise Problem()
        return self.reader(node, key)


def any_of(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def shown(node: Node) -> str:
    """Describe a node for a message."""
    if isinstance(node, ScalarNode):
        text = " ".join(node.text.split())
        return f"`{text[:40]}{'...' if len(text) > 40 else ''}`" if text else "empty text"
    return "a list" if isinstance(node, ListNode) else "`name: value` pairs"


def wrong_form(node: Node, key: str, expected: str, mend: str = "") -> Problem:
    if isinstance(node, InvalidNode):
        return Problem()
    return mistake(f"`{key}` takes {expected}, not {shown(node)}", node.at, mend)


def pairs_fix(node: Node) -> str:
    """The fix for text or a list that was probably meant as `key: value` pairs, or an empty string."""
    if isinstance(node, ListNode) and any(isinstance(item, MapNode) for item in node):
        return "Remove the `-` before each entry: here, each has a name and none has a dash."
    found = isinstance(node, ScalarNode) and re.match(r"(\w+) *[:=] *(\S{1,60})", node.text)
    return f"Write a colon and then a space, as in `{found[1]}: {found[2]}`." if found else ""


def read_all(nodes: Iterable[tuple[Node, str]], read: Callable[[Node, str], T]) -> list[T]:
    """Read every node, and report the mistakes of them all."""
    values, problems = [], []
    for node, key in nodes:
        try:
            values.append(read(node, key))
        except Problem as problem:
            problems.append(problem)
            if len(problems) > MAX_MISTAKES:
                break
    if problems:
        raise Problem(*(finding for problem in problems for finding in problem.findings))
    return values


def read_items(node: ListNode, key: str, read: Callable[[Node, str], T]) -> PositionedList[T]:
    return PositionedList(node.at, read_all(((item, key) for item in node), read), node.places)


def read_entries(node: MapNode, read: Callable[[Node, str], T]) -> PositionedDict[T]:
    entries: PositionedDict[T] = PositionedDict(node.at)
    entries.update(zip(node, read_all(((value, name) for name, value in node.items()), read), strict=True))
    entries.places = node.places
    return entries


def read_text(node: Node, key: str) -> Text:
    if isinstance(node, ScalarNode):
        return Text(node.text, node.at)
    mend = "If it is meant as text, put quotes around it."
    raise wrong_form(node, key, "text", mend)


def _read_word(node: Node, key: str) -> str:
    text = read_text(node, key).text.strip()
    if text and isinstance(node, ScalarNode) and node.value is not None:
        return text
    raise mistake(f"`{key}` is empty", node.at, f"Fill it in, or remove `{key}`.")


def _read_file_name(node: Node, key: str) -> Text:
    name = _read_word(node, key)
    if min(name) < " ":
        mend = "Write the folders with `/` between them: in double quotes, `\\` starts a special character."
        raise mistake(f"this name for `{key}` holds a character that cannot be printed", node.at, mend)
    return Text(name, node.at)


def _read_flag(node: Node, key: str) -> bool:
    if isinstance(node, ScalarNode) and isinstance(node.value, bool):
        return node.value
    denies = isinstance(node, ScalarNode) and node.text.lower() in ("no", "n", "off", "false", "0")
    raise wrong_form(node, key, "`true` or `false`", f"Write `{key}: {'false' if denies else 'true'}`.")


def read_formula(node: Node, key: str) -> Formula:
    if isinstance(node, MapNode) and "[" in node.typed.partition(": ")[0]:
        # YAML takes the list item `all(x[1: 3] > 0)` for a mapping.
        return parse(node.typed, replace(node.at, length=len(node.typed)))
    if not isinstance(node, ScalarNode) or node.value is None:
        raise wrong_form(node, key, "a number or a formula")
    if isinstance(node.value, str):
        return parse(node.text, node.at)
    return constant(node.value, node.at)


def _read_length(node: Node, key: str) -> Formula:
    if isinstance(node, ScalarNode) and re.fullmatch(
        r"[1-9]\d*(?: ?[x\u00d7] ?\d+)+|\(\w+(?:, ?\w+)+\)", node.text
    ):
        lengths = re.findall(r"\w+" if "," in node.text else r"\d+", node.text)
        raise wrong_form(node, key, "a number or a list", f"Write `{key}: [{', '.join(lengths)}]`.")
    return read_formula(node, key)


def _read_size(node: Node, key: str) -> Formula:
    size = parse_size(node.text) if isinstance(node, ScalarNode) and isinstance(node.value, str) else None
    return read_formula(node, key) if size is None else constant(size, node.at)


def _read_formula_or_list(node: Node, key: str) -> Formula:
    """Read a formula. YAML parses one such as `[1, 2, n]` as a list, so it is joined again."""
    if not isinstance(node, ListNode):
        return read_formula(node, key)
    parts = read_items(node, key, _read_formula_or_list)
    return parse(f"[{', '.join(part.text.strip() for part in parts)}]", node.at)


def choice(*words: str) -> ValueForm[str]:
    def read(node: Node, key: str) -> str:
        if isinstance(node, ScalarNode) and node.text in words:
            return node.text
        mend = suggest(node.text, words, "choices") if isinstance(node, ScalarNode) else ""
        if mend.startswith("Did"):
            raise mistake(f"`{key}` cannot be {shown(node)}", node.at, mend)
        raise wrong_form(node, key, listed(words, "or"))

    return ValueForm(read, {"enum": list(words)})


def listed(words: Iterable[str], conjunction: str) -> str:
    """Join words for a message, as in "`a`, `b` or `c`"."""
    *others, last = (f"`{word}`" for word in words)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def several(form: ValueForm[T], least: int = 0, most: int | None = None) -> ValueForm[tuple[T, ...]]:
    """A list, or a single item that stands for a list of one."""

    def read(node: Node, key: str) -> tuple[T, ...]:
        if not isinstance(node, ListNode):
            return (form.read(node, key),)
        if len(node) < least:
            raise mistake(f"`{key}` is an empty list", node.at, f"Fill it in, or remove `{key}`.")
        if most and len(node) > most:
            raise mistake(f"`{key}` takes at most {most} numbers, and here are {len(node)}", node.at)
        return tuple(read_items(node, key, form.read))

    bounds = ({"minItems": least} if least else {}) | ({"maxItems": most} if most else {})
    return ValueForm(read, any_of(form.schema, {"type": "array", "items": form.schema, **bounds}))


def named(form: ValueForm[T]) -> ValueForm[PositionedDict[T]]:
    """A mapping from names of the user's choice."""

    def read_entry(parent: MapNode, node: Node, name: str) -> T:
        try:
            return form.read(node, name)
        except Problem:
            if name not in _SECTIONS or isinstance(node, ScalarNode | InvalidNode):
                raise
            title = f"`{name}` is indented as if it were one of the entries above it"
            raise mistake(
                title, parent.where_key(name), "Move it left, in line with their heading."
            ) from None

    def read(node: Node, key: str) -> PositionedDict[T]:
        if isinstance(node, MapNode):
            return read_entries(node, partial(read_entry, node))
        raise wrong_form(node, key, "`name: value` pairs", pairs_fix(node))

    return ValueForm(read, {"type": "object", "additionalProperties": form.schema})


ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_AS_TYPED: Schema = {"type": ["string", "number", "boolean", "null"]}

TEXT = ValueForm(read_text, _AS_TYPED)
WORD = ValueForm(_read_word, ANY_SCALAR)
PROSE = ValueForm(lambda node, key: read_text(node, key).text, _AS_TYPED)
FILE_NAME = ValueForm(_read_file_name, ANY_SCALAR)
FLAG = ValueForm(_read_flag, {"type": "boolean"})
FORMULA = ValueForm(read_formula, ANY_SCALAR)
SIZE = ValueForm(_read_size, ANY_SCALAR)
LENGTH = ValueForm(_read_length, ANY_SCALAR)
FORMULA_OR_LIST = ValueForm(_read_formula_or_list, {"type": ["string", "number", "boolean", "array"]})
