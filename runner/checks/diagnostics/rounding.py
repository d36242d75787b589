"""Whether rounding could explain a mismatch of floats, and if so, the smallest tolerances that would pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from specrun.checks.comparison.atol import TermLimit
from specrun.checks.comparison.compare import Comparison
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.formatting import rounded_up
from specrun.checks.outputs.chunked_arrays import bits_of, map_in_threads
from specrun.tolerance import rounding_noise, smallest_step, steps_between
from specrun.values import decode

# The largest relative error that rounding plausibly causes. For f32 it is that of tensor cores (TF32).
_PLAUSIBLE_RTOL = {"f16": 0.02, "bf16": 0.08, "f32": 2e-3, "c64": 2e-3, "f64": 1e-9, "c128": 1e-9}
_PLAUSIBLE_F8_STEPS = 2
_MAX_ULP_OFFERED = 1000


@dataclass(frozen=True)
class _NeededTolerance:
    """The `atol`, `rtol` and `ulp` that would each pass some values, and whether rounding explains them."""

    atol: float = 0.0
    rtol: float = 0.0
    ulp: int = 0
    is_rounding: bool = True


def smallest_that_passes(comparison: Comparison) -> str:
    """The smallest `rtol`, `atol` and `ulp` that would each pass alone, or "" if rounding is not the cause.

    Beside a real bug they would read as advice to hide it. Each would replace the spec's tolerance, so values
    that pass now are taken into account too.
    """
    scalar = comparison.rule.scalar
    plausible = _PLAUSIBLE_RTOL.get(scalar.name, _PLAUSIBLE_F8_STEPS * 2.0**-scalar.mantissa)
    needed_in = partial(_needed_in_chunk, comparison, comparison.rule.with_rtol(plausible))
    needs = []
    for need in map_in_threads(needed_in, comparison.expected.starts):
        if not need.is_rounding:
            return ""
        needs.append(need)
    atol, rtol, ulp = (max(getattr(need, key) for need in needs) for key in ("atol", "rtol", "ulp"))
    choices = [f"`rtol: {rounded_up(rtol)}`"] if 0 < rtol <= plausible else []
    choices += [f"`atol: {rounded_up(atol)}`"] if atol < np.inf else []
    choices += [f"`ulp: {ulp}`"] if ulp <= _MAX_ULP_OFFERED or not choices else []
    return " or ".join(choices)


def _needed_in_chunk(comparison: Comparison, plausible: ComparisonRule, start: int) -> _NeededTolerance:
    scalar = plausible.scalar
    stored = comparison.part.values.chunk(start), comparison.expected.chunk(start)
    places = np.flatnonzero(bits_of(stored[0]) != bits_of(stored[1]))
    got, expected = (decode(scalar, side[places]) for side in stored)
    finite = np.isfinite(got) & np.isfinite(expected)
    got, expected, places = got[finite], expected[finite], places[finite]
    if not places.size:
        return _NeededTolerance()
    tolerance = plausible.tolerance_at(places + start, expected)
    with np.errstate(all="ignore"):
        off = np.abs(got - expected)
        # The default atol shrinks no faster than rtol does, so a smaller rtol found this way passes too.
        scale = np.abs(expected) + (tolerance.atol - smallest_step(scalar)) / tolerance.rtol
        relative = np.where(off > smallest_step(scalar), off / scale, 0)
    unexplained = (relative > tolerance.rtol) & comparison.wrong.mask(start, stored[0].size)[places]
    if unexplained.any() and isinstance(plausible.limit, TermLimit):
        sizes = plausible.limit.sizes(plausible.original_indices(places[unexplained] + start))
        noise = rounding_noise(scalar, sizes)
        unexplained = ~np.isfinite(sizes) | (off[unexplained] > noise)
    steps = int(steps_between(scalar, got, expected).max())
    return _NeededTolerance(float(off.max()), float(relative.max()), steps, not unexplained.any())
