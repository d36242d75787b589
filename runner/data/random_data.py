"""Random data whose bytes are the same on every device and in every release.

Word k of a stream is SplitMix64's mix of `key + (k + 1) * GAMMA`, so any part can be made alone. Words
become numbers by exactly rounded operations only, in a fixed order. devices/cuda/generate.cu does the
same on the GPU. No edit may change the bytes, because recorded goldens depend on them.
"""

from __future__ import annotations

import hashlib
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from math import factorial, prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.recipes import ChunkedRecipe, Recipe
from specrun.dtypes import SCALARS, DType, Scalar, base_type
from specrun.values import encode

if TYPE_CHECKING:
    from specrun.formula.scope import Scope

Words = NDArray[np.uint64]
Floats = NDArray[np.float64]

_GAMMA = 0x9E3779B97F4A7C15
_LOW_HALF = 0xFFFFFFFF
# Even, since two numbers may share a word, and small, so that the temporaries stay in cache.
_BATCH = 1 << 15
_STEPS = np.arange(1, 3 * _BATCH + 1, dtype=np.uint64) * np.uint64(_GAMMA)

_ROOT_HALF = 0.7071067811865476
_LOG_TWO = 0.6931471805599453
_PI = 3.141592653589793
_ATANH_SERIES = [1 / power for power in (13, 11, 9, 7, 5, 3, 1)]
_SINE_SERIES = [(-1) ** (power // 2) / factorial(power) for power in (13, 11, 9, 7, 5, 3, 1)]


@lru_cache(maxsize=256)
def stream_key(name: str, seed: int) -> int:
    digest = hashlib.sha256(f"{seed:x}:{name}".encode()).digest()
    return int.from_bytes(digest[:8], "little")


def drawn_type(dtype: DType) -> Scalar:
    """The type of each number drawn. A complex value takes two."""
    base = base_type(dtype)
    assert isinstance(base, Scalar)
    return SCALARS[f"f{base.size * 4}"] if base.kind == "complex" else base


@dataclass(frozen=True, eq=False)
class RandomRecipe(Recipe):
    """Random contents. `key` selects the stream, and is derived from the buffer's name and the seed."""

    key: int

    @property
    def settings(self) -> tuple[object, ...]:
        """Everything besides the type and shape that the bytes depend on. Goldens store a hash of it."""
        own = {name: value for name, value in vars(self).items() if name not in Recipe.__dataclass_fields__}
        return tuple(sorted(own.items()))


@dataclass(frozen=True, eq=False)
class IndependentDraws(RandomRecipe, ChunkedRecipe):
    """Independent random numbers from `least` to `greatest`, both of which the type represents exactly."""

    least: float
    greatest: float

    def piece(self, start: int, stop: int) -> IndependentDraws:
        scalar = drawn_type(self.type)
        skipped = self._words_for(scalar, start * self.type.size // scalar.size)
        return replace(self, shape=(stop - start,), key=(self.key + skipped * _GAMMA) % 2**64)

    def stored(self, scope: Scope) -> NDArray[Any]:
        scalar = drawn_type(self.type)
        flat = np.empty(self.nbytes // scalar.size, scalar.storage)
        is_native = scalar.storage.kind == "f" or (scalar.size <= 8 and not scalar.is_float)
        for start in range(0, flat.size, _BATCH):
            numbers = self._numbers(scalar, start, min(_BATCH, flat.size - start))
            flat[start : start + _BATCH] = numbers if is_native else encode(scalar, numbers)
        return flat.view(self.type.storage.base).reshape(self.data_shape)

    @abstractmethod
    def _words_for(self, scalar: Scalar, numbers: int) -> int:
        """How many words of the stream an even count of numbers uses up."""

    @abstractmethod
    def _numbers(self, scalar: Scalar, start: int, count: int) -> NDArray[Any]: ...

    def _spread(self, numbers: Floats, scale: float, offset: float) -> Floats:
        numbers *= scale
        numbers += offset
        if numbers.min() < self.least:
            numbers[numbers < self.least] = self.least
        if numbers.max() > self.greatest:
            numbers[numbers > self.greatest] = self.greatest
        return numbers


@dataclass(frozen=True, eq=False)
class UniformFloats(IndependentDraws):
    """Uniform floats, computed as `middle + step * k` for a random signed k of 32 bits (53 for `f64`)."""

    middle: float
    step: float

    def _words_for(self, scalar: Scalar, numbers: int) -> int:
        return numbers if scalar.size == 8 else numbers // 2

    def _numbers(self, scalar: Scalar, start: int, count: int) -> Floats:
        if scalar.size == 8:
            whole = _words(self.key, start, count).view(np.int64) >> 11
            return self._spread(whole.astype(np.float64), self.step, self.middle)
        halves = _words(self.key, start // 2, (count + 1) // 2).view(np.int32)[:count]
        return self._spread(halves.astype(np.float64), self.step, self.middle)


@dataclass(frozen=True, eq=False)
class UniformIntegers(IndependentDraws):
    """Uniform integers: `least` plus the high word of the product of a random word and the range's size."""

    least: int
    greatest: int

    def _words_for(self, scalar: Scalar, numbers: int) -> int:
        return 3 * numbers if scalar.size == 16 else numbers

    def _numbers(self, scalar: Scalar, start: int, count: int) -> NDArray[Any]:
        choices = self.greatest - self.least + 1
        if scalar.size == 16:
            parts = _words(self.key, 3 * start, 3 * count).astype(object).reshape(count, 3)
            wide: NDArray[Any] = parts[:, 0] | parts[:, 1] << 64 | parts[:, 2] << 128
            return np.asarray((wide * choices >> 192) + self.least)
        words = _words(self.key, start, count)
        picks = words if choices == 2**64 else _multiply_high(words, choices)
        return picks + np.uint64(self.least % 2**64)


@dataclass(frozen=True, eq=False)
class Normal(IndependentDraws):
    """Normally distributed numbers, by the Box-Muller method. Each random word gives two numbers."""

    mean: float
    std: float

    def _words_for(self, scalar: Scalar, numbers: int) -> int:
        return numbers // 2

    def _numbers(self, scalar: Scalar, start: int, count: int) -> Floats:
        halves = _words(self.key, start // 2, (count + 1) // 2).view(np.uint32)
        radius = np.sqrt(np.abs(_log((halves[0::2] + 0.5) * 2.0**-32) * 2))
        half_angle = (halves[1::2] - 2147483647.5) * (_PI * 2.0**-32)
        sine = _series(_SINE_SERIES, half_angle)
        square = sine * sine
        numbers = np.empty(halves.size)
        numbers[0::2] = radius * (1 - (square + square))
        numbers[1::2] = radius * ((sine + sine) * np.sqrt(np.abs(1 - square)))
        with np.errstate(over="ignore"):
            numbers = self._spread(numbers[:count], self.std, self.mean)
        return numbers if scalar.is_float else np.rint(numbers)


@dataclass(frozen=True, eq=False)
class Permutation(RandomRecipe):
    """A random permutation: the order that sorts the stream's words, which are all distinct."""

    def stored(self, scope: Scope) -> NDArray[Any]:
        words = np.empty(prod(self.data_shape), np.uint64)
        for start in range(0, words.size, _BATCH):
            words[start : start + _BATCH] = _words(self.key, start, min(_BATCH, words.size - start))
        return encode(drawn_type(self.type), np.argsort(words)).reshape(self.data_shape)


def _words(key: int, start: int, count: int) -> Words:
    words = _STEPS[:count] + np.uint64((key + start * _GAMMA) % 2**64)
    words ^= words >> 30
    words *= 0xBF58476D1CE4E5B9
    words ^= words >> 27
    words *= 0x94D049BB133111EB
    words ^= words >> 31
    return words


def _multiply_high(words: Words, factor: int) -> Words:
    low, high = words & _LOW_HALF, words >> 32
    middle: Words = high * (factor & _LOW_HALF) + (low * (factor & _LOW_HALF) >> 32)
    if factor <= _LOW_HALF:
        return np.asarray(middle >> 32)
    carry: Words = ((middle & _LOW_HALF) + low * (factor >> 32)) >> 32
    return np.asarray(high * (factor >> 32) + (middle >> 32) + carry)


def _log(numbers: Floats) -> Floats:
    mantissa, exponent = np.frexp(numbers)
    half = _series(_ATANH_SERIES, (mantissa - _ROOT_HALF) / (mantissa + _ROOT_HALF))
    logarithm: Floats = (half + half) + (exponent - 0.5) * _LOG_TWO
    return logarithm


def _series(coefficients: list[float], x: Floats) -> Floats:
    """An odd polynomial by Horner's rule, the highest power first."""
    square = x * x
    total = np.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total *= square
        total += coefficient
    total *= x
    return total
