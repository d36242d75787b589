"""Ways to move a computation's inputs by their last digits.

A kernel that loses no digits needlessly returns the exact answer for slightly different inputs. How
different depends on the length of its sums: adding `n` values one by one can move each by `n` roundings.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Item
from specrun.data.domains import smallest_magnitude
from specrun.dtypes import SCALARS, Scalar, leaves

# Differences may be this many times the largest movement that was seen, since that is only a sample.
MARGIN = 2
# The roundings of one step of a computation, before the margin.
_ROUNDINGS = 8
_RANDOM_PERTURBATIONS = 16
# Terms count as alike within this many units of their sum's last digit. Independent errors are allowed this
# many standard deviations.
_ALIKE_DIGITS, _DEVIATIONS = 4, 3
# No kernel computes in a type coarser than bf16, and tensor cores multiply f32 with the mantissa of f16.
_COARSEST_MANTISSA = SCALARS["bf16"].mantissa
_TF32_MANTISSA = SCALARS["f16"].mantissa
_APPROXIMATE = re.compile(r"\b(?:sin|cos|lg2)\.approx")


@dataclass(frozen=True)
class FastMath:
    """The less precise instructions that a case's kernels have chosen to use.

    `has_absolute_errors` is for `__sinf`, `__cosf` and `__logf`, whose errors do not shrink with the result.
    """

    uses_tf32: bool = False
    has_absolute_errors: bool = False

    @staticmethod
    @lru_cache(maxsize=16)
    def of(texts: frozenset[str | None]) -> FastMath:
        """Read it from the PTX of each module. One that has no PTX may be approximate."""
        return FastMath(
            any(".tf32" in text for text in texts if text),
            any(text is None or _APPROXIMATE.search(text) for text in texts),
        )


@dataclass(frozen=True)
class Precision:
    """How a kernel may be expected to round: in the type `working`, with sums of up to `terms` values."""

    working: Scalar
    terms: float
    math: FastMath

    @classmethod
    def of(
        cls, inputs: Iterable[Item], target: Scalar, target_size: int, adds_up: bool, math: FastMath
    ) -> Precision:
        """The longest sum is taken to be the longest axis, or all the inputs for each value of the target."""
        inputs = list(inputs)
        types = [target, *(scalar for item in inputs for _, scalar in leaves(item.type))]
        mantissas = [scalar.mantissa for scalar in types if scalar.is_float]
        is_double = min(mantissas, default=0) == SCALARS["f64"].mantissa
        lengths = (max(*item.shape, 1, prod(item.shape) // max(target_size, 1)) for item in inputs)
        return cls(SCALARS["f64" if is_double else "f32"], max(lengths, default=1) if adds_up else 1, math)

    def for_sum_of(self, terms: NDArray[Any]) -> Precision:
        """The precision of one sum whose terms are known, which is often far better than the worst case.

        Small multiples of one number add up exactly. Other errors are independent, and so mostly cancel,
        unless terms are nearly equal or have the same digits below the last one of the sum.
        """
        terms = terms[terms != 0]
        last_digit = 2.0 ** np.ceil(np.log2(np.abs(terms).sum())) * self.rounding
        if terms.dtype.kind == "c" or not 0 < last_digit < np.inf:
            return self
        digits = terms / last_digit
        if not (digits % 1).any():
            return replace(self, terms=1)
        alike = np.linalg.norm(np.unique(np.round(digits / _ALIKE_DIGITS), return_counts=True)[1])
        # Ties are rounded to an even sum, which in regular data can be the same way every time.
        errors = (np.floor(digits * finer + 0.5) / finer - digits for finer in (1, 2, 4, 8))
        bias = sum(np.ptp(np.cumsum(each)) for each in errors)
        return replace(self, terms=min(self.terms, float(_DEVIATIONS * (alike + bias))))

    @property
    def rounding(self) -> float:
        """The relative error of one operation."""
        return 2.0 ** -(self.working.mantissa + 1)

    def step(self, scalar: Scalar | None = None, is_random: bool = False) -> float:
        """The share by which values of a type move. Random errors partly cancel, so they may be larger."""
        mantissa = max((scalar or self.working).mantissa, _COARSEST_MANTISSA)
        if self.math.uses_tf32 and scalar and mantissa == SCALARS["f32"].mantissa:
            mantissa = _TF32_MANTISSA - 1
        own, roundings = 2.0 ** -(mantissa + 1), _ROUNDINGS * (sqrt(self.terms) if is_random else 1)
        return own * (1 + is_random) + (roundings + self.terms / 2) * self.rounding


@dataclass(frozen=True)
class Perturbation:
    """One way to move the inputs.

    `random` moves each value by itself. `all`, `front` and `odd` move those values of the input `only`
    together, as the rounding errors of a sum do where its terms are alike. `no_nan` only replaces each NaN.
    """

    precision: Precision
    kind: Literal["random", "all", "front", "odd", "no_nan"]
    # The seed for `random`, and otherwise the direction: 1 or -1.
    number: int = 1
    only: str = ""

    def moved(self, name: str, values: NDArray[Any], scalar: Scalar | None) -> NDArray[Any]:
        """The values of the input with this name, which are stored as `scalar`. Zeros never move."""
        if self.kind == "no_nan":
            return np.where(np.isnan(values), 1.0, values)
        if self.only not in ("", name) or not values.size:
            return values
        tiny = smallest_magnitude(scalar or self.precision.working, subnormal=False)
        sizes = np.where(np.isfinite(values) & (values != 0), np.maximum(np.abs(values), tiny), 0)
        step = self.precision.step(scalar, self.kind == "random")
        return np.asarray(values + sizes * step * self._shares(name, values))

    def _shares(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if self.kind == "random":
            generator = np.random.default_rng([self.number, zlib.crc32(name.encode())])
            parts = generator.uniform(-1, 1, (2, *values.shape))
            return np.asarray(parts[0] + 1j * parts[1] if values.dtype.kind == "c" else parts[0])
        chosen = np.ones(values.shape, bool)
        if self.kind == "odd":
            chosen.reshape(-1)[::2] = False
        for axis, length in enumerate(values.shape) if self.kind == "front" else ():
            np.moveaxis(chosen, axis, 0)[(length + 1) // 2 :] = False
        return np.asarray(self.number * chosen * np.sign(values))


def perturbations(
    precision: Precision, names: Sequence[str], params: Sequence[str] = ()
) -> Iterator[Perturbation]:
    """The perturbations to try for these buffers and float params. The first few explain most differences."""
    together = [Perturbation(precision, "all", direction) for direction in (1, -1)]
    randoms = [Perturbation(precision, "random", seed) for seed in range(_RANDOM_PERTURBATIONS)]
    yield from (*randoms[:2], *together, *randoms[2:])
    for name in names:
        yield from (Perturbation(precision, "all", sign, name) for sign in (1, -1) if len(names) > 1)
        yield from (
            Perturbation(precision, kind, 1, name) for kind in ("front", "odd") if precision.terms > 2
        )
    yield from (Perturbation(precision, "all", sign, name) for name in params for sign in (1, -1))
