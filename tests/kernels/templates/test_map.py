"""A formula means in a kernel what it means on the host, and not what it would in C."""

import math
import random
from pathlib import Path

import numpy as np
import pytest

from tests.kernels.templates.suites import assert_all_pass, buffer, case, draw, wrapped

RNG = np.random.default_rng(2)
A = np.array([7, -7, 7, -7, 0, -(2**31), 2**31 - 1, -(2**31)], object)
B = np.array([2, 2, -2, -2, 5, -1, 2**31 - 1, 3], object)
X = np.array([0.5, 1.5, 2.5, -0.5, -7.25, 0.0, np.inf, np.nan])
U, W = draw(RNG, "u64", 8), draw(RNG, "u128", 8)
Z = draw(RNG, "c64", 8)
M, ROW = draw(RNG, "f32", (3, 4)), draw(RNG, "f16", 4)
INPUTS = {
    **{"a": buffer("i32", A), "b": buffer("i32", B), "x": buffer("f32", X), "u": buffer("u64", U)},
    **{"w": buffer("u128", W), "z": buffer("c64", Z), "m": buffer("f32", M), "row": buffer("f16", ROW)},
}
PLACES = np.arange(8)

with np.errstate(all="ignore"):
    MEANINGS = [
        ("a // b * 1000 + a % b", "i64", A // B * 1000 + A % B),
        ("a / b + 2 ** -1", "f64", (A / B).astype(float) + 0.5),
        ("a * b - abs(a) + cdiv(a, 4)", "i64", A * B - abs(A) - (-A // 4)),
        (
            "u8(a + 200) + i8(x if isfinite(x) else 300)",
            "i32",
            wrapped(A + 200, "u8") + np.array([0, 1, 2, 0, -7, 0, 44, 44]),
        ),
        ("u * u // 3 + (u > a)", "u128", U * U // 3 + (U > A)),
        (
            "(w * u - a ** 3) // (u + 1) % 2 ** 100 ^ w >> 70",
            "u128",
            (W * U - A**3) // (U + 1) % 2**100 ^ W >> 70,
        ),
        ("-w * w / 3", "f64", (-W * W / 3).astype(float)),
        (
            "(1 << i * 9) + (a >> i) + b ** (i % 3)",
            "i128",
            [(1 << 9 * i) + (A[i] >> i) + B[i] ** (i % 3) for i in range(8)],
        ),
        ("round(x) + x // 2 + x % -2 + sign(x)", "f32", np.round(X) + X // 2 + X % -2 + np.sign(X)),
        (
            "minimum(x, 1) + fmax(x, 2) + clip(x, -1, None)",
            "f32",
            np.minimum(X, 1) + np.fmax(X, 2) + np.maximum(X, -1),
        ),
        ("fmax(x, 2) * 10 + round(a, -1) % 100", "f64", np.fmax(X, 2) * 10 + [round(a, -1) % 100 for a in A]),
        ("0 < x <= 1.5 or not b != -2 and ~(a < 0)", "bool", (X > 0) & (X <= 1.5) | (B == -2) & (A >= 0)),
        (
            "popcount(a) + bits(f16(b % 4))",
            "i32",
            [(a % 2**32).bit_count() + int(np.float16(b % 4).view("u2")) for a, b in zip(A, B, strict=True)],
        ),
        ("erf(m) + tanh(row) * m ** 3", "bf16", np.vectorize(math.erf)(M) + np.tanh(ROW) * M**3),
        (
            "m.T[::-1] + row[:, None] + m[1, -1] + index(1)",
            "f32",
            M.T[::-1] + ROW[:, None] + M[1, -1] + [0, 1, 2],
        ),
        (
            "row[a % 4] + m[i % 3, i // 2] + b[i - 1] % 2",
            "f32",
            ROW[(A % 4).astype(int)] + M[PLACES % 3, PLACES // 2] + (np.roll(B, 1) % 2).astype(int),
        ),
        ("z * conj(z + 1j) / (z - 2) + abs(z)", "c64", Z * np.conj(Z + 1j) / (Z - 2) + abs(Z)),
        (
            "[10, 20, 2 ** 70][a % 3] * (range(8) > 2)",
            "u128",
            [[10, 20, 2**70][a % 3] * (i > 2) for i, a in enumerate(A)],
        ),
        (
            "m * [0.1, 1, 2, 3] if [[true], [false], [true]] else 7",
            "f64",
            np.where([[1], [0], [1]], M * [0.1, 1, 2, 3], 7),
        ),
        ("x * size(m)", "f8e5m2", X * 12),
    ]


def test_formulas_keep_their_meaning(run_spec, device):
    cases = [
        case(
            str(number),
            "map",
            {"formula": formula},
            {},
            type,
            np.asarray(want, object if type[0] in "iu" else None),
        )
        for number, (formula, type, want) in enumerate(MEANINGS)
    ]
    assert_all_pass(run_spec, device, cases, buffers=INPUTS)


def integer_formula(rng, depth):
    """Text that Python reads as a formula does."""
    if not depth:
        return rng.choice(["a", "b", "u", "i", str(rng.randint(-9, 9)), str(2 ** rng.randint(20, 70) - 1)])
    left, right = (integer_formula(rng, depth - 1) for _ in range(2))
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} // ({} | 1)", "{} % ({} | 1)", "{} & {}", "{} ^ ~{}"]
    forms += ["{} >> {} % 70", "{} << {} % 40", "abs({}) - ({} < 3)", "{} if a > b else {}"]
    return f"({rng.choice(forms).format(left, right)})"


def test_random_integer_formulas_are_exact(run_spec, device):
    rng, cases = random.Random(1), []
    for number in range(10):
        formula = integer_formula(rng, 3)
        want = [eval(formula, {"a": A[i], "b": B[i], "u": U[i], "i": i}) for i in range(8)]
        cases.append(
            case(str(number), "map", {"formula": f"i128({formula})"}, {}, "i128", wrapped(want, "i128"))
        )
    assert_all_pass(run_spec, device, cases, buffers=INPUTS)


def test_any_size_is_mapped(run_spec, device):
    cases = [
        case(str(size), "map", {"formula": "3 * i"}, {}, "i32", 3 * np.arange(size))
        for size in (0, 1, 1023, 1024, 2900)
    ]
    assert_all_pass(run_spec, device, cases)


def test_names_from_a_spec_never_meet_cpp(run_case, device):
    result = run_case(
        """
        params: {template: 2, launch: 3, v0: 4}
        types: {class: {size: f32, int: "i16[2]"}}
        modules:
          my module:
            template: map
            with: {to: float, formula: "template * void.size + void.int[:, 1] + launch * v0"}
        buffers:
          void: {type: class, values: [{size: 1.5, int: [1, 2]}, {size: 2, int: [3, 4]}]}
          float: {type: f32, shape: 2}
        expect: {float: [17, 20]}
        """,
        device,
    )
    assert result.status == "passed", result.findings


@pytest.mark.parametrize(
    ("formula", "says"),
    [("x + 200", "does not fit"), ("x / 2", "not a whole number"), ("x[x]", "beyond its buffer")],
)
def test_a_result_that_cannot_be_stored_never_passes(run_case, device, formula, says):
    result = run_case(
        f"""
        modules: {{main: {{template: map, with: {{to: y, formula: "{formula}"}}}}}}
        buffers: {{x: {{type: u8, values: [1, 101]}}, y: {{like: x}}}}
        assert: [all(y >= 0)]
        """,
        device,
    )
    assert [finding.kind for finding in result.findings] == ["trap"]
    assert says in result.findings[0].message
    assert (Path(result.findings[0].position.file).name, result.findings[0].position.line) == ("spec.yaml", 1)
