"""For every float type and kind of tolerance, the program finds just as many wrong values as specrun."""

import re

import pytest
import yaml

import specrun

# Each type, with the relative error at which its default tolerance starts to bite.
TYPES = {"f8e4m3": 0.2, "f8e5m2": 0.4, "f16": 4e-3, "bf16": 2e-2, "f32": 2e-5, "f64": 2e-12, "c64": 2e-5}
QUANTIZED = {"f4e2m1": "3 * noise", "f8e8m0": "2 ** (9 * noise)"}
TOLERANCES = [{}, {"rtol": 1e-12}, {"atol": 1e-14}, {"ulp": 1}, {"decimals": 14}, {"exact": True}]
EXPECTED = {
    "spread": "noise * 10 ** (i % 5 - 3.0)",
    "masked": "1e2 if i % 500 else noise",
}


def pairs():
    """A name, the type and shape of both sides, the expected formula, the error, and the check's settings."""
    for name, error in TYPES.items():
        for number, tolerance in enumerate(TOLERANCES):
            yield f"{name}_{number}", name, 6000, EXPECTED["spread"], error, tolerance
    for name, formula in QUANTIZED.items():
        for number, tolerance in enumerate([{}, {"ulp": 1}, {"rtol": 0.6}]):
            yield f"{name}_{number}", name, 6000, formula, 0.9, tolerance
    yield "masked", "f32", 6000, EXPECTED["masked"], 2e-5, {}
    yield "places", "f32", 6000, "noise", 2e-2, {"decimals": 2}
    yield "components", "f32x2", 6000, "noise[:, None] * [1e-4, 1e4]", 3e-5, {}
    yield "columns", "f32", [6000, 2], "noise[:, None] * [10, 1e4]", 3e-5, {}
    yield "each", "f32", 6000, "noise", 2e-2, {"atol": "abs(drift) / 99"}
    yield "unordered", "f32", 6000, "noise", 0.5, {"order": "any", "exact": True, "allow_mismatch": 3}


@pytest.mark.parametrize("key", ["formula", "same_as"], ids=["known at export", "known at run time"])
def test_the_same_number_of_values_is_wrong(key, write, replayed):
    buffers = {
        name: {"type": "f64", "shape": 6000, "random": {"mean": 0, "std": 1}} for name in ("noise", "drift")
    }
    expect = {}
    for name, dtype, shape, formula, error, settings in pairs():
        drift = "drift[:, None]" if "x" in dtype or shape != 6000 else "drift"
        buffers[f"{name}_want"] = {"type": dtype, "shape": shape, "formula": formula}
        buffers[name] = {"like": f"{name}_want", "formula": f"{name}_want * (1 + {error} * {drift})"}
        expect[name] = {key: f"{name}_want", **settings}
    buffers["counts"] = {"type": "i64", "shape": 99, "formula": "2 ** 60 + i % 5 - 2"}
    buffers["cubes"] = {"type": "f32", "shape": 999, "formula": "i ** 3 + i % 2"}
    expect |= {"counts": {"fill": 2**60, "within": 1}, "cubes": {"formula": "i ** 3", "rtol": 1e-5}}
    modules, launches = {"main": {"source": "__global__ void idle() {}"}}, [{"kernel": "idle", "threads": 1}]
    body = {"modules": modules, "buffers": buffers, "launches": launches, "expect": expect}
    spec = write("spec.yaml", yaml.safe_dump(body))

    (case,) = specrun.apply([spec], device="cpu").cases
    found = re.findall(r"mismatch: (\d+) of \d+ values of `(\w+)`", replayed(spec).stdout)
    assert {name: int(count) for count, name in found} == {each.buffer: each.count for each in case.findings}
    assert len(found) == len(expect)
