"""`Formula`: a parsed formula with its position in the spec, which is what the other packages use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from specrun.dtypes import find_type
from specrun.formula.parsing.nodes import (
    Call,
    Constant,
    FormulaError,
    Identifier,
    Node,
    NotANumberError,
    Span,
    size_query_subject,
    split_accessors,
    walk,
)
from specrun.formula.parsing.parser import CONSTANTS, parse_tree
from specrun.formula.parsing.tokens import MAX_INTEGER_BITS
from specrun.results import Position, Problem, mistake

MAX_LENGTH = 100_000
RESERVED = frozenset(("i", "and", "or", "not", "if", "else", *CONSTANTS))


@dataclass(frozen=True, slots=True)
class Formula:
    """A parsed formula, with its text and its position in the spec.

    `names` are the names that it needs from a scope, without reserved words, functions and built-in types.
    `reads` are those of them whose contents it needs, and not only their size.
    """

    text: str
    position: Position
    root: Node = field(compare=False, repr=False)
    names: frozenset[str] = field(compare=False, repr=False)
    reads: frozenset[str] = field(compare=False, repr=False)

    @property
    def as_name(self) -> str | None:
        return self.root.name if isinstance(self.root, Identifier) else None

    @property
    def calls(self) -> frozenset[str]:
        """The names before a `(`: functions, types, and params that name a type."""
        return frozenset(node.name for node in walk(self.root) if isinstance(node, Call))

    @property
    def uses_index(self) -> bool:
        """Whether it contains `i` or `index(k)`, and so needs the shape of a target buffer."""
        return uses_index(self.root)

    def where(self, span: Span) -> Position:
        return position_within(self.position, self.text, span)

    def problem(self, error: FormulaError) -> Problem:
        if isinstance(error, NotANumberError) and isinstance(self.root, Identifier):
            error = error.for_name(self.root)
        return mistake(error.title, self.where(error.span or self.root.span), error.mend, kind=error.kind)

    def __reduce__(self) -> tuple[Any, ...]:
        # A deep tree would exhaust the pickler's recursion, and the text is smaller.
        return parse, (self.text, self.position)

    def __deepcopy__(self, memo: object) -> Formula:
        return self

    def __str__(self) -> str:
        return self.text


def parse(text: str, position: Position) -> Formula:
    if len(text) > MAX_LENGTH:
        title = f"this formula is longer than {MAX_LENGTH:,} characters"
        raise mistake(title, position, "Keep long lists under `values` or in a file.", kind="limit")
    try:
        return Formula(text, position, *_parsed(text))
    except FormulaError as error:
        where = position_within(position, text, error.span or (0, len(text)))
        raise mistake(error.title, where, error.mend, kind=error.kind) from None


def constant(number: bool | int | float | None, position: Position) -> Formula:
    """Return the formula for a value that YAML has already parsed."""
    if isinstance(number, int) and number.bit_length() > MAX_INTEGER_BITS:
        raise mistake("this number has too many digits", position, "Use a smaller number.", kind="limit")
    text = "null" if number is None else str(number).lower()
    return Formula(text, position, Constant((0, len(text)), number), frozenset(), frozenset())


def position_within(position: Position, text: str, span: Span) -> Position:
    """Return the position of a span within a YAML scalar.

    If the scalar is folded or has escapes, columns cannot be counted, so this is the whole scalar's position.
    """
    quotes = position.length - len(text) if position.length else 0
    if not position.column or quotes not in (0, 2) or "\n" in text:
        return position
    start, end = span
    return Position(position.file, position.line, position.column + quotes // 2 + start, max(end - start, 1))


def uses_index(root: Node) -> bool:
    return any(
        (isinstance(node, Identifier) and node.name == "i")
        or (isinstance(node, Call) and node.name == "index")
        for node in walk(root)
    )


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[Node, frozenset[str], frozenset[str]]:
    root = parse_tree(text)
    uses = [(name, is_read) for name, is_read in _uses(root) if name != "i"]
    return root, frozenset(name for name, _ in uses), frozenset(name for name, is_read in uses if is_read)


def _uses(root: Node) -> Iterator[tuple[str, bool]]:
    """Yield each use of a name, and whether that use needs its contents."""
    only_measured, types = set(), set()
    for node in walk(root):
        if subject := size_query_subject(node):
            only_measured.add(id(split_accessors(subject)[0]))
        match node:
            case Call(name="sizeof", arguments=(Identifier() as argument,)) if find_type(argument.name):
                types.add(id(argument))
            case Identifier() if id(node) not in types:
                yield node.name, id(node) not in only_measured
