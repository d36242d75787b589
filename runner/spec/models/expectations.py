"""Models for the checks of a spec: expected contents, an expected fault and printed lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import InstanceOf

from specrun.formula.parsing.formula import Formula, parse
from specrun.results import FAULT_KINDS, FaultKind, Problem, mistake
from specrun.spec.document.nodes import MapNode, Node, PositionedDict, ScalarNode
from specrun.spec.models.base import Key, SpecModel, nested, only_one, only_with
from specrun.spec.models.data import FILE_SETTINGS, DataSourceSpec
from specrun.spec.models.forms import (
    ANY_SCALAR,
    FILE_NAME,
    FLAG,
    FORMULA,
    WORD,
    Schema,
    Text,
    ValueForm,
    choice,
    named,
    read_all,
    read_formula,
    read_text,
    several,
    wrong_form,
)

_FLAGS = ("golden", "unchanged")
_FORMS = ("values", "fill", "formula", "file", "same_as", "python", *_FLAGS)


@dataclass(frozen=True)
class AllowanceSpec:
    """How many values may be wrong: a count, or a percentage of them all."""

    amount: Formula
    percent: bool


def _read_allowance(node: Node, key: str) -> AllowanceSpec:
    if isinstance(node, ScalarNode) and node.text.endswith("%"):
        return AllowanceSpec(parse(node.text[:-1].strip(), node.at), percent=True)
    return AllowanceSpec(read_formula(node, key), percent=False)


def _read_rtol(node: Node, key: str) -> Formula:
    if isinstance(node, ScalarNode) and (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?%", node.text)):
        raise wrong_form(node, key, "a fraction", f"Write `{key}: {float(found[1]) / 100:g}`.")
    return read_formula(node, key)


class ExpectationSpec(DataSourceSpec):
    """An entry of `expect`. `target` is its key, and `kind` says where the expected values come from."""

    NOUN = "an expectation"
    WITHOUT = ("random", "seed", "fields", "pointers")

    target: InstanceOf[Formula] = None  # type: ignore[assignment]  # set once the key is read
    same_as: Annotated[
        Formula | None,
        Key(FORMULA, "Another buffer or view, whose final contents must be the same.", "other"),
    ] = None
    golden: Annotated[bool, Key(FLAG, "Compare with the output that `--update` recorded.", True)] = False
    unchanged: Annotated[bool, Key(FLAG, "Compare with its own initial contents.", True)] = False
    python: Annotated[
        Text | None,
        Key(FILE_NAME, "A function that gives the values; needs `--allow-python`.", "ref.py:softmax"),
    ] = None
    label: Annotated[str | None, Key(WORD, "The sheet's column that names a failing row.", "Sample")] = None
    rtol: Annotated[
        Formula | None,
        Key(ValueForm(_read_rtol, ANY_SCALAR), "The allowed error, relative to the value.", 0.001),
    ] = None
    atol: Annotated[
        Formula | None, Key(FORMULA, "The allowed error, as a plain amount or one for each value.", 0.001)
    ] = None
    within: Annotated[Formula | None, Key(FORMULA, "How far a value may be off, whole numbers too.", 1)] = (
        None
    )
    ulp: Annotated[Formula | None, Key(FORMULA, "The allowed error, in steps of the float type.", 2)] = None
    decimals: Annotated[Formula | None, Key(FORMULA, "Equal to this many decimal places.", 4)] = None
    exact: Annotated[bool, Key(FLAG, "Compare bit for bit.", True)] = False
    order: Annotated[
        Literal["same", "any"], Key(choice("same", "any"), "`any` lets the items come in any order.", "any")
    ] = "same"
    allow_mismatch: Annotated[
        AllowanceSpec | None,
        Key(
            ValueForm(_read_allowance, ANY_SCALAR),
            "How many values may be wrong: a count or a percentage.",
            "1%",
        ),
    ] = None

    @property
    def kind(self) -> str:
        return next(form for form in _FORMS if form in self.places)

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, ScalarNode) and node.text in _FLAGS:
            return MapNode.of(node.text, ScalarNode("true", True, node.at))
        return super().expand(node, key)

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from only_one(node, _FORMS, cls.NOUN)
        yield from only_with(node, (*FILE_SETTINGS, "label"), "file")
        yield from only_one(node, ("column", "cell"), cls.NOUN)
        if not any(form in node and not (form in _FLAGS and _is(node, form, False)) for form in _FORMS):
            mend = "Add the right answer: `values`, `fill`, `formula`, `file`, `same_as` or `golden: true`."
            yield mistake("this expectation does not say what to expect", node.at, mend)
        yield from only_one(node, ("atol", "within"), cls.NOUN)
        if _is(node, "exact", True):
            for tolerance in ("rtol", "atol", "within", "ulp", "decimals"):
                yield from only_one(node, ("exact", tolerance), cls.NOUN)


def _is(node: MapNode, key: str, flag: bool) -> bool:
    value = node.get(key)
    return isinstance(value, ScalarNode) and value.value is flag


class ExpectedFaultSpec(SpecModel):
    """The `expect_fault` key."""

    NOUN = "`expect_fault`"
    SHORT_FORM: ClassVar[Schema | None] = {"enum": list(FAULT_KINDS)}

    kind: Annotated[FaultKind, Key(choice(*FAULT_KINDS), "The fault that must happen.", "out_of_bounds")]
    buffer: Annotated[str | None, Key(WORD, "The buffer that it must happen in.", "y")] = None

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, MapNode):
            return node
        choice(*FAULT_KINDS).read(node, key)
        return MapNode.of("kind", node)


_BY_TARGET = named(nested(ExpectationSpec))


def _read_expectations(node: Node, key: str) -> PositionedDict[ExpectationSpec]:
    entries = _BY_TARGET.read(node, key)
    keys = [(ScalarNode(target, target, entries.where_key(target)), key) for target in entries]
    for name, target in zip(list(entries), read_all(keys, read_formula), strict=True):
        entries[name] = entries[name].model_copy(update={"target": target})
    return entries


def _read_printed_line(node: Node, key: str) -> str:
    """Read one expected line. YAML parses a line such as `sum: 3` as a mapping, so its text is recovered."""
    return node.typed if isinstance(node, MapNode) and node.typed else read_text(node, key).text


EXPECTATIONS = ValueForm(_read_expectations, _BY_TARGET.schema)
ASSERTIONS = several(ValueForm(read_formula, {"type": ["string", "number", "boolean", "object"]}))
PRINTED_LINES = several(
    ValueForm(_read_printed_line, {"type": ["string", "number", "boolean", "object", "null"]})
)
