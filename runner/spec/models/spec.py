"""A whole spec, and the part of it that `extends` and `cases` override."""

from typing import Annotated, Self

from pydantic import Field

from specrun.formula.parsing.formula import Formula
from specrun.results import mistake
from specrun.spec.document.nodes import MapNode, Node, PositionedDict, ScalarNode
from specrun.spec.models.allowances import AllowSpec
from specrun.spec.models.base import Key, M, SpecModel, empty_mapping, nested
from specrun.spec.models.conditions import ExpectedFailure, Requirements, Skip
from specrun.spec.models.data import ArraySpec, BufferSpec, StructType
from specrun.spec.models.expectations import (
    ASSERTIONS,
    EXPECTATIONS,
    PRINTED_LINES,
    ExpectationSpec,
    ExpectedFaultSpec,
)
from specrun.spec.models.forms import (
    FILE_NAME,
    FORMULA,
    FORMULA_OR_LIST,
    PROSE,
    WORD,
    Text,
    ValueForm,
    named,
    several,
    wrong_form,
)
from specrun.spec.models.launches import LAUNCHES, LaunchSpec
from specrun.spec.models.modules import ModuleSpec
from specrun.spec.models.params import AXIS, PARAM_OR_SHEET, Param
from specrun.spec.models.sheet_keys import SheetParamSpec
from specrun.spec.models.variations import VARIATION, Variation

VERSION = 1


class CaseBody(SpecModel):
    """The keys that describe one case, which `extends` and `cases` can override."""

    NOUN = "a case"

    name: Annotated[str | None, Key(WORD, "The name that results show.", "saxpy")] = None
    description: Annotated[str, Key(PROSE, "What is tested, for people.", "Scales x and adds y.")] = ""
    tags: Annotated[
        tuple[str, ...], Key(several(WORD), "Words that `--tag` chooses cases by.", ["slow"])
    ] = ()
    params: Annotated[
        PositionedDict[Param | SheetParamSpec],
        Key(named(PARAM_OR_SHEET), "Named numbers, formulas, lists and words.", {"n": 1000}),
    ] = Field(default_factory=empty_mapping)
    matrix: Annotated[
        PositionedDict[Param],
        Key(named(AXIS), "Lists of values: one case for each combination.", {"n": [1, 1000]}),
    ] = Field(default_factory=empty_mapping)
    where_: Annotated[
        Formula | None, Key(FORMULA, "Keeps only the combinations for which it is true.", "rows <= columns")
    ] = None
    vary: Annotated[
        PositionedDict[Variation],
        Key(
            named(VARIATION),
            "The values that `specrun explore` may give to params and buffers.",
            {"n": {"min": 0, "max": 5000}},
        ),
    ] = Field(default_factory=empty_mapping)
    types: Annotated[
        PositionedDict[StructType],
        Key(
            named(nested(StructType)),
            "Structs, with their fields in order.",
            {"Pair": {"a": "f32", "b": "u8"}},
        ),
    ] = Field(default_factory=empty_mapping)
    let: Annotated[
        PositionedDict[Formula],
        Key(named(FORMULA_OR_LIST), "Named formulas that stay on the host.", {"total": "sum(x)"}),
    ] = Field(default_factory=empty_mapping)
    modules: Annotated[
        PositionedDict[ModuleSpec],
        Key(named(nested(ModuleSpec)), "Where the kernels are.", {"main": {"file": "saxpy.cu"}}),
    ] = Field(default_factory=empty_mapping)
    buffers: Annotated[
        PositionedDict[BufferSpec],
        Key(
            named(nested(BufferSpec)), "The data on the device.", {"x": {"type": "f32", "values": [1, 2, 3]}}
        ),
    ] = Field(default_factory=empty_mapping)
    arrays: Annotated[
        PositionedDict[ArraySpec],
        Key(
            named(nested(ArraySpec)),
            "CUDA arrays, for textures and surfaces.",
            {"img": {"format": "u8", "shape": 8}},
        ),
    ] = Field(default_factory=empty_mapping)
    launches: Annotated[
        tuple[LaunchSpec, ...],
        Key(LAUNCHES, "The kernels to run, in order.", [{"kernel": "twice", "threads": 3, "args": ["x"]}]),
    ] = ()
    expect: Annotated[
        PositionedDict[ExpectationSpec],
        Key(EXPECTATIONS, "What each buffer must contain at the end.", {"x": [2, 4, 6]}),
    ] = Field(default_factory=empty_mapping)
    assert_: Annotated[
        tuple[Formula, ...],
        Key(ASSERTIONS, "Formulas that must be true at the end.", ["all(y[:-1] <= y[1:])"]),
    ] = ()
    expect_fault: Annotated[
        ExpectedFaultSpec | None,
        Key(nested(ExpectedFaultSpec), "The case passes only on this fault.", "out_of_bounds"),
    ] = None
    expect_printed: Annotated[
        tuple[str, ...] | None,
        Key(PRINTED_LINES, "All the lines that the kernels print, in any order.", ["done"]),
    ] = None
    allow: Annotated[
        tuple[AllowSpec, ...], Key(several(nested(AllowSpec)), "Findings to tolerate.", ["race"])
    ] = ()
    requires: Annotated[
        Requirements | None,
        Key(nested(Requirements), "Where this is not met, the case is skipped.", {"compute": 9.0}),
    ] = None
    skip: Annotated[Skip | None, Key(nested(Skip), "Why the case does not run.", "waits for a fix")] = None
    xfail: Annotated[
        ExpectedFailure | None,
        Key(nested(ExpectedFailure), "Why the case is known to fail.", "rounds wrongly"),
    ] = None

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if not isinstance(node, MapNode):
            return node
        kept = MapNode(node.at)
        for name, value in node.items():
            if not name.startswith("x-"):
                kept.add(name, value, *node.places[name])
        return kept

    def overridden_by(self, other: "CaseBody") -> Self:
        return _merge(self, other)


