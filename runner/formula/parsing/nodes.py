"""The tree of a parsed formula, and the error that any stage raises about a part of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from specrun.results import ErrorKind

Span = tuple[int, int]

# The calls that choose which contents the names inside them stand for.
SNAPSHOT_FUNCTIONS = ("final", "before")


class FormulaError(Exception):
    """A mistake in a formula. Without a `span` of the text, it belongs to the node being worked on."""

    def __init__(
        self, title: str, mend: str = "", span: Span | None = None, kind: ErrorKind = "spec"
    ) -> None:
        super().__init__(title)
        self.title, self.mend, self.span, self.kind = title, mend, span, kind


class WordAsNumber(FormulaError):
    def __init__(self, word: str) -> None:
        self.word = word
        self.shown = word if len(word) <= 40 else f"{word[:40]}..."
        mend = "Use a number here. If a param or buffer is meant, check its spelling."
        super().__init__(f"the word `{self.shown}` is not a number", mend)

    def held_by(self, holder: Identifier) -> FormulaError:
        mend = f"Give `{holder.name}` a number. If it is meant as a formula, check the spelling of its names."
        return FormulaError(f"`{holder.name}` is the word `{self.shown}`, not a number", mend, holder.span)


@dataclass(frozen=True, slots=True)
class Node:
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
    name: str


@dataclass(frozen=True, slots=True)
class Unary(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True, slots=True)
class BinaryChain(Node):
    """Operators of one precedence, applied from the left. Being flat, a long sum is no deep tree."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, slots=True)
class ComparisonChain(BinaryChain):
    """`a < b <= c` holds where each neighbouring pair does."""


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
    start: Node | None
    stop: Node | None
    step: Node | None

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(part for part in (self.start, self.stop, self.step) if part)


@dataclass(frozen=True, slots=True)
class Index(Node):
    target: Node
    indices: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.target, *self.indices)


@dataclass(frozen=True, slots=True)
class Attribute(Node):
    target: Node
    name: str

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.target,)


def walk(root: Node) -> Iterator[Node]:
    """Every node, parents first, in the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.children))


def measured(node: Node) -> Node | None:
    """What `size(x)`, `len(x)`, `sizeof(x)` or `x.shape` measures: its contents do not matter."""
    if isinstance(node, Call) and node.name in ("size", "len", "sizeof") and node.arguments:
        return node.arguments[0]
    return node.target if isinstance(node, Attribute) and node.name in ("shape", "size", "ndim") else None


def split_accessors(node: Node) -> tuple[Node, list[Index | Attribute]]:
    """`p[2:4].mass` as its base `p`, and the steps that are taken from there."""
    steps: list[Index | Attribute] = []
    while isinstance(node, Index | Attribute):
        steps.append(node)
        node = node.target
    return node, steps[::-1]
