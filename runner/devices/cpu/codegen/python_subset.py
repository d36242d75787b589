"""Compile the subset of Python that the runtime is written in to LLVM IR. docs/cpu-device.md describes it.

It has 64-bit integers, structs and arrays, `if`, `while`, `for` over a `range`, and calls. Comparisons are
signed, and `and` and `or` return 0 or 1. `>>`, `//` and `%` are refused in favour of the unsigned functions
`lshr`, `udiv` and `urem`.
"""

from __future__ import annotations

import ast
import ctypes
import operator
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from specrun.devices.cpu.codegen.builder import Cell, FunctionBuilder, IrModule
from specrun.devices.cpu.codegen.ir import I64, PTR, Value, integer
from specrun.devices.cpu.codegen.native import FUNCTIONS, KINDS, NativeStruct, symbol_of
from specrun.devices.cpu.codegen.primitives import Primitive

OPERATORS: dict[type, Callable[[Value, Value], Value]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.LShift: operator.lshift},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
}
# In Python these operators are signed. The runtime needs the unsigned operations, and must ask by name.
_UNSIGNED_FUNCTIONS: dict[type, str] = {ast.RShift: "lshr", ast.FloorDiv: "udiv", ast.Mod: "urem"}
PREDICATES = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}


class _TypedValue(NamedTuple):
    """An i64, and its type in the subset: `int`, or the class of the struct or array that it points to."""

    value: Value
    kind: Any = int


