"""Remove from a comparison the wrong values that rounding explains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.comparison.compare import Comparison
from specrun.checks.outputs.chunked_arrays import CHUNK, IndexSet
from specrun.checks.outputs.snapshot import Snapshot, leaf_of
from specrun.data.domains import smallest_magnitude
from specrun.data.random_data import drawn_type
from specrun.dtypes import leaves
from specrun.explore.rounding.perturbations import MARGIN, Perturbation
from specrun.explore.rounding.references import Reference, Values, float_inputs
from specrun.results import Problem
from specrun.tolerance import smallest_step
from specrun.values import decode, float_range

Mask = NDArray[np.bool_]

# A value this many times the least normal float may have underflowed at an earlier step.
_UNDERFLOW_ROOM = 1024


def without_explained(comparison: Comparison, reference: Reference, snapshot: Snapshot) -> Comparison:
    with np.errstate(all="ignore"):
        values = _WrongValues(comparison, reference, snapshot)
        remaining = np.zeros(comparison.expected.size, bool)
        remaining[values.indices] = ~values.explained()
    wrong = IndexSet()
    for start in comparison.expected.starts:
        wrong.add(start, remaining[start : start + CHUNK])
    return replace(comparison, wrong=wrong)


def size_may_differ(reference: Reference) -> bool:
    """Whether rounding decides how many values there are, as it may in `x[a * x > 1]`."""
    size = reference.under(None).size
    return any(values.size != size for values in reference.perturbed())


class _WrongValues:
    """The wrong values of one field, with their expected values before those were rounded to its type."""

    def __init__(self, comparison: Comparison, reference: Reference, snapshot: Snapshot) -> None:
        self._comparison, self._reference, self._snapshot = comparison, reference, snapshot
        self._scalar = comparison.rule.scalar
        self.indices = np.concatenate(list(comparison.wrong))
        self._got = decode(self._scalar, comparison.part.values.at(self.indices))
        self._stored = decode(self._scalar, comparison.expected.at(self.indices))
        self._all = reference.under(None)
        self._exact = self._picked(self._all)

    def explained(self) -> Mask:
        explained = self._has_no_answer() if self._scalar.is_float else np.zeros(self.indices.size, bool)
        tests = self._float_tests() if self._scalar.is_float else self._integer_tests()
        for test in tests:
            explained |= test
            if explained.all():
                break
        return explained

    def _picked(self, values: Any) -> Values:
        values, shape = np.asarray(values), self._comparison.part.values.shape
        if values.size != self._comparison.expected.size:
            values = np.broadcast_to(values, shape)
        return np.asarray(values.reshape(-1)[self._comparison.rule.original_indices(self.indices)])

    def _integer_tests(self) -> Iterator[Mask]:
        """An integer is open to doubt if it moves at all."""
        for values in self._reference.perturbed():
            if values.shape != self._all.shape or self._comparison.is_reordered:
                yield np.asarray(not np.array_equal(values, self._all))
            else:
                yield self._picked(values) != self._exact

    def _float_tests(self) -> Iterator[Mask]:
        got, exact, precision = self._got, self._exact, self._reference.precision
        size, largest = np.abs(exact), float_range(drawn_type(self._scalar))[1]
        own = MARGIN * precision.step() * size
        tolerance = self._comparison.rule.tolerance_at(self.indices, self._stored)
        allowed = own + tolerance.atol + (tolerance.rtol + 2.0**-self._scalar.mantissa) * size
        allowed = np.where(np.isfinite(exact), allowed + smallest_step(self._scalar) + self._underflow(), 0)
        off = np.abs(got - exact)
        yield off <= allowed
        overflows = np.isinf(got) & (np.sign(got) == np.sign(exact))
        for values in self._reference.perturbed():
            if values.shape != self._all.shape:
                yield np.asarray(True)
            moved = self._picked(values)
            distance = np.abs(moved - exact)
            if self._comparison.is_reordered:
                distance = np.fmax.reduce(np.abs(values - self._all), None)
            yield off <= allowed + MARGIN * distance
            yield overflows & (
                size + own + MARGIN * distance > largest * (1 + 2.0 ** -(self._scalar.mantissa + 2))
            )
            yield np.isnan(got) & np.isnan(moved) & ~np.isnan(exact)
            # Beside a pole, as where a divisor cancels, any move makes the value collapse.
            yield (np.abs(moved) <= size / 2) & (size > 0) & (moved != 0)
        yield off <= allowed + MARGIN * self._picked(self._reference.slack())
        # Terms that overflow together may cancel in the formula's f64, but in no kernel of this precision.
        sizes = self._picked(self._reference.term_sizes())
        yield ~np.isfinite(got) & np.isfinite(sizes) & (sizes > float_range(precision.working)[1])

    def _has_no_answer(self) -> Mask:
        """Where the formula itself makes a NaN, as for 0 / 0, or overflows just as the kernel did."""
        got, is_nan = self._got, np.isnan(self._exact)
        if np.isfinite(self._stored).all():
            return np.zeros(got.size, bool)
        inputs = [values for values, _ in self._inputs()]
        if is_nan.any() and any(np.isnan(values).any() for values in inputs):
            try:
                is_nan &= np.isnan(
                    self._picked(self._reference.under(Perturbation(self._reference.precision, "no_nan")))
                )
            except (Problem, ValueError):
                is_nan[:] = False
        overflows = (
            np.isinf(self._stored)
            & ~np.isfinite(got)
            & (not any(np.isinf(values).any() for values in inputs))
        )
        return np.asarray(is_nan | overflows | (np.isnan(got) & np.isnan(self._exact)))

    def _underflow(self) -> float:
        """The difference that flushing to zero explains. Subnormal inputs show that a kernel must not."""
        if any(((values != 0) & (np.abs(values) < least)).any() for values, least in self._inputs()):
            return 0.0
        return _UNDERFLOW_ROOM * smallest_magnitude(self._reference.precision.working, subnormal=False)

    def _inputs(self) -> Iterator[tuple[Values, float]]:
        """The values of each float input, with the least normal number of its type."""
        for data in float_inputs(self._snapshot).values():
            for path, scalar in leaves(data.type):
                if scalar.is_float:
                    yield (
                        decode(scalar, leaf_of(data.array, path)),
                        smallest_magnitude(scalar, subnormal=False),
                    )
