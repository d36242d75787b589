"""Each built-in template gives what NumPy does, over seeded shapes and types, with no finding."""

from itertools import product

import numpy as np
import pytest

from tests.kernels.templates.suites import INTEGERS, assert_all_pass, buffer, case, draw, wrapped, written

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
COMBINED = [
    *(("sum", "f32", "f32"), ("sum", "f16", "f32"), ("sum", "f64", "f64"), ("sum", "c64", "c64")),
    *(("sum", "i8", "i64"), ("sum", "u32", "u32"), ("sum", "i128", "i128"), ("sum", "bool", "i32")),
    *(("min", "bf16", "bf16"), ("min", "u64", "u64"), ("max", "i16", "i16"), ("max", "f64", "f64")),
]


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_reduce(run_spec, device, rng):
    cases = []
    for op, source, result in COMBINED:
        for size in (1, int(rng.integers(2, 300)), int(rng.integers(4097, 9000))):
            x = draw(rng, source, size)
            want = wrapped(UFUNCS[op].reduce(x), result)
            settings = {"from": "x", "op": op}
            cases.append(
                case(f"{op}-{source}-{size}", "reduce", settings, {"x": buffer(source, x)}, result, want)
            )
    cases.append(case("empty", "reduce", {"from": "x"}, {"x": buffer("f32", [])}, "f32", 0))
    with_nan = {"x": buffer("f64", [1, np.nan, 3])}
    cases.append(case("nan", "reduce", {"from": "x", "op": "max"}, with_nan, "f64", np.nan))
    assert_all_pass(run_spec, device, cases)


def test_scan(run_spec, device, rng):
    cases = []
    for number, (op, source, result) in enumerate(COMBINED[1::2] + COMBINED[:1] + COMBINED[6:9:2]):
        exclusive = number % 2 == 0
        low, high = INTEGERS.get(source, (-np.inf, np.inf))
        for size in (0, 1, int(rng.integers(2, 300)), int(rng.integers(4097, 9000))):
            x = draw(rng, source, size)
            want = UFUNCS[op].accumulate(x)
            if exclusive:
                want = np.concatenate([np.array([{"sum": 0, "min": high, "max": low}[op]], x.dtype), want])[
                    :-1
                ]
            settings = {"from": "x", "op": op, "exclusive": exclusive}
            inputs = {"x": buffer(source, x)}
            cases.append(
                case(f"{op}-{source}-{size}", "scan", settings, inputs, result, wrapped(want, result))
            )
    assert_all_pass(run_spec, device, cases)


def test_scan_works_in_place(run_case, device):
    result = run_case(
        """
        modules: {main: {template: scan, with: {from: x, to: x}}}
        buffers: {x: {type: i32, shape: 9001, fill: 2}}
        expect: {x: {formula: 2 * i + 2}}
        """,
        device,
    )
    assert result.status == "passed", result.findings


def test_transpose(run_spec, device, rng):
    cases = []
    for source, result in [("u8",) * 2, ("f32",) * 2, ("c128",) * 2, ("i16", "f64"), ("f32", "f16")]:
        for shape in ((0, 3), (1, 1), (1, 130), tuple(map(int, rng.integers(60, 140, 2)))):
            x = draw(rng, source, shape)
            inputs = {"x": buffer(source, x)}
            cases.append(
                case(
                    f"{source}-{result}-{shape}", "transpose", {"from": "x"}, inputs, result, x.T, exact=True
                )
            )
    assert_all_pass(run_spec, device, cases)


def test_transpose_moves_vectors_and_structs_whole(run_spec, device):
    results = run_spec(
        """
        types: {Particle: {id: u8, pos: "f64[5]"}}
        modules: {main: {template: transpose, with: {from: x, to: y}}}
        cases:
          - name: vectors
            buffers: {x: {type: u8x3, shape: [5, 9], formula: i}, y: {type: u8x3, shape: [9, 5]}}
            expect: {y: {formula: "transpose(x, [1, 0, 2])"}}
          - name: structs
            buffers:
              x: {type: Particle, shape: [11, 9], fields: {id: {formula: i}, pos: {formula: i / 2}}}
              y: {type: Particle, shape: [9, 11]}
            expect: {y.id: {formula: x.id.T}, y.pos: {formula: "transpose(x.pos, [1, 0, 2])"}}
        """,
        device,
    )
    assert [result.findings for result in results] == [(), ()]


