"""Spot the shapes that common bugs leave: in where the bad values lie, and in what they are."""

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
_FEWEST = 3


@dataclass(frozen=True)
class WrongPositions:
    """The marked values of a part, and the last launch that was given its buffer."""

    part: FieldView
    marks: IndexSet
    launch: Launch | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.part.column.shape

    @property
    def is_one_run(self) -> bool:
        return self.marks.last - self.marks.first + 1 == self.marks.count

    @cached_property
    def box(self) -> list[range]:
        """For each axis, the range that the marks lie in."""
        low, high = list(self.shape), [0] * len(self.shape)
        for indices in self.marks:
            for axis, along in enumerate(np.unravel_index(indices, self.shape)):
                low[axis], high[axis] = min(low[axis], int(along.min())), max(high[axis], int(along.max()))
        return [range(first, last + 1) for first, last in zip(low, high, strict=True)]

    def text(self, flat: int) -> str:
        return self.part.place(flat)[1]


def places_pattern(part: FieldView, marks: IndexSet, launches: Sequence[Launch]) -> Iterator[str]:
    if 1 < marks.count < part.column.size:
        places = WrongPositions(part, marks, last_launch_given(part.item.name, launches))
        yield next(filter(None, (pattern(places) for pattern in _PLACES)))


def _blocks(places: WrongPositions) -> str | None:
    launch, size = places.launch, places.part.column.size
    if not launch or len(places.shape) != 1 or size != prod(places.part.item.shape):
        return None
    block, first, last = prod(launch.block), places.marks.first, places.marks.last
    blocks, span = -(-size // block), f"from {places.text(first)} to {places.text(last)}"
    if blocks != prod(launch.grid) or blocks == 1 or block == 1:
        return None
    if first // block == blocks - 1:
        return f"They are all in the last block of {block:,} threads, {span}."
    if places.is_one_run and (first, last) == (block, size - 1):
        return f"That is all but the first block of {block:,} threads: does the index use `blockIdx`?"
    if first // block == last // block:
        return f"They are all in block {first // block:,}, {span}."
    return None


def _run(places: WrongPositions) -> str | None:
    marks = places.marks
    if not places.is_one_run:
        return None
    which = "the last" if marks.last == places.part.column.size - 1 else "" if marks.first else "the first"
    amount = f"{which} {marks.count:,}" if which else f"{marks.count:,} in a row"
    return f"They are {amount}, from {places.text(marks.first)} to {places.text(marks.last)}."


def _box(places: WrongPositions) -> str | None:
    if len(places.shape) < 2 or prod(map(len, places.box)) != places.marks.count:
        return None
    names = ("row", "column") if len(places.shape) == 2 else [f"axis {n}: index" for n in range(64)]
    spans = []
    for name, span, length in zip(names, places.box, places.shape, strict=False):
        if len(span) == 1 < length:
            spans.append(f"{name} {span[0]}{' (the last)' if span[0] == length - 1 else ''}")
        elif len(span) < length:
            spans.append(f"{name}{'s' if len(places.shape) == 2 else ''} {span[0]} to {span[-1]}")
    return f"They fill {', '.join(spans)}."


def _border(places: WrongPositions) -> str | None:
    axes = [axis for axis, length in enumerate(places.shape) if length > 4]
    if len(axes) < len(places.shape) - 1 or not axes:
        return None
    depth = 0
    for indices in places.marks:
        along = np.unravel_index(indices, places.shape)
        inward = [np.minimum(along[axis], places.shape[axis] - 1 - along[axis]) for axis in axes]
        depth = max(depth, int(np.min(inward, axis=0).max()) + 1)
    lengths = [places.shape[axis] for axis in axes]
    inside = prod(max(length - 2 * depth, 0) for length in lengths) * prod(places.shape) // prod(lengths)
    if (depth > 1 and 4 * depth > min(lengths)) or 4 * places.marks.count < prod(places.shape) - inside:
        return None
    where = "at the two ends" if len(axes) == 1 else "on the border"
    return f"They all lie {where}, within {counted(depth, 'value')} of the edge."


def _every_nth(places: WrongPositions) -> str | None:
    marks, step = places.marks, 0
    first = marks.first
    for indices in marks:
        step = gcd(step, int(np.gcd.reduce(indices - first)))
    if step < 2 or marks.count < _FEWEST:
        return None
    if marks.count == (marks.last - first) // step + 1:
        return (
            f"They are every {_ordinal(step)} value, from {places.text(first)} to {places.text(marks.last)}."
        )
    if marks.count < 8:
        return None
    return f"They lie a multiple of {step:,} apart, from {places.text(first)} on."


def _lanes(places: WrongPositions) -> str | None:
    """The same few threads of each warp or block."""
    for period in dict.fromkeys((32, prod(places.launch.block) if places.launch else 32)):
        hits = sum(np.bincount(indices % period, minlength=period) for indices in places.marks)
        lanes = np.flatnonzero(hits)
        is_regular = np.asarray(hits)[lanes].min() >= max(places.part.column.size // period - 1, _FEWEST)
        if is_regular and lanes[-1] - lanes[0] + 1 == lanes.size < period:
            return f"They are at places {lanes[0]} to {lanes[-1]} of every {period} values."
    return None


def _scattered(places: WrongPositions) -> str:
    first, last = places.text(places.marks.first), places.text(places.marks.last)
    return f"The first is at {first}, and the last at {last}."


_PLACES: tuple[Callable[[WrongPositions], str | None], ...] = (
    *(_blocks, _box, _run, _every_nth, _border, _lanes),
    _scattered,
)


def _ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{suffix}"


def values_pattern(comparison: Comparison) -> Iterator[str]:
    if comparison.wrong.count >= 2:
        indices = comparison.wrong.sample(_SAMPLE)
        got = comparison.part.column.at(indices)
        if found := next(filter(None, (pattern(comparison, indices, got) for pattern in _VALUES)), None):
            yield found


def _comes_from(comparison: Comparison, got: NDArray[Any], sources: Indices) -> bool:
    """Whether the values are those expected at other indices. A few may have come from beyond the ends."""
    inside = (sources >= 0) & (sources < comparison.want.size)
    if inside.sum() < max(2, 0.6 * inside.size):
        return False
    misses = comparison.rule.wrong(got[inside], comparison.want.at(sources[inside]), sources[inside])
    return bool(misses.sum() <= misses.size // 10)


def _one_value(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    scalar = comparison.rule.scalar
    (first,) = show_values(scalar, got[:1])
    for chunk in comparison.wrong:
        numbers, one = decode(scalar, comparison.part.column.at(chunk)), decode(scalar, got[:1])
        if not (np.isnan(numbers) if first == "nan" else numbers == one).all():
            return None
    if first == "nan" and comparison.initial is None:
        return "All of them are NaN. An output starts as NaN: if the kernel adds to it, give it `fill: 0`."
    return f"All of them are {first}."


def _transposed(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    shape = comparison.part.column.shape
    if len(shape) < 2 or min(shape[-2:]) < 2:
        return None
    rows, columns = shape[-2:]
    within = indices % (rows * columns)
    for height, width in ((rows, columns), (columns, rows)):
        if _comes_from(comparison, got, indices - within + within % height * width + within // height):
            return "The result looks transposed: rows and columns have changed places."
    return None


def _shifted(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    shape = comparison.part.column.shape
    for step, unit in ((1, ""), *([(shape[-1], " row")] if len(shape) > 1 else [])):
        for sign, side in ((1, "after"), (-1, "before")):
            if _comes_from(comparison, got, indices + sign * step):
                return f"The result looks shifted by one{unit}: each holds the value expected just {side} it."
    return None


def _reversed(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    is_reversed = _comes_from(comparison, got, comparison.want.size - 1 - indices)
    return "The result looks reversed." if is_reversed else None


def _scaled_or_offset(comparison: Comparison, indices: Indices, got: NDArray[Any]) -> str | None:
    scalar = comparison.rule.scalar
    if scalar.kind not in ("int", "uint", "float") or indices.size < _FEWEST:
        return None
    ours, theirs = (decode(scalar, side).astype(float) for side in (got, comparison.want.at(indices)))
    with np.errstate(all="ignore"):
        ratio, gap = ours / theirs, ours - theirs
        if not np.isfinite(gap).all() or np.ptp(theirs) == 0:
            return None
        if np.isfinite(ratio).all() and np.ptp(ratio) < 1e-3 * min(abs(ratio[0] - 1), abs(ratio[0])):
            return f"Each looks like the expected value times {np.median(ratio):.6g}."
        if np.ptp(gap) < 1e-3 * abs(gap[0]):
            return f"Each looks too {'high' if gap[0] > 0 else 'low'} by {abs(np.median(gap)):.6g}."
    return None


_VALUES = (_one_value, _transposed, _shifted, _reversed, _scaled_or_offset)
