"""Large values must not hide small wrong ones, and kernels whose terms cancel must still pass."""

import numpy as np
import pytest
import yaml

from specrun.checks.outputs.chunked_arrays import CHUNK
from tests.checks.outcomes import only, passes


@pytest.fixture
def wrong_counts(run_case, device):
    """For each name, a buffer with the given contents and its check. Returns how many values of each fail."""

    def wrong_counts(pairs, inputs, **more):
        buffers = {name: {"access": "read", **source} for name, source in inputs.items()}
        buffers |= {name: source for name, (source, _) in pairs.items()}
        # An output is needed, since a check of an untouched input must not be one that expects a change.
        outputs = {f"{name}_out": {"like": name} for name in pairs}
        copies = [
            {
                "kernel": "copy",
                "threads": f"sizeof({name}) // 2",
                "args": [name, f"{name}_out", f"sizeof({name}) // 2"],
            }
            for name in pairs
        ]
        source = """__global__ void copy(const void* a, void* b, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) ((short*)b)[i] = ((short*)a)[i]; }"""
        expect = {f"{name}_out": check for name, (_, check) in pairs.items()}
        spec = {"modules": {"main": {"source": source}}, "buffers": buffers | outputs, "launches": copies}
        case = run_case(yaml.safe_dump(spec | {"expect": expect} | more), device)
        assert case.status != "error", case.findings[0].message
        return {each.buffer.removesuffix("_out"): each.count for each in case.findings}

    return wrong_counts


def f32(formula, shape=1000):
    return {"type": "f32", "shape": shape, "formula": formula}


def test_zero_does_not_pass_for_a_small_value_of_a_formula(wrong_counts):
    formulas = {
        "cubes": "x ** 3",
        "through_let": "cube",
        "exponential": "exp(x / 30)",
        "running": "cumsum(x * x)",
        "chosen": "where(x > 2000, 1e9, x * x * x)",
        "clipped": "clip(x ** 3, -1e12, 1e12)",
        "joined": "concatenate([x[:300] ** 3, x[300:] ** 3])",
        "row_sums": "sum(x[:, None] ** 3 * [1, 2], axis=1)",
        "cast": "f32(x * x) * x",
        "quotient": "x ** 4 / (x + 1)",
    }
    pairs = {
        name: (f32(f"0 if 0 < i < 5 else ({text})"), {"formula": text}) for name, text in formulas.items()
    }
    pairs["loose"] = f32("0 if i < 15 else x ** 2"), {"formula": "x ** 2", "rtol": 1e-3}
    pairs["unordered"] = f32("flip(0 if i == 9 else x ** 3)"), {"formula": "x ** 3", "order": "any"}
    pairs["copied"] = f32("0 if i == 2 else cubes_in"), {"formula": "cubes_in"}
    inputs = {"x": f32("i"), "cubes_in": f32("i ** 3")}
    found = wrong_counts(pairs, inputs, let={"cube": "x ** 3"})
    assert found == dict.fromkeys(formulas, 4) | {"loose": 14, "unordered": 1, "copied": 1}


def test_a_large_target_gets_its_tolerances_a_chunk_at_a_time(wrong_counts):
    size, formula = 2 * CHUNK + 9, "sqrt(x) * x * x + (1e4 if x == 3 else 0) - (1e4 if x == 3 else 0)"
    got = f32(f"x ** 2.5 + (0.1 if i % {CHUNK} == 3 else 0) + (0.1 if i % {CHUNK} == 4 else 0)", size)
    assert wrong_counts({"y": (got, {"formula": formula})}, {"x": f32(f"i % {CHUNK}", size)}) == {"y": 3}


def test_answers_stand_each_for_itself(wrong_counts, write):
    write("answers.csv", "Total\n500000\n750000\n4.50\n")

    def pair(got, expected):
        return {"type": "f32", "values": got}, {"values": expected}

    pairs = {
        "zeroed": pair([5e5, 7.5e5, 0], [5e5, 7.5e5, 4.5]),
        "a_cent_off": pair([5e5, 7.5e5, 4.51], [5e5, 7.5e5, 4.5]),
        "not_zero": pair([5e5, 7.5e5, 4.5], [5e5, 7.5e5, 0]),
        "tiny": pair([0.9, 0.5, 0], [0.9, 0.5, 2e-6]),
        "sheet": ({"type": "f32", "values": [5e5, 7.5e5, 0]}, {"file": "answers.csv", "column": "Total"}),
    }
    correct = {
        "cancelled": pair([1000, -2000, 6e-5], [1000, -2000, 0]),
        "difference": pair([1000, 2000, 0.099976], [1000, 2000, 0.1]),
        "six_decimals": pair([0.9, 0.5, 0.00012345], [0.9, 0.5, 0.000123]),
        "cosine": pair([1, 0.5, -4.4e-8], [1, 0.5, 6.1e-17]),
    }
    assert wrong_counts(pairs | correct, {}) == dict.fromkeys(pairs, 1)


