"""Sums of products: `@`, `einsum` and `convolve`. Both their size and their running time are limited."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from specrun.formula.library.integers import checked_integer_type, magnitude, narrow
from specrun.formula.library.operands import (
    Array,
    as_integers,
    bounds,
    broadcast,
    check_memory,
    describe,
    is_integer,
    numbers,
    numbers_of_each,
    promote,
    require_choice,
)
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Value

# Limits on the multiplications in one operation. Each takes minutes, in BLAS, NumPy's loops or Python.
_MAX_BLAS_WORK = 10**13
_MAX_LOOP_WORK = 10**11
_MAX_OBJECT_WORK = 10**9
_MAX_OPERANDS = 16
_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_SUBSCRIPTS = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")


def _sum_products(
    compute: Callable[..., Any], arrays: Sequence[Array], shape: tuple[int, ...], terms: int, max_work: int
) -> Array:
    """Run `compute`, whose result has `shape` and sums `terms` products in each element."""
    check_memory(shape)
    work = prod(shape) * terms
    if not all(map(is_integer, arrays)):
        _check_work(work, max_work)
        return np.asarray(compute(*promote(*arrays)))
    largest = max(terms, 1) * prod(max(magnitude(bounds(array)), 1) for array in arrays)
    if largest <= 2**53:
        # Exact in f64, which BLAS multiplies far quicker.
        _check_work(work, max_work)
        return np.asarray(compute(*(array.astype(np.float64) for array in arrays))).astype(np.int64)
    kind = checked_integer_type((-largest, largest), shape)
    _check_work(work, _MAX_OBJECT_WORK if kind is object else _MAX_LOOP_WORK)
    return narrow(compute(*(as_integers(array, kind) for array in arrays)))


def _check_work(work: int, limit: int) -> None:
    if work > limit:
        title = f"this would take {work:,} multiplications, and a formula may take {limit:,} at a time"
        raise FormulaError(title, "Use smaller data.", kind="limit")


def matmul(a: Value, b: Value) -> Array:
    left, right = numbers(a), numbers(b)
    if not left.ndim or not right.ndim:
        raise FormulaError("`@` multiplies matrices, and has a single number here", "Use `*`.")
    inner = right.shape[-2 if right.ndim > 1 else 0]
    if left.shape[-1] != inner:
        title = f"the shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied as matrices"
        raise FormulaError(title, "The first needs as many columns as the second has rows. `b.T` transposes.")
    batch = broadcast(*(np.broadcast_to(0, array.shape[:-2]) for array in (left, right)))
    shape = (*batch, *left.shape[-2:-1], *right.shape[1:][-1:])
    return _sum_products(np.matmul, (left, right), shape, inner, _MAX_BLAS_WORK)


def convolve(a: Value, v: Value, mode: Value = "full") -> Array:
    arrays = [np.atleast_1d(numbers(value)) for value in (a, v)]
    for array in arrays:
        if array.ndim > 1 or not array.size:
            raise FormulaError(
                f"`convolve` cannot take {describe(array)}", "Give it two flat lists that are not empty."
            )
    chosen: Any = require_choice(mode, "`mode`", ("full", "same", "valid"))
    shorter, longer = sorted(array.size for array in arrays)
    return _sum_products(
        lambda x, y: np.convolve(x, y, chosen), arrays, (longer + shorter,), shorter, _MAX_LOOP_WORK
    )


def einsum(subscripts: Value, *operands: Value) -> Array:
    found = _SUBSCRIPTS.fullmatch(subscripts.replace(" ", "")) if isinstance(subscripts, str) else None
    if not found:
        raise FormulaError(
            "`einsum` starts with its subscripts in quotes", "Write `einsum('ij,jk->ik', a, b)`."
        )
    terms = found[1].split(",")
    if len(terms) != len(operands) or len(terms) > _MAX_OPERANDS:
        title = f"`{found[1]}` describes {len(terms)} operands, and there are {len(operands)}"
        raise FormulaError(title, f"Give one group of letters for each operand, {_MAX_OPERANDS} at most.")
    arrays = list(numbers_of_each(operands))
    lengths, batch = _letter_lengths(terms, arrays)
    once = [letter for letter in sorted(lengths) if found[1].count(letter) == 1]
    kept = once if found[2] is None else list(found[2].replace("...", ""))
    if len(set(kept)) < len(kept) or not set(kept) <= set(lengths):
        raise FormulaError(
            f"`{found[2]}` cannot be the result", "Use letters from before the `->`, each at most once."
        )
    shape = (*batch, *(lengths[letter] for letter in kept))
    summed = prod(length for letter, length in lengths.items() if letter not in kept)
    is_pair = len(arrays) == 2

    def compute(*alike: Array) -> Any:
        # `optimize` hands a pair to BLAS, but may convert Python's integers to 64-bit ones.
        return np.einsum(found[0], *alike, optimize=is_pair and alike[0].dtype != object)

    return _sum_products(compute, arrays, shape, summed, _MAX_LOOP_WORK * (10 if is_pair else 1))


def _letter_lengths(terms: list[str], arrays: list[Array]) -> tuple[dict[str, int], tuple[int, ...]]:
    """Return the axis length for each subscript letter, and the shape that `...` stands for."""
    lengths: dict[str, int] = {}
    batches = []
    for term, array in zip(terms, arrays, strict=True):
        head, dots, tail = term.partition("...")
        spare = array.ndim - len(head + tail)
        if spare < 0 or (spare and not dots):
            raise FormulaError(f"`{term}` does not fit {describe(array)}", "Give one letter for each axis.")
        batches.append(np.broadcast_to(0, array.shape[len(head) :][:spare]))
        named = array.shape[: len(head)] + array.shape[len(head) + spare :]
        for letter, length in zip(head + tail, named, strict=True):
            known = lengths.get(letter, 1)
            if 1 not in (known, length) and known != length:
                raise FormulaError(
                    f"`{letter}` stands for both {known} and {length}", "Check the letters and shapes."
                )
            lengths[letter] = length if known == 1 else known
    return lengths, broadcast(*batches)
