"""The default tolerance, and the rule that applies one."""

import numpy as np
import pytest

from specrun.dtypes import SCALARS
from specrun.tolerance import sample_indices, steps_between, with_defaults, within

F32 = SCALARS["f32"]


def passes(got, want, scalar=F32, **given):
    want = np.array(want, float)
    return within(scalar, np.array(got, float), want, with_defaults(scalar, want, **given)).tolist()


def test_atol_follows_the_lower_median_of_distinct_magnitudes():
    want = np.array([0, np.nan, np.inf, -2, 2, 3, 50, *[1e9] * 100])
    assert with_defaults(F32, want).atol == pytest.approx(3e-5)


def test_zero_never_passes_for_tiny_data():
    assert passes([0, 4.00001e-9], [4e-9, 4e-9]) == [False, True]


def test_nan_and_infinity_match_only_themselves():
    got, want = [np.nan, np.nan, 1, np.inf, 1e38], [np.nan, 1, np.nan, np.inf, np.inf]
    assert passes(got, want, atol=1e300, ulp=10**9) == [True, False, False, True, False]


def test_one_given_bound_turns_the_relative_one_off():
    assert passes([1000.001], [1000]) == [True]
    assert passes([1000.001], [1000], atol=1e-4) == [False]
    assert passes([1000.001], [1000], ulp=2) == [False]
    assert passes([3.14159, 3.147], [3.14, 3.14], decimals=2) == [True, False]


def test_steps_cross_zero_once():
    step = 2.0**-149
    assert steps_between(F32, np.array([-0.0, -step, 1]), np.array([0.0, step, 1 + 2.0**-22])).tolist() == [
        0,
        2,
        2,
    ]
    assert passes([1.125, 1.25], [1, 1], SCALARS["f8e4m3"]) == [True, False]


def test_picks_are_distinct_and_spread_over_every_phase():
    chosen = sample_indices(4096 * 64)
    assert len(set(chosen.tolist())) == 4096
    assert len(set((chosen % 64).tolist())) == 64
