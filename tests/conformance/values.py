"""The values that probes are run on: for each kind of operand its edge values, and seeded random ones."""

import hashlib
import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

BLOCK = 64


def noise(seed, count):
    """Random 64-bit words that do not depend on any library's version."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(8 * count), "<u8").copy()


@dataclass(frozen=True)
class Integers:
    """An integer operand.

    `edges` are in order of importance, because an instruction with many operands combines only the first few.
    """

    bits: int
    edges: tuple[int, ...]
    random_bits: int = 64

    def random(self, seed, count):
        words = noise(seed, count) & np.uint64(2 ** min(self.bits, self.random_bits) - 1)
        words[::4] >>= noise(seed + "shift", count)[::4] % np.uint64(self.bits)
        return words


@dataclass(frozen=True)
class Floats:
    exponent: int
    fraction: int

    @property
    def bits(self):
        return 1 + self.exponent + self.fraction

    @property
    def bias(self):
        return 2 ** (self.exponent - 1) - 1

    def power(self, n):
        return (n + self.bias) << self.fraction

    @property
    def edges(self):
        sign, normal, one = 1 << self.bits - 1, 1 << self.fraction, self.power(0)
        half, infinity = normal >> 1, self.power(self.bias + 1)
        first = [
            0,
            sign,
            one + 1,
            infinity,
            sign | infinity,
            infinity | half | 5,
            sign | infinity | 3,
            sign | 1,
        ]
        first += [infinity - 1, one, sign | one, normal, one - 1, normal - 1, normal + 1, one - 2]
        first += [
            self.power(-self.fraction - 1),
            sign | self.power(1) | half,
            self.power(-1),
            sign | infinity - 1,
        ]
        first += [half, sign | normal, self.power(self.bias), one | half - 1, infinity | half >> 1]
        rest = [self.power(1) | half >> 1, one | half, self.power(-1) - 1, self.power(-1) + 1]
        for n in (7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127, 128, -6, -14, -24, -25, -126, -127, -149, -150):
            if -self.bias < n <= self.bias:
                rest += [self.power(n) - 1, self.power(n), self.power(n) + 1]
        for kept, top in ((2, 15), (3, 8), (7, 127), (10, 15), (23, 127)):
            if kept < self.fraction and top <= self.bias:
                tie = normal >> kept + 1
                rest += [one + tie, one + tie + 1, one + 3 * tie - 1, one + 3 * tie, 3 * tie]
                rest += [self.power(top + 1) - tie - step for step in (0, 1, 2 * tie)]
        if self.fraction > 23:
            rest += [self.power(-126) - (normal >> n) for n in (22, 23, 24, 25)]
        return tuple(dict.fromkeys(first + rest + [sign | edge for edge in rest]))

    def near(self, seed, count, middle, spread):
        """Random values whose exponents lie within `spread` of `middle`."""
        exponents = (noise(seed + "exponent", count) % np.uint64(2 * spread + 1)).astype(np.int64) - spread
        fields = np.clip(exponents + middle + self.bias, 0, 2**self.exponent - 2).astype(np.uint64)
        keep = np.uint64(1 << self.bits - 1 | (1 << self.fraction) - 1)
        return noise(seed, count) & keep | fields << np.uint64(self.fraction)

    def random(self, seed, count):
        words = self.near(seed, count, 0, 3)
        words[1::4] = self.near(seed, count, 0, 30)[1::4]
        words[2::8] = self.near(seed, count, 0, self.bias)[2::8]
        words[3::8] = self.near(seed, count, -self.bias // 2 - 2, 4)[3::8]
        return words


class Finite(Floats):
    """A float operand with no NaNs or infinities.

    It is for code in which ptxas's choice of operand order would decide which of two NaNs survives.
    """

    @property
    def edges(self):
        return tuple(
            edge for edge in super().edges if edge % 2 ** (self.bits - 1) < self.power(self.bias + 1)
        )


@dataclass(frozen=True)
class Pairs:
    half: Integers | Floats

    @property
    def bits(self):
        return 2 * self.half.bits

    @property
    def edges(self):
        low = self.half.edges
        return tuple(edge | low[(n + 2) % len(low)] << self.half.bits for n, edge in enumerate(low))

    def random(self, seed, count):
        return self.half.random(seed, count) | self.half.random(seed + "high", count) << np.uint64(
            self.half.bits
        )


def integers(bits):
    top = 1 << bits - 1
    edges = [0, 1, -1, top, top - 1, 2, -7, 0x5A3C96E1F00F7B85, top + 1, 0x80, 0xFF, 0x7FFF, 0x8000, 0x800000]
    edges += [0x7F80FF01, 0x80017FFF, 0x7FFFFF, -2]
    for n in (7, 8, 11, 15, 16, 24, 25, 31, 32, 53, 54, 62):
        edges += [sign * (2**n + step) for sign in (1, -1) for step in (-1, 0, 1, 3)]
    edges += [65519, 65520, 2**30 + 2**22 + 1, 2**62 + 2**54 + 1, 2**62 + 2**38 + 1]
    return Integers(bits, tuple(dict.fromkeys(edge % 2**bits for edge in edges)))


F16, BF16, F32, F64 = Floats(5, 10), Floats(8, 7), Floats(8, 23), Floats(11, 52)
COUNTS = (0, 1, 31, 32, 8, 63, 64, 257, 2**32 - 1, 33, 15, 16, 17, 255, 256, 65, 2**31, 65536, 24)
KINDS = {
    **{f"{sign}{bits}": integers(bits) for sign in "bus" for bits in (8, 16, 32, 64)},
    **{
        "f16": F16,
        "bf16": BF16,
        "f32": F32,
        "tf32": F32,
        "f64": F64,
        "f16x2": Pairs(F16),
        "bf16x2": Pairs(BF16),
    },
    **dict.fromkeys(("u16x2", "s16x2"), Pairs(integers(16))),
    **dict.fromkeys(("e4m3x2", "e5m2x2"), Pairs(Integers(8, tuple(range(256))))),
    "finite64": Finite(11, 52),
    "pred": Integers(1, (0, 1)),
    "count": Integers(32, COUNTS, random_bits=6),
    "lane": Integers(32, (0, 31, 1, 5, 16, 30), random_bits=5),
    "offset": Integers(32, (0, 1, 2**32 - 1, 2, 2**32 - 3, 32, 2**32 - 32, 17, 33), random_bits=3),
    "few": Integers(32, (0, 1, 2), random_bits=2),
}


@cache
def rows(kinds, most):
    """A row of operands for each thread: edge values in every combination, then mixed, then random ones."""
    domains = [KINDS[kind] for kind in kinds]
    edges = [domain.edges for domain in domains]
    depth = max(map(len, edges))
    while math.prod(min(depth, len(each)) for each in edges) > most:
        depth -= 1
    combined = np.array(list(itertools.product(*(each[:depth] for each in edges))), np.uint64)
    extra = most // 3 + -(len(combined) + most // 3) % BLOCK
    columns = []
    for n, domain in enumerate(domains):
        column = domain.random(f"operand {n}", extra)
        picks = noise(f"pick {n}", extra // 2) % np.uint64(len(edges[n]))
        if len(domains) > 1:
            column[: extra // 2] = np.array(edges[n], np.uint64)[picks]
        columns.append(column)
    return np.concatenate([combined, np.stack(columns, axis=1)])
