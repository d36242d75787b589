"""Resolves an argument to a buffer, and checks the buffer's type against the kernel's pointer type."""

from __future__ import annotations

from specrun.data.buffers import Pointer
from specrun.data.dataset import Dataset
from specrun.dtypes import QUANTIZED, DType, Scalar, Struct, base_type, leaves
from specrun.formula.evaluation.evaluate import evaluate_condition
from specrun.formula.evaluation.views import as_view
from specrun.formula.parsing.formula import Formula, parse
from specrun.formula.parsing.nodes import Conditional, Node, size_query_subject, split_accessors
from specrun.formula.scope import Scope
from specrun.kernels.module import PointerType
from specrun.plan.type_checks import SAME_STRUCT, element_mismatch
from specrun.results import mistake


def resolve_buffer(formula: Formula, dataset: Dataset, scope: Scope) -> Formula:
    """Resolve `a if step % 2 else b`, or a param whose value is a buffer's name, to the buffer's formula."""
    while isinstance(root := formula.root, Conditional):
        is_true = evaluate_condition(_part(formula, root.condition), scope)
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
    """Whether a formula names a buffer or a slice of one. A single element, `x[0]`, counts as a number."""
    if formula.as_name:
        return formula.as_name in dataset.items
    view = as_view(formula) if formula.names else None
    if view is None or view.name not in dataset.items or ":" not in formula.text:
        return False
    is_struct = isinstance(base_type(dataset.items[view.name].type), Struct)
    return is_struct or not any(map(size_query_subject, split_accessors(formula.root)[1]))


def check_pointee(
    formula: Formula,
    pointer: Pointer,
    spec_type: DType,
    kernel_type: PointerType,
    receiver: str,
    dataset: Dataset,
) -> None:
    """Check a buffer's type against a pointer type. `receiver` names the parameter or field in messages."""
    pointee = kernel_type.pointee
    if pointee is None or _is_taken_as_bytes(spec_type, pointee):
        return
    if why := element_mismatch(spec_type, pointee):
        mend = (
            f"Give `{pointer.buffer}` the type {pointee.name}. If this is meant, write `{{cast: {formula}}}`."
        )
        title = f"`{formula}` holds {spec_type.name}, but {receiver} points to {pointee.name}"
        if spec_type.name == pointee.name:
            title, mend = f"`{formula}` does not hold the kernel's own `{spec_type.name}`", SAME_STRUCT
        raise mistake(title, formula.position, mend, detail=why.detail)
    inner = base_type(pointee)
    if isinstance(inner, PointerType) and inner.pointee:
        for relocation in dataset.buffers[pointer.buffer].relocations:
            if isinstance(relocation.target, Pointer):
                _check_entry(formula, relocation.target, inner.pointee, receiver, dataset)


def _check_entry(table: Formula, entry: Pointer, kernel_type: DType, receiver: str, dataset: Dataset) -> None:
    spec_type = dataset.items[entry.buffer].type
    if not _is_taken_as_bytes(spec_type, kernel_type) and (why := element_mismatch(spec_type, kernel_type)):
        title = f"`{table}` points at `{entry.buffer}`, which holds {spec_type.name}, "
        title += f"but {receiver} leads to {kernel_type.name}"
        mend = (
            f"Give `{entry.buffer}` the type {kernel_type.name}. If this is meant, write `{{cast: {table}}}`."
        )
        raise mistake(title, table.position, mend, detail=why.detail)


def _is_taken_as_bytes(spec_type: DType, kernel_type: DType) -> bool:
    """Whether a kernel takes the values as plain bytes or words.

    A `char*` fits bytes of either sign, since C leaves that of `char` open. Any integers fit quantized
    values.
    """
    if spec_type.name in QUANTIZED:
        return all(scalar.kind in ("int", "uint") for _, scalar in leaves(kernel_type))
    return (
        isinstance(kernel_type, Scalar)
        and kernel_type.ctype == "char"
        and base_type(spec_type).name in ("i8", "u8")
    )
