"""Find the values of a column that are wrong, or that still hold the poison."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import ChunkedArray, HostArray, IndexSet, bits_of, in_turn
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.poison import poison
from specrun.data.recipes import SheetRecipe
from specrun.dtypes import Scalar


@dataclass(frozen=True, eq=False)
class Comparison:
    """A part against its expected values. `initial` is what it held at the start, if it is no output."""

    part: FieldView
    want: ChunkedArray
    rule: ComparisonRule
    wrong: IndexSet
    initial: ChunkedArray | None = None
    sheet: SheetRecipe | None = None
    is_reordered: bool = False


def wrong_values(
    got: ChunkedArray, want: ChunkedArray, rule: ComparisonRule, ignored: IndexSet | None = None
) -> IndexSet:
    def judge(start: int) -> tuple[int, NDArray[np.bool_]]:
        return start, rule.wrong(got.chunk(start), want.chunk(start), start)

    marks = IndexSet()
    for start, wrong in in_turn(judge, _chunks_in_doubt(got, want, rule)):
        marks.add(start, wrong & ~ignored.mask(start, wrong.size) if ignored else wrong)
    return marks


def _chunks_in_doubt(got: ChunkedArray, want: ChunkedArray, rule: ComparisonRule) -> Iterable[int]:
    if isinstance(got, HostArray):
        return got.starts
    from specrun.checks.gpu import chunks_that_may_differ

    return chunks_that_may_differ(got, want, rule)


def poisoned_values(column: ChunkedArray, second: bool) -> IndexSet:
    """A complex number counts if either of its halves does."""
    value = _poison_bits(column.scalar, second)
    starts: Iterable[int] = column.starts
    if not isinstance(column, HostArray):
        from specrun.checks.gpu import chunks_that_hold

        starts = chunks_that_hold(column, value.tobytes())
    marks = IndexSet()
    for start in starts:
        found: NDArray[Any] = column.chunk(start).view(value.dtype) == value
        marks.add(start, found[::2] | found[1::2] if column.scalar.kind == "complex" else found)
    return marks


@cache
def _poison_bits(scalar: Scalar, second: bool) -> NDArray[Any]:
    size = scalar.size // 2 if scalar.kind == "complex" else scalar.size
    return bits_of(np.frombuffer(poison(scalar, second), f"V{size}", 1))
