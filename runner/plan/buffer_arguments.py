"""Buffers as arguments: which one a formula names, and whether the kernel reads it as what it is."""

from __future__ import annotations

from specrun.data.buffers import Pointer
from specrun.data.dataset import Dataset
from specrun.dtypes import DType, Scalar, base_type
from specrun.formula.evaluate import condition
from specrun.formula.nodes import Conditional, Node
from specrun.formula.scope import Scope
from specrun.formula.syntax import Formula, parse
from specrun.formula.views import as_view
from specrun.kernels.module import PointerType
from specrun.plan.type_checks import SAME_STRUCT, element_disagreement
from specrun.results import mistake


def chosen(formula: Formula, dataset: Dataset, scope: Scope) -> Formula:
    """See through `a if step % 2 else b`, and through a word that is a buffer's name."""
    while isinstance(root := formula.root, Conditional):
        is_true = condition(_part(formula, root.condition), scope)
        formula = _part(formula, root.then if is_true else root.otherwise)
    name = formula.as_name
    if name and name not in dataset.items and name not in dataset.lets and name in scope.names:
        word = scope.names[name]
        if isinstance(word, str) and word in dataset.items:
            return parse(word, formula.position)
    return formula


def _part(formula: Formula, node: Node) -> Formula:
    return parse(formula.text[slice(*node.span)], formula.where(node.span))


def names_memory(formula: Formula, dataset: Dataset) -> bool:
    """Whether it is a buffer or a run of one. One element, `x[0]`, is a number unless a pointer is due."""
    if formula.as_name:
        return formula.as_name in dataset.items
    view = as_view(formula) if formula.names else None
    return view is not None and view.name in dataset.items and ":" in formula.text


def check_pointee(
    formula: Formula, pointer: Pointer, ours: DType, theirs: PointerType, taker: str, dataset: Dataset
) -> None:
    """`taker` names the parameter or field that has the type `theirs`."""
    pointee = theirs.pointee
    if pointee is None or _is_bytes_for_text(ours, pointee):
        return
    if why := element_disagreement(ours, pointee):
        mend = (
            f"Give `{pointer.buffer}` the type {pointee.name}. If this is meant, write `{{cast: {formula}}}`."
        )
        title = f"`{formula}` holds {ours.name}, but {taker} points to {pointee.name}"
        if ours.name == pointee.name:
            title, mend = f"`{formula}` does not hold the kernel's own `{ours.name}`", SAME_STRUCT
        raise mistake(title, formula.position, mend, detail=why.detail)
    inner = base_type(pointee)
    if isinstance(inner, PointerType) and inner.pointee:
        for relocation in dataset.buffers[pointer.buffer].relocations:
            if isinstance(relocation.target, Pointer):
                _check_entry(formula, relocation.target, inner.pointee, taker, dataset)


def _check_entry(table: Formula, entry: Pointer, theirs: DType, taker: str, dataset: Dataset) -> None:
    ours = dataset.items[entry.buffer].type
    if not _is_bytes_for_text(ours, theirs) and (why := element_disagreement(ours, theirs)):
        title = f"`{table}` points at `{entry.buffer}`, which holds {ours.name}, "
        title += f"but {taker} leads to {theirs.name}"
        mend = f"Give `{entry.buffer}` the type {theirs.name}. If this is meant, write `{{cast: {table}}}`."
        raise mistake(title, table.position, mend, detail=why.detail)


def _is_bytes_for_text(ours: DType, theirs: DType) -> bool:
    """Plain `char` has no agreed sign."""
    return isinstance(theirs, Scalar) and theirs.ctype == "char" and base_type(ours).name in ("i8", "u8")
