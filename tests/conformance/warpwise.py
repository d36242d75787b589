"""Probes of the matrix instructions.

Each block is one warp and one trial, with 2 KiB for each of A, B and C.
"""

import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from tests.conformance.program import Program
from tests.conformance.values import BF16, F16, F32, F64, Floats, noise

FRAME = (Path(__file__).parent / "warpwise.ptx").read_text()
PART = 2048
# A sparse A leaves room in its part for the metadata.
METADATA_OFFSET = 1024
FLOATS = {
    "f16": F16,
    "bf16": BF16,
    "tf32": F32,
    "f32": F32,
    "f64": F64,
    "e4m3": Floats(4, 3),
    "e5m2": Floats(5, 2),
}


@cache
def float_trials(kind, seed, is_sum, size):
    """Return the input matrices for one operand, one for each trial.

    They have similar and widely spread values, tiny and huge ones, mostly zeros, edge values, subnormals, and
    values that sum to -0.
    """
    form, count = FLOATS[kind], size * 8 // FLOATS[kind].bits
    tiny, huge = (-form.bias, form.bias - 1) if is_sum else (-form.bias // 2 - 3, form.bias // 2)
    trials = [
        form.near(f"{seed}{n}", count, middle, spread)
        for n, (middle, spread) in enumerate(
            [(0, 1), (0, 7), (tiny, 6), (huge, 1), (0, form.bias), (0, 9), (0, 2)]
        )
    ]
    dice, edges = noise(seed + "dice", count) % np.uint64(64), np.array(form.edges[:14], np.uint64)
    trials[5][dice > 12] &= np.uint64(1 << form.bits - 1)
    trials[6][dice < 5] = edges[noise(seed + "edge", count) % np.uint64(len(edges))][dice < 5]
    trials.append(form.near(seed + "subnormal", count, -form.bias if seed != "b" else 3, 2))
    trials.append(np.full(count, 0 if seed == "b" else 1 << form.bits - 1, np.uint64))
    return np.array(trials).astype(f"<u{form.bits // 8}").view(np.uint8)


def trials_of(kind, seed, size=PART):
    if kind in FLOATS:
        return float_trials(kind, seed, seed == "c", size)
    words = noise(seed, size).view(np.uint32).reshape(8, -1)
    if kind == "s32":
        words[1] = 2**31 - 2048 + words[1] % 4096
    return words.view(np.uint8)


def metadata(kind, size, is_ordered=True):
    """Return valid metadata of a sparse A, for each trial. Each half of a byte picks two of four places."""
    pairs = [
        low | high << 2
        for low in range(4)
        for high in range(4)
        if low < high or (low > high and not is_ordered)
    ]
    choices = np.array([0b0100, 0b1110] if kind == "tf32" else pairs, np.uint8)
    halves = choices[noise("metadata", 18 * size) % np.uint64(len(choices))].reshape(9, size, 2)
    return halves[..., 0] | halves[..., 1] << 4


@dataclass(frozen=True)
class WarpProbe:
    """A matrix instruction and its trials.

    `kinds` are the element types of A, B and C, and `output` is the number of bytes that a trial writes.
    """

    name: str
    code: str
    kinds: tuple[str, str, str]
    output: int
    trials: int

    @cached_property
    def inputs(self):
        parts = [trials_of(*each)[: self.trials] for each in zip(self.kinds, "abc", strict=True)]
        inputs = np.concatenate(parts, axis=1)
        if self.name.startswith("mma.sp"):
            chosen = metadata(self.kinds[0], 128, "ordered" in self.name)
            inputs[:, METADATA_OFFSET : METADATA_OFFSET + 128] = chosen[: self.trials]
        return inputs

    @property
    def fingerprint(self):
        return zlib.crc32(self.inputs.tobytes() + self.code.encode())

    def difference(self, got, expected):
        got, expected = (np.frombuffer(words, "<u4").reshape(self.trials, -1) for words in (got, expected))
        first = trial, word = tuple(np.argwhere(got != expected)[0])
        return f"word {word} of trial {trial} is {got[first]:#x}, and {expected[first]:#x} on the GPU"


@dataclass(frozen=True)
class WarpProgram(Program):
    """A kernel that runs many warp probes, and branches to one of them on its block index."""

    name: str
    probes: tuple[WarpProbe, ...]
    block = 32
    max_probes = 24

    @cached_property
    def ends(self):
        return np.cumsum([probe.trials for probe in self.probes])

    @property
    def ptx(self):
        lines = [
            f"setp.lt.u32 %chosen, %trial, {end}; @%chosen bra PROBE{n};" for n, end in enumerate(self.ends)
        ]
        lines += [f"PROBE{n}: {{\n{probe.code};\n}} ret;" for n, probe in enumerate(self.probes)]
        return FRAME.replace("// PROBES", "\n".join(lines))

    @cached_property
    def input(self):
        return np.concatenate([probe.inputs for probe in self.probes])

    @property
    def grid(self):
        return int(self.ends[-1])

    @property
    def output_size(self):
        return PART * self.grid

    def outputs(self, read):
        parts = np.split(read("output").reshape(-1, PART), self.ends[:-1])
        return {
            probe.name: part[:, : probe.output].tobytes()
            for probe, part in zip(self.probes, parts, strict=True)
        }
