"""Format stored values and counts for messages."""

from __future__ import annotations

from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.dtypes import Scalar
from specrun.values import decode, encode


def show_values(scalar: Scalar, stored: NDArray[Any]) -> list[str]:
    """Format each value with the fewest digits that distinguish it from every other value of its type."""
    if scalar.kind == "bool":
        return [{0: "false", 1: "true"}.get(byte, f"{byte} (not a bool)") for byte in stored.tolist()]
    return [_show(scalar, number) for number in decode(scalar, stored).tolist()]


def _show(scalar: Scalar, number: int | float | complex) -> str:
    if isinstance(number, int):
        return hex(number) if scalar.kind == "ptr" else str(number)
    if isinstance(number, complex):
        real, imaginary = _show(scalar, number.real), _show(scalar, number.imag)
        return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    if np.isfinite(number):
        exact = encode(scalar, number)
        rounded = (float(f"{number:.{digits}g}") for digits in range(1, 18))
        # In an 8-bit float, "450" would identify 448. Integers are written in full to avoid that.
        is_whole = number.is_integer() and abs(number) < 1e7
        number = number if is_whole else next(short for short in rounded if encode(scalar, short) == exact)
    return repr(number).removesuffix(".0")


def show_bits(stored: NDArray[Any]) -> str:
    return f"0x{stored.tobytes()[::-1].hex()}"


def rounded_up(number: float) -> str:
    """Format a number rounded up to two digits, so that it can be copied into a spec as a tolerance."""
    return f"{float(Context(2, ROUND_CEILING).plus(Decimal(number * (1 + 1e-12)))):g}"


def share(count: int, total: int, name: str) -> str:
    """The subject of a sentence, such as "3 of 1,000 values of `y`"."""
    if total == 1:
        return f"`{name}`"
    if count == total:
        return f"all {total:,} values of `{name}`"
    return f"{count:,} of {total:,} values of `{name}`"
