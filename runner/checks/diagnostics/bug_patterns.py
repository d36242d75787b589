"""Recognize the patterns that common bugs leave in the positions and values of wrong results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.diagnostics.formatting import show_values
from specrun.checks.diagnostics.launch_mistakes import last_launch_given
from specrun.checks.outputs.chunked_arrays import IndexSet, Indices
from specrun.checks.outputs.snapshot import FieldView
from specrun.plan.model import Launch
from specrun.results import counted
from specrun.values import decode

_SAMPLE = 1024
# Fewer values than this fit almost any pattern by chance.
_MIN_VALUES = 3


@dataclass(frozen=True)
class WrongPositions:
    """The positions of a field's wrong values, and the last launch that had its buffer as an argument."""

    part: FieldView
    marked: IndexSet
    launch: Launch | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.part.values.shape

    @property
    def is_one_run(self) -> bool:
        return self.marked.last - self.marked.first + 1 == self.marked.count

    @cached_property
    def box(self) -> list[range]:
        """The bounding box of the wrong values, as a range for each axis."""
        low, high = list(self.shape), [0] * len(self.shape)
        for indices in self.marked:
            for axis, along in enumerate(np.unravel_index(indices, self.shape)):
                low[axis], high[axis] = min(low[axis], int(along.min())), max(high[axis], int(along.max()))
        return [range(first, last + 1) for first, last in zip(low, high, strict=True)]

    def text(self, flat: int) -> str:
        return self.part.locate(flat)[1]


def position_pattern(part: FieldView, marked: IndexSet, launches: Sequence[Launch]) -> Iterator[str]:
    """Yield a sentence about where the marked values are, unless they are a single value or all."""
    if 1 < marked.count < part.values.size:
        positions = WrongPositions(part, marked, last_launch_given(part.item.name, launches))
        yield next(filter(None, (pattern(positions) for pattern in _POSITION_PATTERNS)))


