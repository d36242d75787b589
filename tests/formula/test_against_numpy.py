"""Formulas give what NumPy gives for floats, and what Python gives for integers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formula.working import stored, value

RNG = np.random.default_rng(7)
NAMES = {
    "x": RNG.normal(size=(3, 4)),
    "y": RNG.normal(size=4),
    "t": RNG.normal(size=(2, 4, 3)),
    "k": RNG.integers(-9, 10, (3, 4)),
    "n": RNG.integers(0, 4, 9),
    "s": np.array([np.nan, np.inf, -np.inf, -0.0, 2.5]),
}
NUMPY = vars(np) | {"range": np.arange, "len": len}

SAME_TEXT = """
    x + y * 2 - k / 3; x // 0.7; k // -4; k % -4; x % y; -x ** 2; 2.0 ** -k; k ** 3; k << n[0]; k >> 1;
    ~k & 6 | 1 ^ k; x @ y; y @ x.T; t @ x; k @ k.T; y @ y; x < y; (x > 0) & ~(k == 1); x[1]; x[-1, 2];
    x[:, None, 1:3]; x[::-1, ::2]; x[..., 0]; y[n]; x[[0, 2], [1, 3]]; x[k > 0]; t[:, n, 1];
    x[x[:, 0] > 0]; x.T; x.shape; x.sum(axis=0); k.reshape(2, 6); abs(k); sign(x); sign(k); sqrt(x);
    exp(x); log(x); log2(k); log10(x); sin(x); cos(x); tanh(x); arctan2(x, y); floor(x); ceil(x);
    trunc(x); round(s); round(x, 2); round(k * 5, -1); fmod(k, 4); fmod(k, -4); fmod(x, 0.3);
    minimum(s, 1); maximum(k, y); fmin(s, 1); fmax(s, 1); clip(k, -2, 3); clip(x, None, 0);
    where(k > 0, x, y); min(x); max(k, axis=1); max(s); min(t, axis=(0, 2), keepdims=True); sum(k);
    sum(k > 0); sum(t, axis=-1); sum(k[:0]); prod(k, axis=0); prod(y); mean(k); mean(t, axis=(0, 1));
    var(x, axis=1, ddof=1); std(y); cumsum(k); cumsum(x, axis=0); argmin(x); argmax(k, axis=0); sort(s);
    sort(k, axis=0); sort(x, axis=None); argsort(n, kind='stable'); all(k, axis=0); any(k > 8);
    bincount(n); bincount(n, weights=n / 2, minlength=7); reshape(t, [-1, 3]);
    reshape(x, (4, 3), order='F'); transpose(t); transpose(t, [1, 0, 2]); flip(x); flip(x, axis=1);
    roll(x, 5); roll(x, [1, -1], axis=[0, 1]); pad(y, 2); pad(x, [[1, 0], [0, 2]], mode='edge');
    pad(k, [1, 2], constant_values=7); pad(y, 5, mode='reflect'); concatenate([y, n]);
    concatenate((x, k), axis=1); concatenate([x, y], axis=None); stack([y, y], axis=1); tril(x);
    triu(k, k=1); convolve(y, n); convolve(n, [1, -1], mode='same'); convolve(n, y, 'valid');
    tile(y, [2, 2]); repeat(k, 2, axis=0); einsum('ij,kj->ik', x, k); einsum('bij,jk', t, x);
    einsum('ii', k[:, :3]); einsum('...j,j', x, y); einsum('ij,j,ij->', k, y, x); isnan(s); isfinite(s);
    isinf(k); size(t); size(x, 1); len(x); range(5); range(9, 2, -3); arange(0, 1, 0.25); ones([2, 3])