@cache
def _definitions(file: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(Path(file).read_text("utf-8"))
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def definition_of(function: Callable[..., Any]) -> ast.FunctionDef:
    return _definitions(function.__code__.co_filename)[function.__name__]


def define(unit: IrModule, function: Callable[..., Any], linkage: str) -> None:
    """Add a function to an IR module. An `internal` one brings along the inlined functions that it calls."""
    if symbol_of(function) not in unit.functions:
        definition = definition_of(function)
        code = unit.define(symbol_of(function), I64, [I64] * len(definition.args.args), linkage)
        code.attributes += f" {FUNCTIONS[function]}"
        _SubsetCompiler(code, function).translate(definition)


def call(
    code: FunctionBuilder, function: Callable[..., Any], arguments: Sequence[Value], inline: bool
) -> Value:
    if inline and FUNCTIONS[function] == "alwaysinline":
        define(code.unit, function, "internal")
    return code.call(symbol_of(function), I64, *arguments)


def field(record: Value, kind: type[NativeStruct], name: str, in_kernel: bool) -> Cell:
    return Cell(I64, record.cast("inttoptr", PTR).at(kind.OFFSETS[name]), in_kernel and name in kind.FIXED)


class _SubsetCompiler:
    """Compiles the syntax tree of one function to IR."""

    def __init__(self, code: FunctionBuilder, function: Callable[..., Any]) -> None:
        self._code, self._function = code, function
        self._variables: dict[str, tuple[Cell, Any]] = {}
        self._in_kernel = code.linkage == "internal"
        self._loops: list[tuple[str, str]] = []

    def translate(self, definition: ast.FunctionDef) -> None:
        for argument, value in zip(definition.args.args, self._code.parameters, strict=True):
            kind = KINDS.get(self._function.__annotations__[argument.arg], int)
            self._assign(ast.Name(argument.arg), _TypedValue(value, kind))
        self._statements(definition.body[1:] if ast.get_docstring(definition) else definition.body)
        self._code.do("ret i64 0")

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        code = self._code
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, typed in zip(targets, [self._typed(value) for value in values], strict=True):
                    self._assign(target, typed)
            case ast.Assign(targets, value):
                typed = self._typed(value)
                for target in targets:
                    self._assign(target, typed)
            case ast.AugAssign(target, sign, value):
                self._assign(target, self._typed(ast.BinOp(target, sign, value)))
            case ast.Expr(value):
                self._typed(value)
            case ast.If(test, body, orelse):
                self._choose(test, lambda: self._statements(body), lambda: self._statements(orelse))
            case ast.While(test, body, []):
                self._loop(test, body)
            case ast.For(ast.Name() as counter, ast.Call(ast.Name("range"), limits), body, []) if (
                len(limits) < 3
            ):
                self._count(counter, limits, body)
            case ast.Return(result):
                code.do(f"ret {self._value(result or ast.Constant(0))}")
                code.start(code.label())
            case ast.Continue() | ast.Break():
                code.jump(self._loops[-1][isinstance(node, ast.Break)])
                code.start(code.label())
            case _:
                raise SyntaxError(f"not in the runtime's subset of Python: {ast.unparse(node)}")

    def _choose(self, test: ast.expr, if_true: Callable[[], None], if_false: Callable[[], None]) -> None:
        code = self._code
        yes, no, after = code.label(), code.label(), code.label()
        self._branch(test, yes, no)
        for label, emit in ((yes, if_true), (no, if_false)):
            code.start(label)
            emit()
            code.jump(after)
        code.start(after)

    def _branch(self, test: ast.expr, yes: str, no: str) -> None:
        if not isinstance(test, ast.BoolOp):
            self._code.branch(self._value(test).ne(0), yes, no)
            return
        for part in test.values[:-1]:
            further = self._code.label()
            self._branch(part, *((further, no) if isinstance(test.op, ast.And) else (yes, further)))
            self._code.start(further)
        self._branch(test.values[-1], yes, no)

    def _loop(self, test: ast.expr, body: list[ast.stmt], step: ast.stmt | None = None) -> None:
        code = self._code
        head, inside, again, after = (code.label() for _ in range(4))
        code.jump(head)
        code.start(head)
        self._branch(test, inside, after)
        code.start(inside)
        self._loops.append((again, after))
        self._statements(body)
        self._loops.pop()
        code.jump(again)
        code.start(again)
        self._statements([step] if step else [])
        code.jump(head)
        code.start(after)

    def _count(self, counter: ast.Name, limits: list[ast.expr], body: list[ast.stmt]) -> None:
        end = ast.Name(f"{counter.id}.end")
        self._assign(counter, self._typed(limits[0] if len(limits) == 2 else ast.Constant(0)))
        self._assign(end, self._typed(limits[-1]))
        step = ast.AugAssign(counter, ast.Add(), ast.Constant(1))
        self._loop(ast.Compare(counter, [ast.Lt()], [end]), body, step)

    def _assign(self, target: ast.expr, typed: _TypedValue) -> None:
        if isinstance(target, ast.Name):
            if target.id not in self._variables:
                self._variables[target.id] = (self._code.cell(I64), typed.kind)
            self._variables[target.id][0].set(typed.value)
        else:
            cell, _ = self._place(target)
            cell.set(typed.value.resize(cell.type))

    def _place(self, node: ast.expr) -> tuple[Cell, Any]:
        assert isinstance(node, ast.Attribute | ast.Subscript)
        holder, kind = self._typed(node.value)
        if isinstance(node, ast.Attribute):
            return field(holder, kind, node.attr, self._in_kernel), KINDS[kind.KIND_NAMES[node.attr]]
        size = ctypes.sizeof(kind.ITEM)
        return Cell(integer(8 * size), holder.cast("inttoptr", PTR).at(self._value(node.slice) * size)), int

    def _global(self, node: ast.expr) -> Any:
        """Return the value of a module-level name, or None for anything that is known only at run time."""
        if isinstance(node, ast.Name) and node.id not in self._variables:
            return {"min": min, "max": max}.get(node.id) or self._function.__globals__[node.id]
        if isinstance(node, ast.Attribute) and (holder := self._global(node.value)) is not None:
            return getattr(holder, node.attr)
        return None

    def _value(self, node: ast.expr) -> Value:
        return self._typed(node).value

    def _typed(self, node: ast.expr) -> _TypedValue:
        code = self._code
        known = node.value if isinstance(node, ast.Constant) else self._global(node)
        if isinstance(known, int):
            return _TypedValue(code.constant(I64, known))
        if known is not None:
            assert callable(known)
            symbol, parameters = symbol_of(known), [I64] * known.__code__.co_argcount
            code.unit.declare(symbol, I64, parameters)
            return _TypedValue(Value(code, PTR, f'@"{symbol}"').cast("ptrtoint", I64))
        match node:
            case ast.Attribute(holder, "address"):
                return _TypedValue(self._value(holder))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                cell, kind = self._variables[node.id] if isinstance(node, ast.Name) else self._place(node)
                return _TypedValue(cell.get().resize(I64), kind)
            case ast.BinOp(_, sign, _) if name := _UNSIGNED_FUNCTIONS.get(type(sign)):
                raise SyntaxError(f"use the unsigned function `{name}` in place of: {ast.unparse(node)}")
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return _TypedValue(OPERATORS[type(sign)](self._value(left), self._value(right)))
            case ast.UnaryOp(ast.Not(), operand):
                return _TypedValue(self._value(operand).eq(0).resize(I64))
            case ast.UnaryOp(ast.Invert() | ast.USub() as unary, operand):
                return _TypedValue(
                    ~self._value(operand) if isinstance(unary, ast.Invert) else -self._value(operand)
                )
            case ast.Compare(left, [comparison], [right]) if type(comparison) in PREDICATES:
                truth = self._value(left).compare(PREDICATES[type(comparison)], self._value(right))
                return _TypedValue(truth.resize(I64))
            case ast.BoolOp():
                return self._typed(ast.IfExp(node, ast.Constant(1), ast.Constant(0)))
            case ast.IfExp(test, yes, no):
                result = ast.Name(code.label())
                self._choose(
                    test,
                    lambda: self._assign(result, self._typed(yes)),
                    lambda: self._assign(result, self._typed(no)),
                )
                return self._typed(result)
            case ast.Call(callee, arguments, []):
                return self._call(callee, [self._value(argument) for argument in arguments])
        raise SyntaxError(f"not in the runtime's subset of Python: {ast.unparse(node)}")

    def _call(self, callee: ast.expr, arguments: list[Value]) -> _TypedValue:
        code, known = self._code, self._global(callee)
        if known is None:
            assert isinstance(callee, ast.Attribute) and callee.attr == "after"
            record, kind = self._typed(callee.value)
            return _TypedValue(record + arguments[0] * kind.SIZE, kind)
        if isinstance(known, type):
            return _TypedValue(arguments[0], known)
        if isinstance(known, Primitive):
            result = known.emit(code, *arguments)
            return _TypedValue(code.constant(I64, 0) if result is None else result)
        if known in (min, max):
            return _TypedValue(arguments[0].intrinsic(f"s{known.__name__}", arguments[1]))
        result = call(code, known, arguments, inline=self._in_kernel)
        return _TypedValue(result, KINDS.get(known.__annotations__["return"], int))
