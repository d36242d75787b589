"""Fit the special function unit's coefficients on this machine's GPU: `python -m tests.conformance.fit`."""

import argparse
import math
from functools import cache
from pathlib import Path

import cupy
import numpy as np

from specrun.devices.cpu.isa.arithmetic.special_unit import (
    COEFFICIENTS,
    OFFSET_BITS,
    SUM_BITS,
    TANH_FIRST_EXPONENT,
    TANH_SEGMENTS,
)

KERNEL = """extern "C" __global__ void apply(float* x) {
    x += blockIdx.x * 256 + threadIdx.x;
    asm("INSTRUCTION %0, %0;" : "+f"(*x));
}"""
FRACTIONS = 2**23
FUNCTIONS = ("rcp", "rsqrt", "sqrt", "lg2", "ex2", "sin", "tanh")
# The constant terms of one function all end in the same low bits.
BIAS_UNIT = 2**14


def on_gpu(instruction, inputs):
    values = cupy.asarray(inputs.astype(np.float32))
    cupy.RawKernel(KERNEL.replace("INSTRUCTION", instruction), "apply")(
        (len(inputs) // 256,), (256,), (values,)
    )
    return values.get().astype(np.float64)


def tanh_samples():
    steps, places, values = np.arange(0, FRACTIONS, 4), [], []
    for binade, count in enumerate(TANH_SEGMENTS):
        exponent = TANH_FIRST_EXPONENT + binade
        places.append((sum(TANH_SEGMENTS[:binade]) * FRACTIONS + steps * count) * 2**OFFSET_BITS // FRACTIONS)
        results = on_gpu("tanh.approx.f32", (1 + steps / FRACTIONS) * 2.0**exponent)
        values.append(results * 2.0 ** (SUM_BITS - min(exponent, 0)))
    return np.concatenate(places), np.concatenate(values)


def samples(function):
    """Return positions in a function's table, and the GPU's values at them."""
    if function == "tanh":
        return tanh_samples()
    steps = np.arange(FRACTIONS)
    inputs, places = 1 + steps / FRACTIONS, steps * 2 if function == "rcp" else steps
    if function in ("sqrt", "rsqrt"):
        inputs, places = np.concatenate([inputs, 2 * inputs]), np.arange(2 * FRACTIONS)
    if function == "ex2":
        inputs = steps / FRACTIONS
    if function == "sin":
        inputs = ((steps + 0.5) / FRACTIONS * math.pi / 2).astype(np.float32).astype(np.float64)
        places = (inputs * float(np.float32(0.5 / math.pi)) * 4 * FRACTIONS).astype(np.int64)
    values = on_gpu(f"{function}.approx.ftz.f32", inputs)
    kept = (places > 0) & (places < FRACTIONS if function == "sin" else True)
    return places[kept], values[kept] * 2.0**SUM_BITS


@cache
def all_squares():
    offsets = np.arange(2**OFFSET_BITS)
    bits = [offsets >> n & 1 for n in range(OFFSET_BITS)]
    columns = ((i + j + (i != j), bits[i] & bits[j]) for i in range(OFFSET_BITS) for j in range(i + 1))
    return sum(product << column - 19 for column, product in columns if column >= 19)


def parabola(offsets, values):
    """Fit a quadratic that truncates to `values`. Return its constant term's range and its other terms."""
    squares, unit = all_squares()[offsets], np.maximum(2.0 ** (np.floor(np.log2(values)) - 23), 32)
    terms = np.stack([np.ones(len(offsets)), offsets, squares], axis=1)
    _, *estimates = np.linalg.lstsq(terms, values + unit / 2)[0]
    for grain in (8, 4, 2):
        linear, quadratic = (round(estimate / grain) * grain for estimate in estimates)
        rest = values - linear * offsets - quadratic * squares
        low, high = int(rest.max()), int((rest + unit).min())
        if low < high:
            return low, high, linear, quadratic
    raise SystemExit("This GPU does not interpolate as an H100 does.")


def rows(function):
    places, values = samples(function)
    starts = np.flatnonzero(np.diff(places >> OFFSET_BITS)) + 1
    segments = zip(np.split(places % 2**OFFSET_BITS, starts), np.split(values, starts), strict=True)
    fits = [parabola(*segment) for segment in segments]
    bias = min(fits, key=lambda fit: fit[1] - fit[0])[0]
    return [
        f"{function},{low + (bias - low) % BIAS_UNIT},{linear},{quadratic}"
        for low, _, linear, quadratic in fits
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", type=Path, default=COEFFICIENTS)
    lines = [row for function in FUNCTIONS for row in rows(function)]
    parser.parse_args().to.write_text("\n".join(["function,constant,linear,quadratic", *lines, ""]))


if __name__ == "__main__":
    main()
