"""Parse declarations of variables, registers and parameters, with their initializers."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from specrun.ptx.syntax import TYPE_BITS, AddressOf, Initial, Integer, PtxError, Variable
from specrun.ptx.tokens import TokenCursor

SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const", ".tex")
STATIC_SPACES = ("global", "const")
LINKAGES = (".extern", ".visible", ".weak", ".common")
_MAX_INITIAL_VALUES = 1 << 28


def declaration(tokens: TokenCursor, extern: bool = False) -> list[tuple[Variable, int]]:
    """Parse a declaration. Each variable comes with the count in its `%r<count>`, or else zero."""
    kind = _attributes(tokens, extern)
    found = [_declarator(tokens, kind)]
    while tokens.accept(","):
        found.append(_declarator(tokens, kind))
    tokens.expect(";")
    return found


def parameter_list(tokens: TokenCursor) -> tuple[Variable, ...]:
    found: list[Variable] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if found:
                tokens.expect(",")
            found.append(_declarator(tokens, _attributes(tokens, extern=False))[0])
    return tuple(found)


def _attributes(tokens: TokenCursor, extern: bool) -> Variable:
    if tokens.next not in SPACES:
        raise tokens.unexpected("a state space such as `.param`")
    line, space = tokens.line, tokens.take()[1:]
    type_, components, align, pointer = "", 1, 1, False
    while tokens.next.startswith("."):
        word = tokens.take()[1:]
        if word == "align":
            stated = tokens.integer()
            # After `.ptr`, it is the alignment of what the parameter points to.
            align = align if pointer else stated
        elif word == "attribute":
            skip_parentheses(tokens)
        elif word in ("v2", "v4", "v8"):
            components = int(word[1:])
        elif word in TYPE_BITS:
            type_ = word
        elif word == "ptr":
            pointer = True
        elif not pointer:
            raise PtxError(f"`.{word}` is not a type", line)
    if not type_:
        raise tokens.unexpected("a type")
    align = max(align, TYPE_BITS[type_] // 8 * components)
    return Variable("", space, type_, components, (), align, extern, pointer, line=line)


def skip_parentheses(tokens: TokenCursor) -> None:
    tokens.expect("(")
    while tokens.next and not tokens.accept(")"):
        if tokens.next == "(":
            skip_parentheses(tokens)
        else:
            tokens.take()


def _declarator(tokens: TokenCursor, kind: Variable) -> tuple[Variable, int]:
    name, count, shape = tokens.name(), 0, []
    if tokens.accept("<"):
        count = tokens.integer()
        tokens.expect(">")
    while tokens.accept("["):
        shape.append(0 if tokens.next == "]" else tokens.integer_expression())
        tokens.expect("]")
    initial: list[Initial] = []
    if tokens.accept("="):
        if kind.type.endswith("ref"):
            tokens.skip_braces()
        else:
            initial = _initializer(tokens, [*shape, kind.components] if kind.components > 1 else shape)
        if shape and not shape[0]:
            shape[0] = -(-len(initial) // max(1, prod(shape[1:]) * kind.components))
    return replace(kind, name=name, shape=tuple(shape), initial=tuple(initial)), count


def _initializer(tokens: TokenCursor, shape: list[int]) -> list[Initial]:
    if not tokens.accept("{"):
        return [_initial_value(tokens)]
    values: list[Initial] = []
    row = prod(shape[1:])
    while not tokens.accept("}"):
        is_row = tokens.next == "{"
        values += _initializer(tokens, shape[1:])
        if is_row and 0 < row < _MAX_INITIAL_VALUES:
            values += [Integer(0)] * (-len(values) % row)
        if tokens.next != "}":
            tokens.expect(",")
    return values


def _initial_value(tokens: TokenCursor) -> Initial:
    if tokens.at_name:
        name = tokens.take()
        if name == "generic" and tokens.accept("("):
            name = tokens.name()
            tokens.expect(")")
        return AddressOf(name, tokens.offset())
    found = tokens.constant()
    if not (isinstance(found, Integer) and found.value and tokens.accept("(")):
        return found
    mask, masked = found.value, _initial_value(tokens)
    tokens.expect(")")
    if isinstance(masked, Integer):
        return Integer((masked.value & mask) // (mask & -mask))
    return replace(masked, mask=mask) if isinstance(masked, AddressOf) else masked
