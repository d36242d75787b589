"""Build specs whose inputs and expected values come from NumPy."""

import json

import ml_dtypes
import numpy as np

INTEGERS = {
    f"{sign}{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if sign == "i" else (0, 2**bits - 1)
    for sign in "iu"
    for bits in (8, 16, 32, 64, 128)
}
FLOATS = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
COMPLEX = {"c64": np.complex64, "c128": np.complex128}


def draw(rng, type, shape):
    """Values that the type holds exactly: Python integers from its whole range, or floats near 1."""
    if type == "bool":
        return rng.integers(0, 2, shape).astype(object)
    if type in INTEGERS:
        low, high = INTEGERS[type]
        wide = [
            int.from_bytes(rng.bytes(16)) % (high - low + 1) + low for _ in range(np.prod(shape, dtype=int))
        ]
        return np.array(wide, object).reshape(shape)
    if type in COMPLEX:
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(COMPLEX[type]).astype(complex)
    return rng.normal(size=shape).astype(FLOATS[type]).astype(float)


def wrapped(values, type):
    if type not in INTEGERS:
        return values
    low, high = INTEGERS[type]
    return (np.asarray(values, object) - low) % (high - low + 1) + low


def written(values):
    def one(value):
        return (
            value
            if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value))
            else str(value)
        )

    return [one(value) for value in np.asarray(values).reshape(-1).tolist()]


def buffer(type, values):
    shape = list(np.shape(values))
    return {"type": type, "shape": shape} | ({"values": written(values)} if np.size(values) else {"fill": 0})


def case(name, template, settings, inputs, type, want, **tolerance):
    """A case whose template fills `y`, each element from one thread."""
    want = np.atleast_1d(want)
    return {
        "name": name,
        "modules": {"main": {"template": template, "with": {"to": "y"} | settings}},
        "buffers": inputs | {"y": {"type": type, "shape": list(want.shape), "owner": "thread"}},
        "expect": {"y": {"values": written(want), **tolerance} if want.size else 0},
    }


def assert_all_pass(run_spec, device, cases, **shared):
    results = run_spec(json.dumps({"cases": cases, **shared}), device)
    failures = [
        f"{r.id}: {r.findings[0].message if r.findings else r.status}"
        for r in results
        if r.status != "passed"
    ]
    assert not failures, "\n\n".join(failures)
    assert len(results) == len(cases)