def test_matmul(run_spec, device, rng):
    cases = []
    for source, result in [("f32",) * 2, ("bf16", "f32"), ("i8", "i32"), ("u64",) * 2, ("c64",) * 2]:
        m, k, n = map(int, rng.integers(1, 80, 3))
        shapes = [
            ((m, k), (k, n)),
            ((k,), (k, 3)),
            ((2, k), (k,)),
            ((2, 3, 4), (4, 5)),
            ((2, 1, 3), (2, 3, 2)),
        ]
        for left, right in [*shapes, ((2, 0), (0, 3)), ((0, 2), (2, 3))]:
            a, b = draw(rng, source, left), draw(rng, source, right)
            inputs = {"a": buffer(source, a), "b": buffer(source, b)}
            want = wrapped(a @ b if a.size else np.zeros((left[0], 3), int), result)
            cases.append(
                case(f"{source}-{left}-{right}", "matmul", {"a": "a", "b": "b"}, inputs, result, want)
            )
    assert_all_pass(run_spec, device, cases)


def test_histogram(run_spec, device, rng):
    cases = []
    for source, stored, bins in (("f32", "f4", 10), ("f64", "f8", 7), ("f16", "f2", 10), ("f32", "f4", 9000)):
        edges = np.linspace(-0.7, 1.3, bins + 1).astype(stored)
        around = [np.nextafter(edges, -9), edges, np.nextafter(edges, 9)][bins // 9000 :]
        x = np.concatenate([*around, rng.normal(size=5000), [np.nan, np.inf]]).astype(stored)
        want = np.histogram(x, bins, (-0.7, 1.3))[0]
        settings = {"from": "x", "min": -0.7, "max": 1.3}
        cases.append(case(f"{source}-{bins}", "histogram", settings, {"x": buffer(source, x)}, "u32", want))
    for size in (0, 1, 3000):
        x = draw(rng, "i8", size).astype(int)
        want = np.histogram(x, 9, (-100, 100))[0]
        settings = {"from": "x", "min": -100, "max": 100}
        cases.append(case(f"i8-{size}", "histogram", settings, {"x": buffer("i8", x)}, "f32", want))
    assert_all_pass(run_spec, device, cases)


def correlated(x, weights, edge):
    widths = [(length // 2, (length - 1) // 2) for length in weights.shape]
    padded = np.pad(x, widths, {"clamp": "edge", "wrap": "wrap", "zero": "constant"}[edge])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape)
    return np.tensordot(windows, weights, weights.ndim)


def test_stencil(run_spec, device, rng):
    cases = []
    shapes = [((300,), (4,)), ((2,), (7,)), ((17, 23), (3, 5)), ((4, 5, 6), (3, 1, 2))]
    for number, (edge, (shape, reach)) in enumerate(product(("clamp", "wrap", "zero"), shapes)):
        source, result = [("f32", "f32"), ("u8", "i16"), ("f16", "f64")][number % 3]
        x = draw(rng, source, shape).astype(int if source == "u8" else float)
        weights = rng.integers(-3, 4, reach) if source == "u8" else rng.normal(size=reach)
        inputs = {"x": buffer(source, x), "w": buffer("i8" if source == "u8" else "f64", weights)}
        settings = {"from": "x", "edge": edge, "weights": "w" if number % 2 else weights.tolist()}
        cases.append(
            case(f"{edge}-{shape}", "stencil", settings, inputs, result, correlated(x, weights, edge))
        )
    assert_all_pass(run_spec, device, cases)


def test_chunked_gives_each_element_to_its_one_thread(run_spec, device, rng):
    cases = []
    scopes = [("grid", 32), ("block", 32), ("warp", 32), ("warp", 1), ("warp", 5)]
    for (scope, tile), layout in product(scopes, ("blocked", "strided")):
        for size in (0, 1, int(rng.integers(500, 3000))):
            chunk, i = int(rng.integers(1, 9)), np.arange(size)
            threads = {"grid": -(-size // (64 * chunk)) * 64 or 1, "block": 64, "warp": tile}[scope]
            thread = i // chunk % threads if layout == "blocked" else i % threads
            settings = {"scope": scope, "tile": tile, "chunk": chunk, "layout": layout, "block": 64}
            settings["formula"] = "thread * 10000 + i"
            cases.append(
                case(f"{scope}-{tile}-{layout}-{size}", "chunked", settings, {}, "i32", thread * 10000 + i)
            )
    assert_all_pass(run_spec, device, cases)


def test_function(run_spec, write, device, rng):
    write("lib/scale.cuh", "#define N 3\n")
    write(
        "lib/ops.cu",
        """
        #include <iostream>
        #include "scale.cuh"
        namespace ops { template <class T> __device__ T blend(T a, T b, int k) { return a * N + b * k; } }
        int main() { std::cout << "host code"; }
        """,
    )
    cases = []
    for (type, ctype), size in product((("f32", "float"), ("u32", "unsigned")), (0, 1, 777)):
        a, b = draw(rng, type, size), draw(rng, type, 1)
        settings = {"file": "lib/ops.cu", "call": f"ops::blend<{ctype}>", "from": ["a", "b", "1 + 1"]}
        inputs = {"a": buffer(type, a), "b": buffer(type, b)}
        cases.append(case(f"{type}-{size}", "function", settings, inputs, type, wrapped(a * 3 + b * 2, type)))
    assert_all_pass(run_spec, device, cases)


def test_sample(run_spec, device, rng):
    cases = []
    kinds = [("u8", 4, (5, 7), False), ("f16", 1, (9,), False), ("f64", 2, (3, 4, 5), False)]
    for format, channels, shape, layered in [*kinds, ("i32", 2, (3, 6), True), ("f32", 1, (2, 3, 4), True)]:
        image = draw(rng, format, shape + (channels,) * (channels > 1))
        places = np.stack([rng.integers(0, length, 50) for length in shape])
        at = (places + np.array([0.5 * (axis > 0 or not layered) for axis in range(len(shape))])[:, None])[
            ::-1
        ].T
        inputs = {"at": buffer("f32", at)}
        made = case(
            format, "sample", {"from": "image", "at": "at"}, inputs, format, image[tuple(places)], exact=True
        )
        array = {"format": format, "channels": channels, "shape": shape, "layered": layered}
        cases.append(made | {"arrays": {"image": array | {"values": written(image)}}})
    assert_all_pass(run_spec, device, cases)


def test_templates_read_and_write_arrays(run_spec, device):
    results = run_spec(
        """
        arrays:
          image: {format: u8, channels: 4, shape: [5, 7], formula: i}
          layers: {format: f64, shape: [2, 3, 4], layered: true, formula: i / 3}
        cases:
          - name: map
            modules: {main: {template: map, with: {to: image, formula: 255 - image}}}
            expect: {image: {formula: 255 - i}}
          - name: reduce
            modules: {main: {template: reduce, with: {from: layers, to: y}}}
            buffers: {y: {type: f64, shape: 1}}
            expect: {y: 92}
          - name: stencil
            modules: {main: {template: stencil, with: {from: image, to: y, weights: [[1, 0, 0]], edge: wrap}}}
            arrays: {y: {format: f16, channels: 4, shape: [5, 7]}}
            expect: {y: {formula: "roll(image, 1, 1)"}}
        """,
        device,
    )
    assert [result.findings for result in results] == [(), (), ()]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("module", "y", "holds"),
    [
        ("map, with: {to: y, formula: x + i // 2 ** 31}", "u8, shape: n", "y[0] == 1 and all(y[-5:] == 2)"),
        (
            "chunked, with: {to: y, formula: i // 2 ** 31, chunk: 4}",
            "u8, shape: n",
            "y[-1] == 1 and y[-7] == 0",
        ),
        ("reduce, with: {from: x, to: y}", "i64, shape: 1", "y[0] == n"),
        ("scan, with: {from: x, to: y}", "u8, shape: n", "y[-1] == n % 256"),
        ("histogram, with: {from: x, to: y, min: 0, max: 2}", "u64, shape: 2", "y[1] == n"),
        ("transpose, with: {from: x, to: y}", "u8, shape: [2, n // 2]", "y[-1, -1] == 1"),
    ],
)
def test_more_than_two_to_the_31_elements(run_case, module, y, holds):
    result = run_case(
        f"""
        params: {{n: 2 ** 31 + 6}}
        modules: {{main: {{template: {module}}}}}
        buffers:
          x: {{type: u8, shape: {"[n // 2, 2]" if "transpose" in module else "n"}, fill: 1}}
          y: {{type: {y}}}
        assert: ["{holds}"]
        """,
        "cuda",
    )
    assert result.status == "passed", result.findings
