"""Launches: one kernel with its geometry and arguments, a template's own launches, or a group."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from specrun.formula.parsing.formula import Formula
from specrun.results import Position, Problem, mistake
from specrun.spec.document.nodes import MapNode, Node, PositionedDict, PositionedList, ScalarNode
from specrun.spec.models.arguments import ARGUMENTS, Argument
from specrun.spec.models.base import Key, SpecModel, empty_mapping, only_one, only_with, reference
from specrun.spec.models.expectations import ASSERTIONS, EXPECTATIONS, ExpectationSpec
from specrun.spec.models.forms import (
    FLAG,
    FORMULA,
    FORMULA_OR_LIST,
    LENGTH,
    SIZE,
    WORD,
    ValueForm,
    named,
    several,
)

# 1 to 3 formulas, x first. A single one may give a whole list.
Dims = tuple[Formula, ...]

_DIMS = several(LENGTH, least=1, most=3)
_BYTES = ValueForm(lambda node, key: _read_bytes(node, key), SIZE.schema)
_OF_A_KERNEL = ("threads", "grid", "block", "args", "shared", "stack", "cluster", "cooperative")
LAUNCHES = several(
    ValueForm(lambda node, key: LaunchSpec.from_node(node, key), reference("LaunchSpec")), least=1
)


class LaunchSpec(SpecModel):
    """An entry of `launches`: a `kernel` with its geometry, a template's `module`, or nested `launches`."""

    NOUN = "a launch"

    kernel: Annotated[str | None, Key(WORD, "The kernel's name, as in the source.", "saxpy")] = None
    module: Annotated[
        str | None, Key(WORD, "The module that has the kernel; alone, a built-in template to run.", "main")
    ] = None
    threads: Annotated[
        Dims | None, Key(_DIMS, "How many threads in all: a number, [x, y] or [x, y, z].", 1000)
    ] = None
    grid: Annotated[Dims | None, Key(_DIMS, "How many blocks: a number, [x, y] or [x, y, z].", 4)] = None
    block: Annotated[Dims | None, Key(_DIMS, "How many threads in each block.", 256)] = None
    args: Annotated[
        PositionedList[Argument] | PositionedDict[Argument],
        Key(
            ARGUMENTS, "The kernel's arguments: a list, or a mapping by parameter name.", ["n", 2.5, "x", "y"]
        ),
    ] = Field(default_factory=lambda: PositionedList(Position("")))
    shared: Annotated[Formula | None, Key(_BYTES, "Dynamic shared memory, in bytes.", "256 * 4")] = None
    stack: Annotated[Formula | None, Key(_BYTES, "Each thread's stack for recursion, in bytes.", "16KiB")] = (
        None
    )
    cluster: Annotated[Dims | None, Key(_DIMS, "How many blocks in each cluster.", 2)] = None
    cooperative: Annotated[bool, Key(FLAG, "Lets the whole grid synchronise.", True)] = False
    timeout: Annotated[Formula | None, Key(FORMULA, "Seconds after which the launch fails.", 5)] = None
    repeat: Annotated[Formula | None, Key(FORMULA, "How many times to launch.", 3)] = None
    for_: Annotated[
        PositionedDict[Formula],
        Key(named(FORMULA_OR_LIST), "Launch once for each value.", {"step": "range(4)"}),
    ] = Field(default_factory=empty_mapping)
    if_: Annotated[Formula | None, Key(FORMULA, "Launch only when this is true.", "n > 0")] = None
    launches: Annotated[
        "tuple[LaunchSpec, ...] | None",
        Key(
            LAUNCHES, "A group, which `repeat`, `for` and `if` apply to.", [{"kernel": "step", "threads": 64}]
        ),
    ] = None
    expect: Annotated[
        PositionedDict[ExpectationSpec],
        Key(EXPECTATIONS, "Contents to check after each launch.", {"y": [1, 2, 3]}),
    ] = Field(default_factory=empty_mapping)
    assert_: Annotated[
        tuple[Formula, ...], Key(ASSERTIONS, "Formulas that must be true after each launch.", ["all(y >= 0)"])
    ] = ()

    @classmethod
    def conflicts(cls, node: MapNode) -> Iterator[Problem]:
        yield from only_one(node, ("kernel", "launches"), cls.NOUN)
        yield from only_one(node, ("threads", "grid"), cls.NOUN)
        if "kernel" in node:
            yield from _missing_geometry(node)
        elif "launches" in node:
            yield from only_with(node, (*_OF_A_KERNEL, "module", "timeout"), "kernel")
        elif "module" not in node or any(key in node for key in _OF_A_KERNEL):
            yield cls.lacks(node, "kernel")


def _missing_geometry(node: MapNode) -> Iterator[Problem]:
    if "threads" not in node and "grid" not in node:
        mend = "Add `threads`, as in `threads: 1000`, or `grid` and `block`."
        yield mistake("this launch does not say how many threads to run", node.at, mend)


def _read_bytes(node: Node, key: str) -> Formula:
    """Read a size, and reject `KB`: CUDA's manuals use it for 1,024 bytes, but `requires` for 1,000."""
    if isinstance(node, ScalarNode) and (found := re.fullmatch(r"(\d+) ?kb?", node.text, re.IGNORECASE)):
        title = f"`{node.text}` may count in thousands or in 1,024s"
        raise mistake(title, node.at, f"Write `{key}: {found[1]}KiB`, or the number of bytes.")
    return SIZE.read(node, key)
