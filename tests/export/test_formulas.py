"""The program's evaluator against NumPy: a formula over results must equal itself over the initial data."""

import json
import re

from specrun.export.formulas import EXPORTED_FUNCTIONS

SPEC = """
types:
  Pair: {key: u8, value: f32x2}
modules:
  main: {source: "__global__ void idle() {}"}
buffers:
  A: {type: f32, shape: [5, 7], random: {min: -3, max: 3}}
  U: {type: f64, shape: 300, random: {min: 0.1, max: 0.9}}
  C: {type: i16, shape: [3, 4, 5], random: {min: -90, max: 90}}
  K: {type: i32, values: [2, 0, -1, 1]}
  W: {type: u64, values: [0, 1, 0xFFFFFFFFFFFFFFFF]}
  S: {type: f32, values: [0, -0.0, 1.5, 2.5, -7, nan, inf, -inf, 1e-41, 6e-8, 65520, 460, 1e30]}
  H: {type: f16, formula: S}
  B: {type: bool, values: [1, 0, 1]}
  P: {type: Pair, shape: 4, fields: {key: {formula: i}, value: {random: {min: 0, max: 1}}}}
launches:
  - {kernel: idle, threads: 1}
"""

EXACT = """
    A + C[0, 0, 0]; A - 1; -A * +A; A / 3; A // 0.3; A % -0.7; C // -7; C % 7; C // K[:, None]; C ** 3
    2.0 ** K; W * W[1] + W; W << 40; C >> 2; C & 12 | K[0] ^ 5; ~C; ~B; B & B[::-1]; B + B; not A
    A > 0 and A < 1; A < 0 or A > 2; -1 < A <= 1; S >= S[2]; S != S; W == W - 1; A if A > 0 else C[0, 0, 0]
    K[9] if K[1] else 4; K[1] and K[9]; abs(S); abs(C); sign(S); sign(C); floor(S); ceil(A); trunc(A)
    round(S); round(A, 2); round(C, -1); fmod(C, 7); fmod(A, 0.4); cdiv(C, 4); minimum(S, 1); maximum(1, S)
    fmin(S, 1); fmax(S, 1); clip(C, -5, 5); clip(A, max=1); where(B, K[:3], 0.5); isnan(S); isinf(S)
    isfinite(H); copysign(2, S); popcount(C); popcount(W); bits(A); bits(H[:5]); u8(C * 9); i32(A * 100)
    bool(K); f16(S); bf16(S); H; f8e4m3(S); f8e5m2(S); f16(U); bf16(U); f8e4m3(A); f32(U); sqrt(U); sum(U)
    sum(A, axis=0); sum(A, 1); sum(C, axis=[0, 2], keepdims=true); sum(B); sum(W); prod(K[2:]); mean(U)
    min(A, axis=1); max(S); max(C); min(K[:0], initial=3); argmin(A); argmax(C, axis=1); argmax(S)
    all(C, axis=0); any(A > 2, 1); cumsum(C); cumsum(A, axis=0); sort(S); sort(C, axis=0); argsort(C)
    argsort(A, axis=None); bincount(abs(K), minlength=5); bincount(abs(K), U[:4]); range(K[0])
    range(9, K[0], -2); reshape(A, [7, -1]); reshape(C, K[0], 30); ravel(A.T); transpose(C)
    transpose(C, [1, 2, 0]); flip(A); flip(C, 1); roll(A, 9); roll(C, [1, -2], [0, 2]); tril(A, 1); triu(C)
    concatenate([A, A[:2] * 2]); concatenate([K, U], axis=None); stack([A, -A], axis=-1); [K[0], 7]
    C @ C[0].T; K @ C; matmul(C, C[0, 0]); K @ K; size(U[:K[0]]); len(A[K]); A[:K[0]].shape; A[K].ndim
    A[K].size; A[1:-1, ::-2]; A[4:0:-1]; A[None, ..., K[2]]; A[K]; A[K, K]; A[A > 0]; C[B]; C[:, K]
    C[K, :, K]; C[1, :, K]; C[:, K[:, None], K]; C[B, 1:, 2]; before(U)[K]; P.key; P[1:].value.y; P[K].value
    P.value[:, 0]; close(A, A * 1.000015); close(A + 0, f16(A)); close(U, U + 0.004, decimals=2)
    close(A, A * 1.0000002, ulp=1); close(C, C + 1, atol=K[0]); close(K, abs(K)); close(S, H)
    flip(C, [0, 2]); close(f8e4m3(A), A * 1.1); close(A, A + 1e-3, rtol=U[0] / 500)
    """
ROUNDED = """
    exp(U); exp2(U); expm1(U); log(U); log2(U); log10(U); log1p(U); sin(U); cos(U); tan(U); arcsin(U)
    arccos(U); arctan(U); sinh(U); cosh(U); tanh(U); erf(U); rsqrt(U); arctan2(A, 2); hypot(A, 2)
    sigmoid(A); tf32(A)
    U ** A[0, 0]; A @ A.T; var(A, axis=1, ddof=1); std(U); mean(C, axis=1); softmax(A, axis=0); prod(A, 0)
    """


def listed(text):
    return [formula.strip() for formula in re.split("[;\n]", text) if formula.strip()]


def spec_with(conditions):
    return SPEC + "assert:\n" + "".join(f"  - {json.dumps(condition)}\n" for condition in conditions)


def conditions(formula, test):
    ours, theirs = f"({formula})", f"before({formula})"
    return f"all({test.format(ours, theirs)}) and size({ours}) == size({theirs})"


def test_formulas_over_results_mean_what_they_do_in_specrun(write, replayed):
    exact = [conditions(each, "{0} == {1} or isnan({0}) and isnan({1})") for each in listed(EXACT)]
    rounded = [conditions(each, "abs({0} - {1}) <= 1e-13 * (1 + abs({1}))") for each in listed(ROUNDED)]
    false = "all(sort(A) == before(A))"
    program = replayed(write("spec.yaml", spec_with([*exact, *rounded, false])))
    assert re.findall(r"^  \w+: .*", program.stdout, re.MULTILINE) == [f"  assertion: `{false}` is false"]


def test_every_exported_function_is_tried():
    assert EXPORTED_FUNCTIONS - set(re.findall(r"(\w+)\(", EXACT + ROUNDED)) == set()


def test_what_the_program_cannot_evaluate_is_refused_at_its_line(write, export, tmp_path):
    text = spec_with(["sum(convolve(before(U), [1, 2])) > U[0]", "sum(convolve(U, [1, 2])) > 0"])
    refusal = export(write("spec.yaml", text))
    assert refusal.exit_code == 2
    assert refusal.output.count("cannot evaluate `convolve` of results") == 1
    assert "spec.yaml:19:" in refusal.output
    assert not (tmp_path / "out").exists()