def _merge(base: M, other: SpecModel) -> M:
    """Override one model with another. Mappings merge by name, one level deep; other values are replaced."""
    changes = {}
    for field in other.model_fields_set:
        old, new = getattr(base, field), getattr(other, field)
        if isinstance(new, PositionedDict):
            new = old.overridden_by(new)
        elif isinstance(new, Requirements) and old:
            new = _merge(old, new)
        changes[field] = new
    return base.model_copy(update=changes | {"places": base.places | other.places})


def _read_version(node: Node, key: str) -> int:
    if (
        not isinstance(node, ScalarNode)
        or isinstance(node.value, str | bool | None)
        or not node.value >= VERSION
    ):
        raise wrong_form(node, key, f"the number {VERSION}", "Remove the line: it is not needed.")
    if node.value > VERSION:
        title = f"this spec is of version {node.text}, and this specrun reads version {VERSION}"
        raise mistake(title, node.at, "Install a newer specrun.")
    return VERSION


class Spec(CaseBody):
    """A whole spec document."""

    NOUN = "a spec"

    version: Annotated[int, Key(ValueForm(_read_version, {"const": VERSION}), "The format's version.", 1)] = (
        VERSION
    )
    extends: Annotated[Text | None, Key(FILE_NAME, "Another spec file to start from.", "_base.yaml")] = None
    cases: Annotated[
        tuple[CaseBody, ...],
        Key(
            several(nested(CaseBody), least=1),
            "Variations of this spec.",
            [{"name": "one", "params": {"n": 1}}],
        ),
    ] = ()

    @classmethod
    def expand(cls, node: Node, key: str) -> Node:
        if isinstance(node, MapNode) and "version" in node:
            # A later version has keys of its own, whose errors would only hide this message.
            version = node["version"]
            if (
                isinstance(version, ScalarNode)
                and isinstance(version.value, int | float)
                and version.value > VERSION
            ):
                _read_version(version, "version")
        return super().expand(node, key)
