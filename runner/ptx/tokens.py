"""A cursor over the tokens of PTX text, which also evaluates constant expressions."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable, Mapping

from specrun.ptx.syntax import Float, Integer, PtxError

_TOKEN = re.compile(
    r"""(?:\s+|//[^\n]*|/\*.*?\*/|\#[^\n]*)*+
    ( [A-Za-z_$%][\w$]*(?:\.\w+(?:::\w+)*)*
    | \.[A-Za-z_]\w*(?:::\w+)*
    | 0[xXfFdDbB][0-9a-fA-F]+U? | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?U?
    | "(?:[^"\\\n]|\\.)*" | << | >> | <= | >= | == | != | && | \|\| | \S | \Z )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BRACE = re.compile(r'[{}]|//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_ALL_BITS = (1 << 64) - 1


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_LEVELS: tuple[Mapping[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: (a & _ALL_BITS) % (b & _ALL_BITS)},
)
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_ON_FLOATS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def double(value: float) -> Float:
    return Float(int.from_bytes(struct.pack("<d", value), "little"), 64)


def number_of(constant: Integer | Float) -> float:
    if isinstance(constant, Integer):
        return constant.value
    raw = constant.pattern.to_bytes(constant.bits // 8, "little")
    return float(struct.unpack("<f" if constant.bits == 32 else "<d", raw)[0])


class TokenCursor:
    """Reads tokens one at a time. `next` is the current token, and is empty at the end of the text."""

    def __init__(self, text: str, start: int = 0, line: int = 1) -> None:
        self.text = text
        self.next = ""
        self.start = self.end = self._counted = start
        self._line = line
        self.take()

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.start)
        self._counted = self.start
        return self._line

    @property
    def at_name(self) -> bool:
        first = self.next[:1]
        return (first.isalpha() or first in ("_", "$", "%")) and self.next != "WARP_SZ"

    def take(self) -> str:
        taken = self.next
        found = _TOKEN.match(self.text, self.end)
        assert found is not None
        self.next = found[1]
        self.start, self.end = found.span(1)
        return taken

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def unexpected(self, expected: str) -> PtxError:
        found = f"`{self.next[:40]}`" if self.next else "the end of the text"
        return PtxError(f"expected {expected}, but found {found}", self.line)

    def name(self) -> str:
        if not self.at_name:
            raise self.unexpected("a name")
        return self.take()

    def skip_statement(self) -> None:
        while self.next and self.take() != ";":
            pass

    def skip_braces(self) -> None:
        """Skip a `{ }` block without reading its tokens."""
        if self.next != "{":
            raise self.unexpected("`{`")
        depth = 0
        for found in _BRACE.finditer(self.text, self.start):
            depth += (found[0] == "{") - (found[0] == "}")
            if not depth:
                self.end = found.end()
                self.take()
                return
        raise PtxError("this `{` is never closed", self.line)

    def integer(self) -> int:
        """Read one integer literal, with no operators."""
        return self._as_integer(self._literal())

    def integer_expression(self) -> int:
        return self._as_integer(self.constant())

    def offset(self) -> int:
        """Read the `+8` that may follow a name, or return zero."""
        return self.integer_expression() if self.next in ("+", "-") else 0

    def _as_integer(self, found: Integer | Float) -> int:
        if not isinstance(found, Integer):
            raise PtxError("expected a whole number", self.line)
        return found.value

    def constant(self) -> Integer | Float:
        found = self._binary(0)
        if not self.accept("?"):
            return found
        if_true = self.constant()
        self.expect(":")
        if_false = self.constant()
        return if_true if number_of(found) else if_false

    def _binary(self, lowest: int) -> Integer | Float:
        left = self._unary()
        while self.next in _BINARY and _BINARY[self.next][0] >= lowest:
            sign = self.take()
            level, apply = _BINARY[sign]
            right = self._binary(level + 1)
            try:
                if isinstance(left, Integer) and isinstance(right, Integer):
                    left = Integer(int(apply(left.value, right.value)))
                else:
                    left = double(_ON_FLOATS[sign](number_of(left), number_of(right)))
            except (ArithmeticError, KeyError):
                raise PtxError(f"`{sign}` cannot be computed for these numbers", self.line) from None
        return left

    def _unary(self) -> Integer | Float:
        if self.accept("("):
            if self.next in (".s64", ".u64"):
                is_unsigned = self.take() == ".u64"
                self.expect(")")
                found = self._unary()
                return (
                    Integer(found.value & _ALL_BITS) if is_unsigned and isinstance(found, Integer) else found
                )
            found = self.constant()
            self.expect(")")
            return found
        if self.next not in ("-", "+", "~", "!"):
            return self._literal()
        sign, found = self.take(), self._unary()
        if isinstance(found, Float):
            return Float(found.pattern ^ (sign == "-") << found.bits - 1, found.bits)
        value = found.value
        return Integer({"-": -value, "+": value, "~": ~value, "!": int(not value)}[sign])

    def _literal(self) -> Integer | Float:
        text = self.next.removesuffix("U").lower()
        found: Integer | Float
        try:
            if text == "warp_sz":
                found = Integer(32)
            elif text[:2] in ("0f", "0d"):
                bits = 32 if text[1] == "f" else 64
                found = Float(int(text[2:], 16) % (1 << bits), bits)
            elif text[:2] in ("0x", "0b"):
                found = Integer(int(text, 0))
            elif text.isdigit():
                found = Integer(int(text, 8 if text[0] == "0" else 10))
            else:
                found = double(float(text))
        except ValueError:
            raise self.unexpected("a number") from None
        self.take()
        return found
