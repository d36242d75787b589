import ml_dtypes
import numpy as np
import pytest

from specrun.dtypes import ARRAY_FORMATS, SCALARS, array_format_of, find_type
from specrun.target import parse_size
from specrun.values import UnrepresentableValue, decode, encode


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("float", "f32"),
        ("Float32", "f32"),
        ("int", "i32"),
        ("long", "i64"),
        ("std::uint8_t", "u8"),
        ("unsigned  long long", "u64"),
        ("usize", "u64"),
        ("half", "f16"),
        ("float2", "f32x2"),
        ("uchar4", "u8x4"),
        ("int8", "i8"),
        ("f32[3]", "f32[3]"),
    ],
)
def test_c_and_numpy_spellings_name_the_same_types(spelling, name):
    assert find_type(spelling).name == name


def test_array_formats_have_the_drivers_codes():
    from cuda.bindings.driver import CUarray_format

    names = {"f16": "HALF", "f32": "FLOAT", "f64": "SIGNED_INT32"}
    for name, found in ARRAY_FORMATS.items():
        driver_name = names.get(name) or f"{'UN' * (name[0] == 'u')}SIGNED_INT{name[1:]}"
        assert found.code == getattr(CUarray_format, f"CU_AD_FORMAT_{driver_name}")
        assert array_format_of(found.code).scalar.name == name.replace("f64", "i32")


@pytest.mark.parametrize(
    ("name", "peer"),
    [("bf16", ml_dtypes.bfloat16), ("f8e4m3", ml_dtypes.float8_e4m3fn), ("f8e5m2", ml_dtypes.float8_e5m2)],
)
def test_small_floats_round_as_ml_dtypes_does(name, peer):
    rng = np.random.default_rng(0)
    numbers = (rng.integers(-800, 800, 5000) * 2.0 ** rng.integers(-20, 0, 5000)).astype(np.float32)
    assert np.array_equal(
        decode(SCALARS[name], encode(SCALARS[name], numbers)), numbers.astype(peer).astype(float)
    )


def test_a_double_is_rounded_once():
    just_over_half_a_step = 1 + 2.0**-8 + 2.0**-40
    assert decode(SCALARS["bf16"], encode(SCALARS["bf16"], just_over_half_a_step)) == 1 + 2.0**-7


@pytest.mark.parametrize("name", ["i8", "u32", "i64", "u64", "i128", "u128"])
def test_integers_keep_their_bounds_and_refuse_one_more(name):
    scalar = SCALARS[name]
    low, high = scalar.bounds
    assert decode(scalar, encode(scalar, np.array([low, high], object))).tolist() == [low, high]
    for unfit in (low - 1, high + 1, 0.5, float("nan")):
        with pytest.raises(UnrepresentableValue) as raised:
            encode(scalar, np.array([0, unfit], object))
        assert raised.value.index == 1


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GiB", 4 << 30), ("500 MB", 500_000_000), ("2g", 2 << 30), ("1024", 1024), ("much", None)],
)
def test_sizes(text, size):
    assert parse_size(text) == size
