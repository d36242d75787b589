"""The syntax tree of a formula, and the error that points at a part of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.results import ErrorKind

Span = tuple[int, int]

# Inside these functions, a buffer's name means its contents after, or before, the launches.
SNAPSHOT_FUNCTIONS = ("final", "before")


class FormulaError(Exception):
    """An error in a formula. If it has no `span`, the caller fills in that of the current node."""

    def __init__(
        self, title: str, mend: str = "", span: Span | None = None, kind: ErrorKind = "spec"
    ) -> None:
        super().__init__(title)
        self.title, self.mend, self.span, self.kind = title, mend, span, kind


class NotANumberError(FormulaError):
    """A word was used where a number is needed."""

    def __init__(self, word: str) -> None:
        self.word = word
        self.shown = word if len(word) <= 40 else f"{word[:40]}..."
        mend = "Use a number here. If a param or buffer is meant, check its spelling."
        super().__init__(f"the word `{self.shown}` is not a number", mend)

    def for_name(self, name_node: Identifier) -> FormulaError:
        """Return this error reworded for the name whose value is the word."""
        mend = (
            f"Give `{name_node.name}` a number. If it is meant as a formula, check the spelling of its names."
        )
        if re.fullmatch(r"[-+]?[$€£]?\d[\d.,' ]*[%€]?", self.word):
            mend = (
                "Write only digits, with a point before the decimals, as in `1234.5`. For 19%, write `0.19`."
            )
        return FormulaError(
            f"`{name_node.name}` is the word `{self.shown}`, not a number", mend, name_node.span
        )


@dataclass(frozen=True, slots=True)
class Node:
    """A node of the syntax tree. `span` is its start and end in the formula's text."""

    span: Span

    @property
    def children(self) -> tuple[Node, ...]:
        return ()


@dataclass(frozen=True, slots=True)
class Constant(Node):
    """A number, a quoted word, `None` or `...`."""

    value: object


@dataclass(frozen=True, slots=True)
class Identifier(Node):
    """The name of a param, a `let`, a buffer or a loop variable, or `i`."""

    name: str


@dataclass(frozen=True, slots=True)
class Unary(Node):
    """`-x`, `+x`, `~x` or `not x`."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True, slots=True)
class BinaryChain(Node):
    """Binary operators of equal precedence, applied from left to right, as in `a + b - c`.

    The node is flat, so that a long sum does not make a deep tree.
    """

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, slots=True)
class ComparisonChain(BinaryChain):
    """Comparisons such as `a < b <= c`, which is true where both `a < b` and `b <= c` are."""


@dataclass(frozen=True, slots=True)
class Conditional(Node):
    """`then if condition else otherwise`."""

    condition: Node
    then: Node
    otherwise: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.condition, self.then, self.otherwise)


@dataclass(frozen=True, slots=True)
class Call(Node):
    """A function call or a cast, such as `sum(x, axis=1)` or `f32(x)`."""

    name: str
    name_span: Span
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))


@dataclass(frozen=True, slots=True)
class ListLiteral(Node):
    """`[a, b]` or `(a, b)`."""

    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items


@dataclass(frozen=True, slots=True)
class Slice(Node):
    """`start:stop:step` inside an index. Each part is optional."""

    start: Node | None
    stop: Node | None
    step: Node | None

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(part for part in (self.start, self.stop, self.step) if part)


@dataclass(frozen=True, slots=True)
class Index(Node):
    """`target[indices]`."""

    target: Node
    indices: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.target, *self.indices)


@dataclass(frozen=True, slots=True)
class Attribute(Node):
    """`target.name`: a struct's field, a vector's component, or a property such as `.shape`."""

    target: Node
    name: str

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.target,)


def walk(root: Node) -> Iterator[Node]:
    """Yield every node, parents first, in the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.children))


def size_query_subject(node: Node) -> Node | None:
    """Return the `x` of `size(x)`, `len(x)`, `sizeof(x)` or `x.shape`, whose contents are not needed."""
    if isinstance(node, Call) and node.name in ("size", "len", "sizeof") and node.arguments:
        return node.arguments[0]
    return (
        node.target
        if isinstance(node, Attribute) and node.name in ("shape", "size", "ndim", "strides")
        else None
    )


def split_accessors(node: Node) -> tuple[Node, list[Index | Attribute]]:
    """Split `p[2:4].mass` into its base `p` and the indexings and attributes that follow it."""
    steps: list[Index | Attribute] = []
    while isinstance(node, Index | Attribute):
        steps.append(node)
        node = node.target
    return node, steps[::-1]
