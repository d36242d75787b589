"""Build a formula's tree from its tokens, with Python's precedence.

Python's own parser would refuse names such as `in` and numbers such as `010`, and its errors are not plain.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from specrun.formula.parsing.nodes import (
    Attribute,
    BinaryChain,
    Call,
    ComparisonChain,
    Conditional,
    Constant,
    FormulaError,
    Identifier,
    Index,
    ListLiteral,
    Node,
    Slice,
    Span,
    Unary,
)
from specrun.formula.parsing.tokens import Token, number_of, tokenize

MAX_NESTING = 64
# Operators deepen the tree as brackets do, and every stage walks it by recursion.
_MAX_DEPTH = 200

CONSTANTS: Mapping[str, object] = {
    **{"pi": math.pi, "inf": math.inf, "nan": math.nan},
    **{"true": True, "false": False, "null": None, "True": True, "False": False, "None": None},
}

_CONDITIONAL, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_XOR, _BIT_AND, _SHIFT, _SUM, _PRODUCT, _SIGN = range(
    12
)
_PRECEDENCE = {
    **{"or": _OR, "and": _AND, "|": _BIT_OR, "^": _BIT_XOR, "&": _BIT_AND},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARE),
    **dict.fromkeys(("<<", ">>"), _SHIFT),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "//", "%", "@"), _PRODUCT),
}
_CLOSERS = {"(": ")", "[": "]"}
_FIXES = {
    "=": "To compare, write `==`.",
    ",": "Write numbers without commas, as `1000` or `1.5`, and a list in brackets, as `[1, 2]`.",
    "for": "A formula has no loops. Work on whole lists, as in `2 * range(4)`.",
    "in": "To test for one of several values, write `any(n == [1, 2])`.",
    "is": "To compare, write `==`.",
}

T = TypeVar("T")


def parse_tree(text: str) -> Node:
    if not text.strip():
        raise FormulaError("the formula is empty", "Write a number, a name or a calculation.", (0, len(text)))
    parser = _Parser(tokenize(text))
    root = parser.expression()
    if parser.next.kind != "end":
        raise parser.unexpected()
    return root


class _Parser:
    """A precedence-climbing parser. `nesting` counts open brackets, and `depth` the levels of the tree."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.cursor = 0
        self.depth = 0
        self.nesting = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.cursor]

    def take(self) -> Token:
        self.cursor += 1
        return self.tokens[self.cursor - 1]

    def accept(self, symbol: str) -> bool:
        found = self.next.text == symbol
        self.cursor += found
        return found

    def span_from(self, start: int) -> Span:
        return (start, self.tokens[self.cursor - 1].span[1])

    def enter_level(self) -> None:
        self.depth += 1
        if self.depth > _MAX_DEPTH or self.nesting > MAX_NESTING:
            raise FormulaError(
                "this formula is nested too deeply", "Name its parts under `let`.", self.next.span, "limit"
            )

    def unexpected(self) -> FormulaError:
        token, previous = self.next, self.tokens[max(self.cursor - 1, 0)]
        if token.kind == "end":
            return FormulaError(
                f"the formula ends after `{previous.text}`", "Write what is missing.", previous.span
            )
        if token.text in _CLOSERS.values() and not self.nesting:
            return FormulaError(
                f"this `{token.text}` closes nothing", "Remove it, or add its opening bracket.", token.span
            )
        if token.text == "=" and not self.cursor:
            return FormulaError("a formula does not start with `=`", "Leave out the `=`.", token.span)
        if not self.cursor:
            return FormulaError(
                f"a formula cannot start with `{token.text}`", "Start with a number or a name.", token.span
            )
        is_value = token.kind != "symbol" or token.text == "("
        fix = (
            "Put an operator, such as `*`, between them." if is_value else "Check the formula at this place."
        )
        return FormulaError(
            f"`{token.text}` cannot follow `{previous.text}`", _FIXES.get(token.text, fix), token.span
        )

    def expression(self, min_precedence: int = _CONDITIONAL) -> Node:
        """Parse an expression whose operators have at least this precedence."""
        depth, start = self.depth, self.next.span[0]
        self.enter_level()
        node = self.operand(min_precedence)
        while (level := _PRECEDENCE.get(self.next.text, -1)) >= min_precedence:
            operators, operands = [], [node]
            while _PRECEDENCE.get(self.next.text) == level:
                operators.append(self.take().text)
                operands.append(self.expression(level + 1))
            kind = ComparisonChain if level == _COMPARE else BinaryChain
            node = kind(self.span_from(start), tuple(operators), tuple(operands))
        if min_precedence == _CONDITIONAL and self.next.text == "if":
            node = self.conditional(node, start)
        self.depth = depth
        return node

    def conditional(self, then: Node, start: int) -> Node:
        keyword = self.take()
        condition = self.expression(_OR)
        if not self.accept("else"):
            if self.next.text == "=":
                raise self.unexpected()
            raise FormulaError("this `if` has no `else`", "Write `a if condition else b`.", keyword.span)
        otherwise = self.expression()
        return Conditional(self.span_from(start), condition, then, otherwise)

    def operand(self, min_precedence: int) -> Node:
        start = self.next.span[0]
        if self.next.text in ("-", "+", "~") or (self.next.text == "not" and min_precedence <= _NOT):
            operator = self.take().text
            operand = self.expression(_NOT if operator == "not" else _SIGN)
            return Unary(self.span_from(start), operator, operand)
        node = self.atom()
        while self.next.text in ("[", "."):
            self.enter_level()
            node = self.index(node, start) if self.next.text == "[" else self.attribute(node, start)
        if self.accept("**"):
            exponent = self.expression(_SIGN)
            return BinaryChain(self.span_from(start), ("**",), (node, exponent))
        return node

    def atom(self) -> Node:
        token = self.next
        if token.text in _CLOSERS:
            items = self.bracketed(self.expression)
            is_group = token.text == "(" and len(items) == 1 and self.tokens[self.cursor - 2].text != ","
            return items[0] if is_group else ListLiteral(self.span_from(token.span[0]), tuple(items))
        if token.kind in ("symbol", "end"):
            raise self.unexpected()
        self.take()
        if token.kind == "number":
            return Constant(token.span, number_of(token))
        if token.kind == "word":
            return Constant(token.span, token.text[1:-1])
        if self.next.text == "(":
            return self.call(token, token.span[0])
        if token.text in CONSTANTS:
            return Constant(token.span, CONSTANTS[token.text])
        return Identifier(token.span, token.text)

    def bracketed(self, item: Callable[[], T]) -> list[T]:
        opener = self.take()
        closer, items = _CLOSERS[opener.text], []
        self.nesting += 1
        while not self.accept(closer):
            if self.next.kind == "end" or self.next.text in _CLOSERS.values():
                raise FormulaError(
                    f"this `{opener.text}` is never closed", f"Add the missing `{closer}`.", opener.span
                )
            items.append(item())
            if self.accept(","):
                self.refuse_thousands()
            elif self.next.text not in ("", *_CLOSERS.values()):
                raise self.unexpected()
        self.nesting -= 1
        return items

    def refuse_thousands(self) -> None:
        token, comma = self.next, self.tokens[self.cursor - 1]
        if token.span[0] == comma.span[1] and token.text[:1] == "0" and token.text[1:2].isdigit():
            fix = "Write a number without commas, as `1000`, or put a space after the comma."
            raise FormulaError(f"the comma before `{token.text}` starts a new number", fix, token.span)

    def index(self, target: Node, start: int) -> Node:
        indices = self.bracketed(self.subscript)
        if not indices:
            raise FormulaError(
                "`[]` selects nothing", "Put an index or a slice in it.", self.span_from(start)
            )
        return Index(self.span_from(start), target, tuple(indices))

    def subscript(self) -> Node:
        start = self.next.span[0]
        if self.accept("..."):
            return Constant(self.span_from(start), Ellipsis)
        first = None if self.next.text == ":" else self.expression()
        if first and self.next.text != ":":
            return first
        self.take()
        stop = self.bound()
        step = self.bound() if self.accept(":") else None
        return Slice(self.span_from(start), first, stop, step)

    def bound(self) -> Node | None:
        return None if self.next.text in (":", ",", "]", "") else self.expression()

    def attribute(self, target: Node, start: int) -> Node:
        self.take()
        if self.next.kind != "name":
            raise self.unexpected()
        name = self.take()
        if self.next.text != "(":
            return Attribute(self.span_from(start), target, name.text)
        if isinstance(target, Identifier) and target.name in ("np", "numpy", "math", "cp", "torch"):
            fix = f"Write `{name.text}(...)`."
            raise FormulaError(f"functions need no `{target.name}.` before them", fix, self.span_from(start))
        return self.call(name, start, target)

    def call(self, name: Token, start: int, receiver: Node | None = None) -> Node:
        """Parse `f(x, y)`, or `x.f(y)`, which means the same."""
        arguments = [receiver] if receiver else []
        keywords: dict[str, Node] = {}
        for keyword, value in self.bracketed(self.argument):
            if keyword and keyword.text in keywords:
                raise FormulaError(f"`{keyword.text}` is given twice", "Keep one of them.", keyword.span)
            if keyword:
                keywords[keyword.text] = value
            elif keywords:
                raise FormulaError(
                    "a plain argument follows a named one", "Put named arguments last.", value.span
                )
            else:
                arguments.append(value)
        return Call(self.span_from(start), name.text, name.span, tuple(arguments), tuple(keywords.items()))

    def argument(self) -> tuple[Token | None, Node]:
        if self.next.kind == "name" and self.tokens[self.cursor + 1].text == "=":
            keyword = self.take()
            self.take()
            return keyword, self.expression()
        return None, self.expression()
