"""Guess from a Triton kernel's source what it does with each parameter. Its signature has no types."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from specrun.kernels.module import ModuleSource
from specrun.kernels.triton.compile import ask_triton, capability_for
from specrun.kernels.triton.messages import KernelDescription, TritonRequest
from specrun.kernels.triton.outline import kernels_in, parse_python
from specrun.results import mistake, suggest
from specrun.target import cpu_target

# These return a pointer into the memory of their first argument.
_DERIVE_POINTERS = ("make_block_ptr", "make_tensor_descriptor", "advance", "multiple_of", "max_contiguous")


@dataclass
class TritonUsage:
    """What a kernel does with its parameters.

    `tiles` has, for each axis of the grid that is used, the parameters that its program id is multiplied by.
    `bounds` has the parameters that an index is compared with, by the axes that the index depends on.
    """

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    tiles: dict[int, list[str]] = field(default_factory=dict)
    bounds: dict[frozenset[int], list[str]] = field(default_factory=dict)

    def direction(self, name: str) -> str:
        """`input`, `output` or `both` for a pointer, and empty for any other parameter."""
        if name in self.written:
            return "both" if name in self.read else "output"
        return "input" if name in self.read else ""


def read_triton_kernel(source: ModuleSource, name: str) -> tuple[KernelDescription, TritonUsage]:
    known, target = kernels_in(source), cpu_target()
    if name not in known:
        raise mistake(f"`{source.origin.file}` has no kernel `{name}`", None, suggest(name, known, "kernels"))
    request = TritonRequest(source, name, target, capability_for(source, target), known[name])
    kernel, usage = ask_triton(request).description, TritonUsage()
    functions = functions_in(source)
    for function in functions.values():
        if source.place(function.lineno) == kernel.position:
            _UsageReader(functions, usage, {each: each for each in kernel.parameters}).visit(function)
    return kernel, usage


def functions_in(source: ModuleSource) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in ast.walk(parse_python(source)) if isinstance(node, ast.FunctionDef)}


class _UsageReader(ast.NodeVisitor):
    """Follows parameters and program ids through one function's assignments and calls."""

    def __init__(
        self, functions: Mapping[str, ast.FunctionDef], usage: TritonUsage, bases: dict[str, str]
    ) -> None:
        self._functions, self._usage = functions, usage
        # For each variable, the parameter that it is an offset from, and the grid axes that it depends on.
        self._bases = bases
        self._axes: dict[str, frozenset[int]] = {}

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._functions = {name: each for name, each in self._functions.items() if each is not node}
        for statement in node.body:
            self.visit(statement)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        for name in (target.id for target in node.targets if isinstance(target, ast.Name)):
            self._bases[name], self._axes[name] = self._base(node.value), self._axes_of(node.value)

    def visit_For(self, node: ast.For) -> None:
        if isinstance(node.target, ast.Name):
            self._axes[node.target.id] = self._axes_of(node.iter)
        self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> None:
        self.generic_visit(node)
        for index, factor in ((node.left, node.right), (node.right, node.left)):
            if isinstance(node.op, ast.Mult) and isinstance(factor, ast.Name) and self._base(factor):
                for axis in self._axes_of(index):
                    self._usage.tiles.setdefault(axis, []).append(self._base(factor))

    def visit_Compare(self, node: ast.Compare) -> None:
        self.generic_visit(node)
        if isinstance(node.ops[0], ast.Lt | ast.GtE) and (bound := self._base(node.comparators[0])):
            self._usage.bounds.setdefault(self._axes_of(node.left), []).append(bound)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = _called(node)
        if name == "program_id":
            self._usage.tiles.setdefault(_axis(node), [])
        elif name in ("load", "store") or name.startswith("atomic_"):
            # A tensor descriptor has these as methods.
            owner = self._base(node.func.value) if isinstance(node.func, ast.Attribute) else ""
            pointer = {owner or self._base(_first_argument(node))}
            self._usage.read |= pointer if name != "store" else set()
            self._usage.written |= pointer if name != "load" else set()
        elif callee := self._functions.get(name):
            passed = dict(zip((each.arg for each in callee.args.args), node.args, strict=False))
            passed |= {each.arg: each.value for each in node.keywords if each.arg}
            bases = {parameter: self._base(value) for parameter, value in passed.items()}
            _UsageReader(self._functions, self._usage, bases).visit(callee)

    def _base(self, node: ast.expr | None) -> str:
        """The parameter at the start of a sum such as `x + row * stride`, or else empty."""
        match node:
            case ast.Name(name):
                return self._bases.get(name, "")
            case ast.BinOp(left, ast.Add() | ast.Sub()) | ast.Subscript(left):
                return self._base(left)
            case ast.Call() if _called(node) in _DERIVE_POINTERS or _called(node) in self._functions:
                return self._base(_first_argument(node))
        return ""

    def _axes_of(self, node: ast.expr) -> frozenset[int]:
        parts = list(ast.walk(node))
        direct = (
            _axis(each) for each in parts if isinstance(each, ast.Call) and _called(each) == "program_id"
        )
        return frozenset(direct).union(
            *(self._axes.get(each.id, ()) for each in parts if isinstance(each, ast.Name))
        )


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _first_argument(call: ast.Call) -> ast.expr | None:
    return next(iter([*call.args, *(each.value for each in call.keywords)]), None)


def _axis(call: ast.Call) -> int:
    axis = _first_argument(call)
    return axis.value if isinstance(axis, ast.Constant) and isinstance(axis.value, int) else 0