def test_data_of_unknown_origin_goes_by_column(wrong_counts, tmp_path):
    random = np.random.default_rng(0)
    boxes = random.uniform(0.5, 1, (64, 4)) * [1e6, 1e6, 1e6, 1]
    np.save(tmp_path / "boxes.npy", boxes)
    np.save(tmp_path / "noise.npy", boxes * [1, 1, 1, 0] + random.normal(0, 0.03, (64, 4)))
    pairs = {
        "file": (f32("boxes * [1, 1, 1, 0]", [64, 4]), {"file": "boxes.npy"}),
        "other": (f32("boxes * [1, 1, 1, 0]", [64, 4]), {"same_as": "boxes"}),
        "noisy": (f32("boxes * [1, 1, 1, 0] + 0.1", [64, 4]), {"file": "noise.npy"}),
    }
    assert wrong_counts(pairs, {"boxes": {"type": "f32", "file": "boxes.npy"}}) == {"file": 64, "other": 64}


@pytest.mark.parametrize("length", [8, 256])
def test_the_empty_bins_of_a_spectrum_pass_against_a_file(wrong_counts, tmp_path, length):
    steps = np.arange(length)
    spectra = np.fft.rfft(np.random.default_rng(0).normal(0, 100, (16, length)))
    signals = np.fft.irfft(spectra * (steps[: length // 2 + 1] <= length // 3)).astype(np.float32)
    waves = np.exp(-2j * np.pi * np.outer(steps, steps) / length).astype(np.complex64)
    in_f32 = np.abs(sum(signals[:, [step]] * waves[step] for step in steps))
    np.save(tmp_path / "expected.npy", np.abs(np.fft.fft(signals.astype(float))))
    np.save(tmp_path / "rounded.npy", in_f32)
    np.save(tmp_path / "leaking.npy", in_f32 + (steps == length // 2) * np.float32(1e-3 * length**0.5 / 2))
    pairs = {
        name: ({"type": "f32", "file": f"{name}.npy"}, {"file": "expected.npy"})
        for name in ("rounded", "leaking")
    }
    assert wrong_counts(pairs, {}) == {"leaking": 16}


def test_atol_may_have_a_value_for_each_element_and_within_applies_to_integers(wrong_counts):
    def integers(dtype, values):
        return {"type": dtype, "values": values}

    pairs = {
        "each": (f32("x + 5.5", 10), {"formula": "x", "atol": "x"}),
        "columns": (f32("1.5", [5, 2]), {"fill": 1, "atol": "[1, 0.1]"}),
        "unordered": (f32("flip(x * 1.01)", 10), {"formula": "x", "atol": "x / 50", "order": "any"}),
        "pixels": (integers("u8", [0, 2, 255, 3]), {"values": [1, 1, 0, 1], "within": 1}),
        "ends": (
            integers("i64", [-(2**63), 2**60 + 2, 2**60 + 1]),
            {"values": [2**63 - 1, 2**60, 2**60], "within": 1},
        ),
        "shuffled": (integers("i32", [-9, 21, 10]), {"values": [11, -10, 20], "within": 1, "order": "any"}),
        "floats": (f32("1e6 + i", 4), {"fill": 1e6, "within": 2}),
    }
    found = wrong_counts(pairs, {"x": f32("i", 10)})
    assert found == {"each": 6, "columns": 5, "pixels": 2, "ends": 2, "floats": 1}


@pytest.mark.parametrize(("atol", "words"), [("-x", "not below zero"), ("x[:3]", "has shape [3]")])
def test_an_unfit_atol_formula_is_an_error(leaves, atol, words):
    case = leaves("type: f32, shape: 9, fill: 1", f"expect:\n  y: {{formula: x, atol: '{atol}'}}")
    assert words in only(case, "spec").title


def test_close_follows_each_value_too(leaves):
    x = "type: f32, shape: 1000, formula: i ** 3"
    only(leaves(x, "assert: all(close(y, x + (700 if range(1000) == 1 else 0)))"), "assertion")
    passes(leaves(x, "assert: all(close(y, x + 1e6 - 999999.5))"))
    passes(leaves(x, "assert: all(close(y, 2 * x, atol=x))"))


def test_hard_correct_kernels_pass(launch):
    source = """
    __global__ void k(const float* a, const float* b, float* out) {
      int r = blockIdx.x, c = threadIdx.x, i = r * 64 + c;
      float dot = 0, gram = 0, aa = 0, bb = 0, sum = 0, run = 0, top = -1e30f, powers = 0;
      for (int k = 0; k < 64; k++) {
        float u = a[r * 64 + k], v = a[c * 64 + k];
        dot += u * b[k * 64 + c], gram += u * v, aa += u * u, bb += v * v, sum += u, top = fmaxf(top, u / 99);
        if (k <= c) run += u;
      }
      for (int k = 0; k < 64; k++) powers += __expf(a[r * 64 + k] / 99 - top);
      float x = a[i], mean = sum / 64, variance = aa / 64 - mean * mean, turn = 3.14159265f * c / 31;
      float results[] = {dot, dot > 0 ? dot : 0, run, (x - mean) * rsqrtf(variance) * b[c] + b[64 + c],
                         x * sinf(turn) + b[i] * cosf(turn), 1000 * sinf(turn), aa + bb - 2 * gram + c,
                         1e4f * __expf(x / 99 - top) / powers, 0.5f * x * (1 + tanhf(x / 99)),
                         (x + b[i]) - b[i], fmodf(x * 1.1f + 2000, 700),
                         sqrtf(x * x + b[i] * b[i]) - fabsf(x)};
      for (int k = 0; k < 12; k++) out[k * 4096 + i] = results[k];
    }"""
    formulas = [
        "a @ b",
        "where(product > 0, product, 0)",
        "cumsum(a, axis=1)",
        "(a - mean(a, axis=1, keepdims=true)) / std(a, axis=1, keepdims=true) * b[0] + b[1]",
        "a * sin(pi * index(1) / 31) + b * cos(pi * index(1) / 31)",
        "1000 * sin(pi * index(1) / 31)",
        "sum((a[:, None] - a[None]) ** 2, axis=2) + index(1)",
        "1e4 * softmax(a / 99)",
        "0.5 * a * (1 + tanh(a / 99))",
        "a",
        "fmod(a * 1.1 + 2000, 700)",
        "hypot(a, b) - abs(a)",
    ]
    data = {"type": "f32", "shape": [64, 64], "random": {"min": -1000, "max": 1000}}
    spec = {
        "let": {"product": "a @ b"},
        "buffers": {"a": data, "b": dict(data), "out": {"type": "f32", "shape": [12, 64, 64]}},
        "launches": [{"kernel": "k", "grid": 64, "block": 64, "args": ["a", "b", "out"]}],
        "expect": {f"out[{k}]": {"formula": formula} for k, formula in enumerate(formulas)},
    }
    passes(launch(source, yaml.safe_dump(spec)))


def test_a_tolerance_is_offered_only_where_rounding_could_explain_the_difference(leaves):
    def detail(x, formula):
        return only(
            leaves(f"type: f32, shape: 9, formula: {x}", f"expect:\n  y: {formula}"), "mismatch"
        ).detail

    assert "smallest that would pass" in detail("1.0001 * i", "{formula: i}")
    assert "smallest that would pass" in detail("1.01", "{formula: 1e5 - 99999.0}")
    assert "smallest that would pass" not in detail("1.1 * i", "{formula: i}")
    assert "smallest that would pass" not in detail("i % 8", "{formula: i}")


@pytest.mark.parametrize(
    ("formula", "is_refused"),
    [
        ("x / 2", True),
        ("i64(x / 2) % 10", True),
        ("half", True),
        ("(x >> 10) * 1001.0", True),
        ("x // 2", False),
        ("f64(x) / 2", False),
        ("floor(x / 2 ** 58 + 0.5)", False),
        ("2.0 ** 60 + 0 * x", False),
    ],
)
def test_a_formula_for_integers_must_not_depend_on_bits_lost_in_floats(leaves, formula, is_refused):
    case = leaves(
        "type: i64, shape: 9, formula: 2 ** 60 + 1026 * i",
        f"let: {{half: x / 2}}\nexpect:\n  y:\n    formula: {formula}",
    )
    assert ("computing in floats" in case.findings[0].title) == is_refused
    assert case.status == ("error" if is_refused else "failed")
