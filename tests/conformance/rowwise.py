"""Probes in which each thread puts one row of operands through a few instructions.

In a probe's code `a:f32` to `d:f32` are operands, drawn from the values of that kind, and `x:f32` and `y:f32`
are results. To save compiling, many probes share a kernel that branches on a word of the row.
"""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tests.conformance.program import Program
from tests.conformance.values import BLOCK, KINDS, rows

OPERAND = re.compile(r"\b([a-dxy]):(\w+)")
FRAME = (Path(__file__).parent / "rowwise.ptx").read_text()


@dataclass(frozen=True)
class Probe:
    """A few instructions that each thread runs on its own row of operands."""

    code: str
    max_rows: int

    @property
    def name(self):
        return self.code

    @cached_property
    def kinds(self):
        return dict(sorted(OPERAND.findall(self.code)))

    @property
    def inputs(self):
        return rows(tuple(kind for name, kind in self.kinds.items() if name in "abcd"), self.max_rows)

    @property
    def result_bytes(self):
        return [max(1, KINDS[kind].bits // 8) for name, kind in self.kinds.items() if name in "xy"]

    @property
    def fingerprint(self):
        return zlib.crc32(self.inputs.tobytes())

    @property
    def ptx(self):
        return OPERAND.sub(lambda found: f"%{found[1]}_{register_bits(found[2])}", self.code)

    def pack(self, results):
        return b"".join(
            results[:, n].astype(f"<u{size}").tobytes() for n, size in enumerate(self.result_bytes)
        )

    def unpack(self, packed):
        count, sizes = len(self.inputs), self.result_bytes
        columns = [
            np.frombuffer(packed, f"<u{size}", count, count * sum(sizes[:n])) for n, size in enumerate(sizes)
        ]
        return np.stack([column.astype(np.uint64) for column in columns], axis=1)

    def difference(self, got, expected):
        got, expected = self.unpack(got), self.unpack(expected)
        wrong = np.flatnonzero((got != expected).any(axis=1))
        operands, got, expected = (
            " ".join(map(hex, table[wrong[0]])) for table in (self.inputs, got, expected)
        )
        return f"{len(wrong)} rows differ; {operands} gives {got}, and {expected} on the GPU"


def register_bits(kind):
    bits = KINDS[kind].bits
    return 16 if bits == 8 else bits


def expand(pattern):
    """Every spelling of a pattern such as `add<,.sat>.s32`."""
    found = re.search(r"<([^<>]*)>", pattern)
    if not found:
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return list(
        dict.fromkeys(text for choice in found[1].split(",") for text in expand(before + choice + after))
    )


def probes(*patterns, max_rows=640):
    """Make a probe for each spelling of the patterns.

    In an operand's kind, `T` is the instruction's last type, `D` is its first type, and `W` is twice as wide
    as `T`.
    """
    return [Probe(with_types(code), max_rows) for pattern in patterns for code in expand(pattern)]


def with_types(code):
    statement = next((part for part in code.split(";") if re.search(r":[TDW]\b", part)), None)
    if statement is None:
        return code
    types = [word for word in statement.split()[0].split(".") if word in KINDS]
    wide = f"b{2 * KINDS[types[-1]].bits}"
    return re.sub(
        r":([TDW])\b", lambda found: ":" + {"T": types[-1], "D": types[0], "W": wide}[found[1]], code
    )


@dataclass(frozen=True)
class RowProgram(Program):
    """A kernel that runs many row probes, and branches to one of them on the first word of each row."""

    name: str
    probes: tuple[Probe, ...]
    block = BLOCK
    max_probes = 96

    @property
    def ptx(self):
        lines = [f"setp.eq.u32 %chosen, %probe, {n}; @%chosen bra PROBE{n};" for n in range(len(self.probes))]
        lines += [f"PROBE{n}: {{ {probe.ptx}; }} bra DONE;" for n, probe in enumerate(self.probes)]
        return FRAME.replace("// PROBES", "\n".join(lines))

    @cached_property
    def input(self):
        parts = []
        for n, probe in enumerate(self.probes):
            part = np.zeros((len(probe.inputs), 6), np.uint64)
            part[:, 0] = n
            part[:, 1 : 1 + probe.inputs.shape[1]] = probe.inputs
            parts.append(part)
        return np.concatenate(parts)

    @property
    def grid(self):
        return len(self.input) // self.block

    @property
    def output_size(self):
        return 16 * len(self.input)

    def outputs(self, read):
        ends = np.cumsum([len(probe.inputs) for probe in self.probes])
        parts = np.split(read("output").view("<u8").reshape(-1, 2), ends[:-1])
        return {probe.name: probe.pack(part) for probe, part in zip(self.probes, parts, strict=True)}