def _blocks(positions: WrongPositions) -> str | None:
    launch, size = positions.launch, positions.part.values.size
    if not launch or len(positions.shape) != 1 or size != prod(positions.part.item.shape):
        return None
    block, first, last = prod(launch.block), positions.marked.first, positions.marked.last
    blocks, span = -(-size // block), f"from {positions.text(first)} to {positions.text(last)}"
    if blocks != prod(launch.grid) or blocks == 1 or block == 1:
        return None
    if first // block == blocks - 1:
        return f"They are all in the last block of {block:,} threads, {span}."
    if positions.is_one_run and (first, last) == (block, size - 1):
        return f"That is all but the first block of {block:,} threads: does the index use `blockIdx`?"
    if first // block == last // block:
        return f"They are all in block {first // block:,}, {span}."
    return None


def _run(positions: WrongPositions) -> str | None:
    marked = positions.marked
    if not positions.is_one_run:
        return None
    which = (
        "the last" if marked.last == positions.part.values.size - 1 else "" if marked.first else "the first"
    )
    amount = f"{which} {marked.count:,}" if which else f"{marked.count:,} in a row"
    return f"They are {amount}, from {positions.text(marked.first)} to {positions.text(marked.last)}."


def _box(positions: WrongPositions) -> str | None:
    if len(positions.shape) < 2 or prod(map(len, positions.box)) != positions.marked.count:
        return None
    names = ("row", "column") if len(positions.shape) == 2 else [f"axis {n}: index" for n in range(64)]
    spans = []
    for name, span, length in zip(names, positions.box, positions.shape, strict=False):
        if len(span) == 1 < length:
            spans.append(f"{name} {span[0]}{' (the last)' if span[0] == length - 1 else ''}")
        elif len(span) < length:
            spans.append(f"{name}{'s' if len(positions.shape) == 2 else ''} {span[0]} to {span[-1]}")
    return f"They fill {', '.join(spans)}."


def _border(positions: WrongPositions) -> str | None:
    axes = [axis for axis, length in enumerate(positions.shape) if length > 4]
    if len(axes) < len(positions.shape) - 1 or not axes:
        return None
    depth = 0
    for indices in positions.marked:
        along = np.unravel_index(indices, positions.shape)
        inward = [np.minimum(along[axis], positions.shape[axis] - 1 - along[axis]) for axis in axes]
        depth = max(depth, int(np.min(inward, axis=0).max()) + 1)
    lengths = [positions.shape[axis] for axis in axes]
    inside = prod(max(length - 2 * depth, 0) for length in lengths) * prod(positions.shape) // prod(lengths)
    if (depth > 1 and 4 * depth > min(lengths)) or 4 * positions.marked.count < prod(
        positions.shape
    ) - inside:
        return None
    where = "at the two ends" if len(axes) == 1 else "on the border"
    return f"They are all {where}, within {counted(depth, 'value')} of the edge."


def _every_nth(positions: WrongPositions) -> str | None:
    marked, step = positions.marked, 0
    first = marked.first
    for indices in marked:
        step = gcd(step, int(np.gcd.reduce(indices - first)))
    if step < 2 or marked.count < _MIN_VALUES:
        return None
    if marked.count == (marked.last - first) // step + 1:
        span = f"from {positions.text(first)} to {positions.text(marked.last)}"
        return f"They are every {_ordinal(step)} value, {span}."
    if marked.count < 8:
        return None
    return f"They are a multiple of {step:,} apart, from {positions.text(first)} on."


def _same_threads(positions: WrongPositions) -> str | None:
    """Recognize wrong values that belong to the same few threads of every warp or block."""
    for period in dict.fromkeys((32, prod(positions.launch.block) if positions.launch else 32)):
        hits = sum(np.bincount(indices % period, minlength=period) for indices in positions.marked)
        lanes = np.flatnonzero(hits)
        is_regular = np.asarray(hits)[lanes].min() >= max(
            positions.part.values.size // period - 1, _MIN_VALUES
        )
        if is_regular and lanes[-1] - lanes[0] + 1 == lanes.size < period:
            return f"They are at positions {lanes[0]} to {lanes[-1]} of every {period} values."
    return None


def _scattered(positions: WrongPositions) -> str:
    first, last = positions.text(positions.marked.first), positions.text(positions.marked.last)
    return f"The first is at {first}, and the last at {last}."


_POSITION_PATTERNS: tuple[Callable[[WrongPositions], str | None], ...] = (
    *(_blocks, _box, _run, _every_nth, _border, _same_threads),
    _scattered,
)


def _ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{suffix}"


def value_pattern(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence about what the wrong values look like, if they fit a known pattern."""
    if comparison.wrong.count >= 2:
        indices = comparison.wrong.sample(_SAMPLE)
        got = comparison.part.values.at(indices)
        if found := next(
            filter(None, (pattern(comparison, indices, got) for pattern in _VALUE_PATTERNS)), None
        ):
            yield found


def _comes_from(comparison: Comparison, got: NDArray[Any], sources: Indices) -> bool:
    """Whether the values equal the ones expected at `sources`. A few sources may be out of range."""
    inside = (sources >= 0) & (sources < comparison.expected.size)
    if inside.sum() < max(2, 0.6 * inside.size):
        return False
    misses = comparison.rule.wrong(got[inside], comparison.expected.at(sources[inside]), sources[inside])
    return bool(misses.sum() <= misses.size // 10)


def _one_value(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    scalar = comparison.rule.scalar
    (first,) = show_values(scalar, got[:1])
    for chunk in comparison.wrong:
        numbers, one = decode(scalar, comparison.part.values.at(chunk)), decode(scalar, got[:1])
        if not (np.isnan(numbers) if first == "nan" else numbers == one).all():
            return None
    return f"All of them are {'NaN' if first == 'nan' else first}."


def _transposed(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    shape = comparison.part.values.shape
    if len(shape) < 2 or min(shape[-2:]) < 2:
        return None
    rows, columns = shape[-2:]
    within = indices % (rows * columns)
    for height, width in ((rows, columns), (columns, rows)):
        if _comes_from(comparison, got, indices - within + within % height * width + within // height):
            return "The result looks transposed: rows and columns have changed places."
    return None


def _shifted(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    shape = comparison.part.values.shape
    for step, unit in ((1, ""), *([(shape[-1], " row")] if len(shape) > 1 else [])):
        for sign, side in ((1, "after"), (-1, "before")):
            if _comes_from(comparison, got, indices + sign * step):
                return f"The result looks shifted by one{unit}: each has the value expected just {side} it."
    return None


def _reversed(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    is_reversed = _comes_from(comparison, got, comparison.expected.size - 1 - indices)
    return "The result looks reversed." if is_reversed else None


def _scaled_or_offset(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    scalar = comparison.rule.scalar
    if scalar.kind not in ("int", "uint", "float") or indices.size < _MIN_VALUES:
        return None
    got_numbers, expected_numbers = (
        decode(scalar, side).astype(float) for side in (got, comparison.expected.at(indices))
    )
    with np.errstate(all="ignore"):
        ratio, gap = got_numbers / expected_numbers, got_numbers - expected_numbers
        if not np.isfinite(gap).all() or np.ptp(expected_numbers) == 0:
            return None
        if np.isfinite(ratio).all() and np.ptp(ratio) < 1e-3 * min(abs(ratio[0] - 1), abs(ratio[0])):
            return f"Each looks like the expected value times {np.median(ratio):.6g}."
        if np.ptp(gap) < 1e-3 * abs(gap[0]):
            return f"Each looks too {'high' if gap[0] > 0 else 'low'} by {abs(np.median(gap)):.6g}."
    return None


_VALUE_PATTERNS = (_one_value, _transposed, _shifted, _reversed, _scaled_or_offset)
