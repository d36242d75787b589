"""Find the values of a chunked array that are wrong, or that still equal the poison value."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import ChunkedArray, IndexSet, bits_of, map_in_threads
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.poison import poison
from specrun.data.recipes import SheetRecipe
from specrun.dtypes import Scalar


class DeviceArray(ChunkedArray):
    """A chunked array that stays on a device, which screens it so that few chunks reach the host.

    Both methods return the starts of chunks. They may return too many, but never too few.
    """

    @abstractmethod
    def chunks_that_may_differ(self, expected: ChunkedArray, rule: ComparisonRule) -> Iterable[int]:
        """The chunks that may have a wrong value."""

    @abstractmethod
    def chunks_that_may_contain(self, pattern: bytes) -> Iterable[int]:
        """The chunks in which a value, or one half of a complex value, may equal these bytes."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of comparing one field of a buffer with its expected values.

    `initial` has the field's values before the first launch, or is None for an output. `sheet` is the
    spreadsheet that the expected values came from. `is_reordered` is set under `order: any`.
    """

    part: FieldView
    expected: ChunkedArray
    rule: ComparisonRule
    wrong: IndexSet
    initial: ChunkedArray | None = None
    sheet: SheetRecipe | None = None
    is_reordered: bool = False


def wrong_values(
    got: ChunkedArray, expected: ChunkedArray, rule: ComparisonRule, ignored: IndexSet | None = None
) -> IndexSet:
    """The indices at which `got` fails the rule, except for the `ignored` ones."""

    def compare_chunk(start: int) -> tuple[int, NDArray[np.bool_]]:
        return start, rule.wrong(got.chunk(start), expected.chunk(start), start)

    starts = got.chunks_that_may_differ(expected, rule) if isinstance(got, DeviceArray) else got.starts
    marked = IndexSet()
    for start, wrong in map_in_threads(compare_chunk, starts):
        marked.add(start, wrong & ~ignored.mask(start, wrong.size) if ignored else wrong)
    return marked


def poisoned_values(values: ChunkedArray, second: bool) -> IndexSet:
    """The indices of the values that equal the poison value. One half of a complex number is enough."""
    value = _poison_bits(values.scalar, second)
    starts: Iterable[int] = values.starts
    if isinstance(values, DeviceArray):
        starts = values.chunks_that_may_contain(value.tobytes())
    marked = IndexSet()
    for start in starts:
        found: NDArray[Any] = values.chunk(start).view(value.dtype) == value
        marked.add(start, found[::2] | found[1::2] if values.scalar.kind == "complex" else found)
    return marked


@cache
def _poison_bits(scalar: Scalar, second: bool) -> NDArray[Any]:
    size = scalar.size // 2 if scalar.kind == "complex" else scalar.size
    return bits_of(np.frombuffer(poison(scalar, second), f"V{size}", 1))
