import hashlib
import math

import numpy as np
import pytest

from specrun.values import bytes_of

SETTINGS = [
    *(
        f"type: {name}, random: {{min: -1, max: 3}}"
        for name in ("f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64")
    ),
    *(f"type: {name}, random: {{min: -1, max: 3}}" for name in ("i8", "i32", "i64", "c64", "f32x3")),
    *(
        f"type: {name}, random: {{mean: 2, std: 90}}"
        for name in ("f8e4m3", "f16", "bf16", "f32", "f64", "u8", "i64")
    ),
    "type: f16, random: {min: -1e-5, max: 1e-4}",
    "type: f64, random: {min: -1.7e308, max: 1.7e308}",
    "type: bool, random: {min: 0, max: 1}",
    "type: u64, random: {min: 0, max: 2 ** 64 - 1}",
    "type: u64, random: {min: 5, max: 10 ** 19}",
    "type: u64, random: {mean: 1e19, std: 1e19}",
]


def words(name, seed, count):
    """SplitMix64, in Python's own integers."""
    state = int.from_bytes(hashlib.sha256(f"{seed:x}:{name}".encode()).digest()[:8], "little")
    for _ in range(count):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield word ^ word >> 31


def test_the_bytes_never_change(contents_of):
    """Users' goldens depend on these bytes. If this fails, the change is wrong: do not update the hash."""
    digest = hashlib.sha256()
    for settings in [
        *SETTINGS,
        "type: i32, random: permutation",
        "type: i128, random: {min: -9, max: 2 ** 99}",
    ]:
        contents = contents_of(f"buffers: {{x: {{shape: 20001, seed: 3, {settings}}}}}")
        digest.update(bytes_of(contents.initial("x").array).tobytes())
    assert digest.hexdigest() == "1816f5e71ab0b79d20e420c20b65a5d17dc290679c3ff6b29d1c945d5164c7ff"


@pytest.mark.parametrize(("low", "high"), [(-3, 3), (0, 2**32 - 1), (-(2**63), 2**62 + 12345)])
def test_integers_follow_the_stream(numbers_of, low, high):
    got = numbers_of(f"type: i64, shape: 20000, random: {{min: {low}, max: {high}, seed: 77}}")
    assert got.tolist() == [low + (word * (high - low + 1) >> 64) for word in words("x", 77, 20000)]


def test_the_bell_curve_is_box_and_mullers(numbers_of):
    want = []
    for word in words("x", 0, 10000):
        radius = math.sqrt(-2 * math.log((word % 2**32 + 0.5) / 2**32))
        angle = 2 * math.pi * (((word >> 32) + 0.5) / 2**32 - 0.5)
        want += [5 + 2 * radius * math.cos(angle), 5 + 2 * radius * math.sin(angle)]
    assert numbers_of("type: f64, shape: 20000, random: {mean: 5, std: 2}") == pytest.approx(want, abs=1e-3)


@pytest.mark.parametrize("name", ["f8e5m2", "f16", "bf16", "f32", "f64"])
def test_floats_stay_from_min_to_below_max(numbers_of, name):
    got = numbers_of(f"type: {name}, shape: 50000, random: {{min: 0.3, max: 1}}")
    assert 0.3 <= got.min() < 0.32
    assert 0.87 < got.max() < 1
    assert got.mean() == pytest.approx(0.65, abs=0.02)


def test_a_permutation_has_each_index_once(numbers_of):
    got = numbers_of("type: u8, shape: [16, 16], random: permutation").ravel().tolist()
    assert got != sorted(got) == list(range(256))


def test_names_seeds_and_fields_have_streams_of_their_own(contents_of):
    contents = contents_of("""
        types: {P: {a: f32, b: f32}}
        buffers:
          x: &x {type: f32, shape: 5000, random: {min: 0, max: 1}}
          y: *x
          p: {<<: *x, type: P}
    """)
    seeded = contents_of("buffers: {x: {type: f32, shape: 5000, random: {min: 0, max: 1}, seed: 1}}")
    x, y, p = (contents.initial(name).array for name in "xyp")
    assert abs(np.corrcoef([x, y, p["a"], p["b"], seeded.initial("x").array]) - np.eye(5)).max() < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("type: u8, random: {min: 0, max: 256}", "`max` is included"),
        ("type: i32, random: {min: 0.5, max: 2}", "whole numbers"),
        ("type: f32, random: {min: 2, max: 1}", "Swap them"),
        ("type: f16, random: {min: 0, max: 1e6}", "does not fit f16"),
        ("type: f32, random: {min: 0, max: inf}", "finite"),
        ("type: f16, random: {min: 1.0001, max: 1.0002}", "no f16 value"),
        ("type: f32, random: {mean: 0, std: -1}", "negative"),
        ("type: i8, random: permutation", "0 to 199"),
    ],
)
def test_impossible_settings_are_refused(refusal_of, settings, message):
    assert message in refusal_of(f"shape: 200, {settings}")


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [*SETTINGS, "type: f32x3, fill: [1, 2, 3]", "type: u8, fill: 0"])
def test_a_gpu_makes_the_same_bytes(contents_of, settings):
    import cupy

    from specrun.devices.cuda.generate import generate

    contents = contents_of(f"buffers: {{x: {{shape: 1000003, {settings}}}}}")
    recipe = contents.dataset.buffers["x"].initial
    out = cupy.empty(recipe.nbytes, np.uint8)
    assert generate(recipe, out)
    assert np.array_equal(out.get(), bytes_of(contents.initial("x").array))


@pytest.mark.gpu
def test_data_fetched_from_a_gpu_in_pieces_is_the_same(contents_of):
    import cupy

    from specrun.devices.cuda.generate import on_host

    contents = contents_of("buffers: {x: {type: f32, shape: 20000001, random: {mean: 0, std: 1}}}")
    assert np.array_equal(
        on_host(cupy.cuda.Device(), contents.dataset.buffers["x"].initial),
        bytes_of(contents.initial("x").array),
    )
