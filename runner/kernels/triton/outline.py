"""Read a Python file without running it: find its kernels, and the statements that a kernel depends on.

Kernel files often allocate tensors and run benchmarks at the top level. Like the host code of a CUDA file,
that is left out.
"""

from __future__ import annotations

import ast
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.kernels.module import ModuleSource
from specrun.results import Position, mistake

_MAKES_A_KERNEL = re.compile(r"jit|autotune|heuristics")
# Changes to these affect a kernel although it does not name them.
_PROCESS_SETTINGS = re.compile(r"(\w+\.)?(environ|putenv|knobs)\b|sys\.(path|modules)\b")


def parse_python(source: ModuleSource) -> ast.Module:
    try:
        compile(source.code, source.origin.file, "exec", dont_inherit=True)
        return ast.parse(source.code)
    except (SyntaxError, ValueError) as error:
        line, column = getattr(error, "lineno", 0) or 1, max(getattr(error, "offset", 0) or 0, 0)
        title = f"this is not valid Python: {getattr(error, 'msg', error)}"
        raise mistake(title, source.place(line, column), kind="compile") from None


def kernels_in(source: ModuleSource) -> dict[str, Position]:
    """The top-level names that a decorator, or a call such as `triton.autotune(...)(f)`, makes a kernel."""
    found = {}
    for node in (node for statement in parse_python(source).body for node in _at_top_level(statement)):
        match node:
            case ast.FunctionDef() if any(map(_makes_a_kernel, node.decorator_list)):
                found[node.name] = source.place(node.lineno)
            case ast.Assign([ast.Name(name)], ast.Call() as call) if _makes_a_kernel(call):
                found[name] = source.place(node.lineno)
    return found


def _makes_a_kernel(node: ast.expr) -> bool:
    while isinstance(node, ast.Call):
        node = node.func
    name = node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
    return bool(_MAKES_A_KERNEL.search(name))


def _at_top_level(node: ast.AST) -> Iterator[ast.AST]:
    """A statement and its parts, without the insides of functions and classes."""
    yield node
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _at_top_level(child)


@dataclass(frozen=True)
class _TopLevelStatement:
    """A statement with the global names that it uses. `reads_later` are those in its functions' bodies."""

    node: ast.stmt
    writes: set[str]
    reads: set[str]
    reads_later: set[str]
    is_always_needed: bool


def statements_for(tree: ast.Module, names: set[str]) -> list[ast.stmt]:
    """The top-level statements that decide what these names mean, in the file's order."""
    statements = _analyzed([part for node in tree.body for part in _separated(node)])
    kept: set[int] = set()
    # Each entry is a name, and the number of statements that have run by the time it is read.
    pending = [(name, len(statements)) for name in names]

    def keep(index: int) -> None:
        if index not in kept:
            kept.add(index)
            pending.extend((name, index) for name in statements[index].reads)
            pending.extend((name, len(statements)) for name in statements[index].reads_later)

    for index in (index for index, each in enumerate(statements) if each.is_always_needed):
        keep(index)
    while pending:
        name, end = pending.pop()
        for index in (index for index, each in enumerate(statements[:end]) if name in each.writes):
            keep(index)
    return [statements[index].node for index in sorted(kept)]


def _separated(node: ast.stmt) -> list[ast.stmt]:
    """Make one statement for each module of an `import`, and drop what runs only in a script."""
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return node.orelse
    return [node]


def _analyzed(nodes: list[ast.stmt]) -> list[_TopLevelStatement]:
    imports = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.alias))
    imported = {(alias.asname or alias.name).partition(".")[0] for alias in imports}
    changed_by_calling: dict[str, set[str]] = {}
    changes_arguments: set[str] = set()
    found = []
    for node in nodes:
        table = symtable.symtable(ast.unparse(node), "", "exec")
        inner = [symbol for symbol in _inner_symbols(table) if symbol.is_global()]
        reads = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()}
        reads_later = {symbol.get_name() for symbol in inner if symbol.is_referenced()}
        writes = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
        changed = [each for part in _at_top_level(node) for each in _changed_objects(part)]
        writes |= _roots(changed, imported)
        if isinstance(node, ast.FunctionDef):
            in_body = _roots([each for part in ast.walk(node) for each in _changed_objects(part)], imported)
            if in_body & {each.arg for each in node.args.args}:
                changes_arguments.add(node.name)
            changed_by_calling[node.name] = (in_body & reads_later).union(
                (symbol.get_name() for symbol in inner if symbol.is_assigned()),
                *(changed_by_calling.get(name, ()) for name in reads_later),
            )
        for part in _at_top_level(node):
            match part:
                case ast.Expr(ast.Call(ast.Name(called), arguments)) if called in changes_arguments:
                    writes |= {each.id for each in arguments if isinstance(each, ast.Name)}
        writes = writes.union(*(changed_by_calling.get(name, ()) for name in reads))
        is_always_needed = any(_PROCESS_SETTINGS.match(ast.unparse(each)) for each in changed) or any(
            isinstance(part, ast.ImportFrom) and (part.module == "__future__" or part.names[0].name == "*")
            for part in _at_top_level(node)
        )
        found.append(_TopLevelStatement(node, writes, reads, reads_later, is_always_needed))
    return found


def _inner_symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    for child in table.get_children():
        yield from child.get_symbols()
        yield from _inner_symbols(child)


def _changed_objects(node: ast.AST) -> list[ast.expr]:
    """What a node may change in place: `x.a` or `x[k]` that it assigns, or `x.method` that it calls."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return [node]
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            return [method]
    return []


def _roots(changed: list[ast.expr], imported: set[str]) -> set[str]:
    """The variables that these objects belong to. A call such as `torch.manual_seed(0)` changes none."""
    roots = set()
    for whole in changed:
        node = whole
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        is_call = isinstance(whole, ast.Attribute) and isinstance(whole.ctx, ast.Load)
        if isinstance(node, ast.Name) and not (is_call and node.id in imported):
            roots.add(node.id)
    return roots