"""


@pytest.mark.parametrize("text", [part.strip() for part in SAME_TEXT.split(";")])
def test_the_same_text_gives_the_same_values(text):
    with np.errstate(all="ignore"):
        want = np.asarray(eval(text, NUMPY | NAMES))
    got = np.asarray(value(text, **NAMES))
    assert got.shape == want.shape
    assert (got.dtype == bool) == (want.dtype == bool)
    np.testing.assert_allclose(got, want, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("x if k > 0 else y", np.where(NAMES["k"] > 0, NAMES["x"], NAMES["y"])),
        ("-1 < k <= 3 and not k == 2", np.isin(NAMES["k"], [0, 1, 3])),
        ("rsqrt([4, 0.25])", [0.5, 2]),
        ("erf(y)", [math.erf(number) for number in NAMES["y"]]),
        ("sigmoid(x)", 1 / (1 + np.exp(-NAMES["x"]))),
        ("sigmoid([-1e4, 1e4])", np.array([0.0, 1.0])),
        ("logsumexp(x + 1000, 1)", np.logaddexp.reduce(NAMES["x"] + 1000, axis=1)),
        ("logsumexp([-inf, -inf])", -np.inf),
        ("topk(x, 2)", np.sort(NAMES["x"])[:, :-3:-1]),
        ("topk([1, 7, 3, 7], 3, indices=true)", np.array([1, 3, 2])),
        ("topk([1, 7, 3, 1], 2, largest=false, indices=true)", np.array([0, 3])),
        ("take_along_axis(x, argsort(x, 0), 0)", np.sort(NAMES["x"], axis=0)),
        ("swapaxes(x, 0, -1)", NAMES["x"].T),
        ("broadcast_to(x[0], x.shape)", np.broadcast_to(NAMES["x"][0], NAMES["x"].shape)),
        (
            "tf32([1 + 2 ** -11, -1 - 2 ** -11, 1 + 2 ** -12, inf])",
            np.array([1 + 2**-10, -1 - 2**-10, 1, np.inf]),
        ),
        ("softmax(x + 1000)", np.exp(NAMES["x"]) / np.exp(NAMES["x"]).sum(axis=1, keepdims=True)),
        ("scatter_add([10, 20, 30], [2, 0, 2], [1, 2, 3])", [12, 20, 34]),
        ("scatter_add(4, n, 1)", np.bincount(NAMES["n"], minlength=4)),
        ("cdiv([0, 1, 256, 257, -1], 256)", [0, 1, 1, 2, 0]),
        ("popcount([0, 7, 2 ** 100 - 1])", [0, 3, 100]),
        ("popcount(i8(-1))", 8),
        ("u8([255.9, 256, -1, -1.5])", [255, 0, 255, 255]),
        ("f16(0.1) + float(0.1)", float(np.float16(0.1)) + float(np.float32(0.1))),
        ("bits(f32(1)) + bits(bf16(-2))", 0x3F800000 + 0xC000),
        ("sizeof(float4) + sizeof('f64[3]')", 40),
        ("010 + 0x10 + 1_000 + 1e1 + .5", 1036.5),
        ("k // 0", np.zeros((3, 4))),
        ("i + 10 * index(0)", [[0, 1, 2], [13, 14, 15]]),
    ],
)
def test_what_numpy_lacks_or_spells_otherwise(text, want):
    np.testing.assert_allclose(np.asarray(value(text, (2, 3), **NAMES)), want, rtol=1e-12)


EDGES = [
    sign * (2**bits + step) for bits in (0, 31, 32, 53, 63, 64, 127) for step in (-1, 0) for sign in (1, -1)
]
INTEGERS = st.sampled_from(EDGES) | st.integers(-100, 100) | st.integers(-(2**64), 2**64)
FORMS = (
    *("{} + {}", "{} - {}", "{} * {}", "{} // ({} | 1)", "{} % ({} | 1)", "{} & {}", "{} ^ ~{}", "-{} | {}"),
    *("{} << {} % 70", "{} >> {} % 140", "{} ** ({} % 3)", "abs({}) + ({} > b)", "{} if a < b else {}"),
)
INTEGER_FORMULAS = st.recursive(
    st.sampled_from("ab") | INTEGERS.map("({})".format),
    lambda inner: st.builds(
        lambda form, *parts: f"({form.format(*parts)})", st.sampled_from(FORMS), inner, inner
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(INTEGER_FORMULAS, st.lists(st.tuples(INTEGERS, INTEGERS), min_size=1, max_size=3))
def test_integers_are_exact(text, pairs):
    want = [eval(text, {"a": a, "b": b}) for a, b in pairs]
    first, second = map(list, zip(*pairs, strict=True))
    assert np.broadcast_to(np.asarray(value(text, a=first, b=second), object), len(want)).tolist() == want
    assert value(text, a=first[0], b=second[0]) == want[0]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(INTEGERS, min_size=1, max_size=5))
def test_sums_and_products_of_integers_are_exact(numbers):
    assert value("sum(a)", a=numbers) == value("cumsum(a)[-1]", a=numbers) == sum(numbers)
    assert value("prod(a)", a=numbers) == math.prod(numbers)
    squares = sum(number**2 for number in numbers)
    assert value("a @ a", a=numbers) == value("einsum('i,i', a, a)", a=numbers) == squares
    assert value("convolve(a, flip(a), 'valid')[0]", a=numbers) == squares
    assert value("max(maximum(a, -1))", a=numbers) == max(*numbers, -1)
    assert value("i64(a)", a=numbers).tolist() == [(number + 2**63) % 2**64 - 2**63 for number in numbers]


def test_a_buffer_is_not_computed_in_its_own_type():
    assert value("x + x", x=stored("u8", [200])).tolist() == [400]
    assert value("x - 1", x=stored("u64", np.array([0, 2**64 - 1], "u8"))).tolist() == [-1, 2**64 - 2]
    assert value("x + 1e-10", x=stored("f16", [1])).tolist() == [1 + 1e-10]


def test_close_uses_the_tolerance_of_the_coarsest_type():
    half, require_scalar = stored("f16", [1.0, 2.0]), stored("f32", [1.0, 2.0])
    assert value("close(sum(x), 3.003)", x=half) is True
    assert value("close(sum(x), 3.003)", x=require_scalar) is False
    assert value("close(x, [1.000001, 2.1])", x=require_scalar).tolist() == [True, False]
    assert value("close(x, [1.05, 2.2], atol=0.1)", x=require_scalar).tolist() == [True, False]
    assert value("close([nan, inf, inf, 0], [nan, inf, -inf, 1e-30])").tolist() == [True, True, False, False]
    assert value("close(2 ** 60, 2 ** 60 + 1)") is False
