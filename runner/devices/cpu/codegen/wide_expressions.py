"""Evaluate a short function of the runtime on IR values, which may be wide.

This lets one rule serve a single thread, where `python_subset` compiles it, and a whole warp. The function
may only assign to names and return, and every part of `and`, `or` and `if` is evaluated. Values keep the
widths that they are given, and comparisons are signed.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from specrun.devices.cpu.codegen.ir import I1, I32, Value
from specrun.devices.cpu.codegen.primitives import Primitive
from specrun.devices.cpu.codegen.python_subset import OPERATORS, PREDICATES, definition_of


def evaluate(function: Callable[..., Any], *arguments: Value | int) -> Value:
    """Emit a function's body for these arguments, at least one of which is a `Value`."""
    code = next(given for given in arguments if isinstance(given, Value)).code
    definition = definition_of(function)
    names = dict(zip((argument.arg for argument in definition.args.args), arguments, strict=True))

    def truth(node: ast.expr) -> Value:
        found = value(node)
        if not isinstance(found, Value):
            return code.constant(I1, bool(found))
        return found if found.type == I1 else found.ne(0)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return names[name] if name in names else function.__globals__[name]
            case ast.BinOp(left, sign, right):
                first, second = value(left), value(right)
                is_swapped = isinstance(second, Value) and not isinstance(first, Value)
                return OPERATORS[type(sign)](second.like(first) if is_swapped else first, second)
            case ast.BoolOp(sign, parts):
                return reduce(operator.and_ if isinstance(sign, ast.And) else operator.or_, map(truth, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return ~truth(operand)
            case ast.Compare(left, [comparison], [right]):
                first = value(left)
                first = first if isinstance(first, Value) else code.constant(I32, first)
                return first.compare(PREDICATES[type(comparison)], value(right))
            case ast.IfExp(test, yes, no):
                return truth(test).select(value(yes), value(no))
            case ast.Call(callee, given, []):
                known, values = value(callee), map(value, given)
                return known.emit(code, *values) if isinstance(known, Primitive) else evaluate(known, *values)
        raise SyntaxError(f"cannot be evaluated for a whole warp: {ast.unparse(node)}")

    for statement in definition.body[1:] if ast.get_docstring(definition) else definition.body:
        match statement:
            case ast.Assign([ast.Name(name)], assigned):
                names[name] = value(assigned)
            case ast.Return(ast.expr() as returned):
                result: Value = value(returned)
                return result
            case _:
                break
    raise SyntaxError(f"`{function.__name__}` may only assign to names and then return")
