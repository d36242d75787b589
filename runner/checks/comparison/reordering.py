"""The tolerance that adding floats in another order explains."""

from __future__ import annotations

from dataclasses import replace
from math import hypot, sqrt

from specrun import tolerance
from specrun.data.contents import Contents
from specrun.dtypes import DType, Scalar, base_type, leaves
from specrun.plan.expected import Expectation, ToleranceSpec
from specrun.values import decode

# A long sum loses more than the usual rounding of its type.
_LONG_SUM = 16


def input_norm(contents: Contents) -> float:
    """Estimate the Euclidean norm of the float inputs: the size of their partial sums, if they cancel."""
    norms = []
    for name, item in contents.dataset.items.items():
        scalar = base_type(item.type)
        if item.initial is not None and isinstance(scalar, Scalar) and scalar.is_float:
            stored = contents.initial(name).array
            sample = decode(scalar, stored.flat[tolerance.sample_indices(stored.size)])
            norms.append(tolerance.typical_magnitude(sample) * sqrt(stored.size))
    return hypot(*norms)


def widened(check: Expectation, dtype: DType, norm: float) -> Expectation:
    """The check of a buffer of this type, with room for reordered sums. A given tolerance is kept."""
    roundings = [tolerance.usual_rounding(scalar) for _, scalar in leaves(dtype) if scalar.is_float]
    if check.tolerance.is_given or not roundings:
        return check
    atol = min(*roundings, tolerance.DEFAULT_RTOL["f32"]) * norm
    return replace(check, tolerance=ToleranceSpec(_LONG_SUM * min(roundings), atol))
