"""Large results are screened on the GPU, and must get the verdict that the host would give."""

import numpy as np
import pytest

from specrun.checks.comparison.atol import TermLimit
from specrun.checks.comparison.compare import poisoned_values, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import CHUNK, HostArray
from specrun.checks.outputs.snapshot import offset_in
from specrun.data.poison import poison
from specrun.dtypes import QUANTIZED, SCALARS
from specrun.plan.expected import ToleranceSpec
from specrun.values import bytes_of, encode

pytestmark = pytest.mark.gpu

TOLERANCES = [
    ToleranceSpec(),
    ToleranceSpec(exact=True),
    ToleranceSpec(ulp=2),
    ToleranceSpec(atol=0.01),
    ToleranceSpec(rtol=0.01),
    ToleranceSpec(decimals=2),
]
# Quantized buffers are always compared on the host.
FLOATS = [name for name, scalar in SCALARS.items() if scalar.is_float and name not in QUANTIZED]


def on_gpu(scalar, root, view=None):
    import cupy

    from specrun.devices.cuda.compare import GpuBytes

    view = root if view is None else view
    return GpuBytes(cupy.asarray(bytes_of(root))).chunked(scalar, offset_in(root, view), view)


def indices(marked):
    return [index for chunk in marked for index in chunk.tolist()]


@pytest.mark.parametrize("name", FLOATS)
def test_the_screen_passes_no_pair_that_the_host_fails_and_most_that_it_passes(name):
    import cupy

    from specrun.devices.cuda.compare import packed_rule

    scalar, random = SCALARS[name], np.random.default_rng(1)
    numbers = random.normal(size=20000) * 10.0 ** random.integers(-3, 3, 20000)
    numbers = numbers * (1 + 2j) if scalar.kind == "complex" else numbers
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 2.0**scalar.min_exponent / 4, 1e38, 448, 65504]
    nearby = numbers * (1 + 10.0 ** random.uniform(-14, 0, 20000))
    want = encode(scalar, np.concatenate([numbers, np.repeat(edges, len(edges))]))
    got = encode(scalar, np.concatenate([nearby, np.tile(edges, len(edges))]))
    array, expected = on_gpu(scalar, got), cupy.asarray(bytes_of(want))
    for tolerance_spec in TOLERANCES:
        rule, flags = ComparisonRule(tolerance_spec, HostArray(scalar, want)), cupy.zeros(want.size, np.bool_)
        rule.resolved()
        array.launch("screen", want.size, expected, 0, want.size, packed_rule(rule), 1, flags)
        flagged, wrong = flags.get(), rule.wrong(got, want)
        assert wrong.any()
        assert not (wrong & ~flagged).any(), tolerance_spec
        assert (flagged & ~wrong).mean() < 0.02, tolerance_spec


@pytest.mark.parametrize("name", SCALARS)
def test_a_wrong_value_and_a_poisoned_one_are_found_in_any_chunk(name):
    scalar, size = SCALARS[name], 9 * CHUNK + 5
    want = np.zeros(size, scalar.storage)
    got, places = want.copy(), [3, CHUNK, size - 1]
    got[places] = np.frombuffer(poison(scalar), scalar.storage)
    array, expected = on_gpu(scalar, got), HostArray(scalar, want)
    assert indices(wrong_values(array, expected, ComparisonRule(ToleranceSpec(), expected))) == places
    assert indices(poisoned_values(array, second=False)) == places
    assert not poisoned_values(array, second=True)


@pytest.mark.parametrize("key", [np.s_[:, 1], np.s_[::-1, 1:3], np.s_[5:], np.s_[7, 2, ...], np.s_[::3]])
def test_a_view_with_gaps_reads_as_it_does_on_the_host(key):
    scalar = SCALARS["i32"]
    root = np.arange(4 * (CHUNK + 9), dtype=np.int32).reshape(-1, 4)
    array, want = on_gpu(scalar, root, root[key]), root[key].copy()
    assert np.array_equal(array.whole(), want)
    want.flat[-1] += 1
    expected = HostArray(scalar, want)
    assert indices(wrong_values(array, expected, ComparisonRule(ToleranceSpec(), expected))) == [
        want.size - 1
    ]


def test_noise_within_the_default_atol_of_each_component_stays_on_the_gpu():
    scalar, scales = SCALARS["f32"], np.float32([1, 1000, 0.001])
    want = np.random.default_rng(2).normal(size=(4 * CHUNK, 3)).astype(np.float32) * scales
    got, expected = want + 2e-6 * scales, HostArray(scalar, want)
    assert not list(
        on_gpu(scalar, got).chunks_that_may_differ(expected, ComparisonRule(ToleranceSpec(), expected, 3))
    )
    got[-1, 2] += 2e-6
    assert indices(
        wrong_values(on_gpu(scalar, got), expected, ComparisonRule(ToleranceSpec(), expected, 3))
    ) == [got.size - 1]


def test_the_screen_leaves_values_with_a_narrower_atol_to_the_host():
    scalar, want = SCALARS["f32"], (np.arange(3 * CHUNK) ** 2.0).astype(np.float32)
    got, expected = want.copy(), HostArray(scalar, want)
    got[9] = 0
    limit = TermLimit(lambda start, stop: want[start:stop].astype(float), want.size, True)
    assert indices(
        wrong_values(on_gpu(scalar, got), expected, ComparisonRule(ToleranceSpec(), expected, 1, limit))
    ) == [9]


def test_integers_may_differ_by_within():
    scalar, want = SCALARS["i32"], np.zeros(3 * CHUNK, np.int32)
    got, expected = want.copy(), HostArray(scalar, want)
    got[[5, -1]] = -1, 2
    rule = ComparisonRule(ToleranceSpec(atol=1, within=1), expected)
    assert indices(wrong_values(on_gpu(scalar, got), expected, rule)) == [want.size - 1]
