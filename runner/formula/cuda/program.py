"""A formula translated for CUDA: a list of typed calls to the functions in `templates/parts/formula.cuh`.

Every integer carries bounds on its value, and is computed in the narrowest type that they fit in. Integer
arithmetic therefore never overflows.
"""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import Literal

from specrun.dtypes import SCALARS, Scalar
from specrun.formula.library.integers import Range, magnitude
from specrun.formula.parsing.nodes import FormulaError
from specrun.values import TypedArray

Kind = Literal["bool", "int", "float", "complex"]

MAX_BITS = 1024
_NATIVE = (SCALARS["i32"], SCALARS["i64"], SCALARS["i128"])
_CTYPES = {"bool": "bool", "float": "double", "complex": "Complex"}


@dataclass(frozen=True)
class Step:
    """One statement of the generated code: `ctype name = function(operands)`.

    A `generic` function takes `ctype` as a template argument. A constant has no function.
    """

    name: str
    ctype: str
    function: str
    operands: tuple[str, ...]
    generic: bool = False


@dataclass(frozen=True)
class CudaFormula:
    """The steps that compute one element, and the name of the step with the result.

    The steps read `i`, `thread`, and the `inputs` as `in0`, `in1` and so on. An input is a buffer's name, or
    data from the host that must be copied into a buffer.
    """

    inputs: tuple[str | TypedArray, ...]
    steps: tuple[Step, ...]
    result: str

    @property
    def has_wide_integers(self) -> bool:
        return any(step.ctype.startswith("Wide") for step in self.steps)


@dataclass(frozen=True)
class Term:
    """A value in the generated code, with what is known of it during translation.

    `range` bounds an integer, and `known` is a constant's value. `stored` is the same value in the type of
    the buffer or cast that it came from, which `bits` needs.
    """

    name: str
    kind: Kind
    ctype: str
    range: Range = (0, 1)
    stored: tuple[str, Scalar] | None = None
    known: complex | None = None

    @property
    def is_integer(self) -> bool:
        return self.kind in ("bool", "int")


def integer_ctype(span: Range) -> str:
    for scalar in _NATIVE:
        if scalar.bounds[0] <= span[0] and span[1] <= scalar.bounds[1]:
            return scalar.ctype
    bits = magnitude(span).bit_length() + 1
    if bits > MAX_BITS:
        title = f"this could make an integer of more than {MAX_BITS:,} bits, too many for a kernel"
        raise FormulaError(title, "Narrow it with a cast such as `u64(...)`, or use floats.", kind="limit")
    return f"Wide<{-(-bits // 32)}>"


class CudaFormulaBuilder:
    """Collects steps, and reuses an identical earlier step instead of repeating it."""

    def __init__(self) -> None:
        self._steps: dict[tuple[object, ...], Step] = {}

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps.values())

    def step(self, ctype: str, function: str, *operands: str, generic: bool = False) -> str:
        step = Step(f"v{len(self._steps)}", ctype, function, operands, generic)
        return self._steps.setdefault((ctype, function, operands), step).name

    def call(self, kind: Kind, function: str, *operands: Term) -> Term:
        """Add a step whose result is a boolean, a float or a complex number."""
        ctype = _CTYPES[kind]
        return Term(self.step(ctype, function, *(operand.name for operand in operands)), kind, ctype)

    def constant(self, value: bool | int | float | complex) -> Term:
        if isinstance(value, complex):
            return self.call("complex", "complex_of", self.constant(value.real), self.constant(value.imag))
        if isinstance(value, bool):
            return Term(str(value).lower(), "bool", "bool", (int(value), int(value)), known=value)
        if isinstance(value, int):
            ctype = integer_ctype((value, value))
            return Term(self._integer(ctype, value), "int", ctype, (value, value), known=value)
        if math.isfinite(value):
            return Term(self.step("double", "", repr(value)), "float", "double", known=value)
        pattern = struct.unpack("<q", struct.pack("<d", value))[0]
        return Term(self.step("double", "double_of_bits", str(pattern)), "float", "double")

    def _integer(self, ctype: str, value: int) -> str:
        if abs(value) < 2**63:
            return self.step(ctype, "", str(value))
        # C++ has no literals of more than 64 bits.
        high, low = self._integer(ctype, value >> 32), self._integer(ctype, value & 0xFFFFFFFF)
        return self.step(ctype, "append_word", high, low)

    def convert(self, term: Term, ctype: str) -> str:
        return term.name if term.ctype == ctype else self.step(ctype, "as", term.name, generic=True)

    def as_kind(self, term: Term, kind: Kind) -> Term:
        """Convert the term to a boolean, a float or a complex number."""
        return term if term.kind == kind else Term(self.convert(term, _CTYPES[kind]), kind, _CTYPES[kind])

    def from_stored(self, name: str, scalar: Scalar) -> Term:
        """Convert the step `name`, which has a buffer's type, to the type that formulas compute in."""
        kind: Kind = scalar.kind if scalar.kind in ("bool", "float", "complex") else "int"
        span = (0, 1) if scalar.is_float else scalar.bounds
        ctype = integer_ctype(span) if kind == "int" else _CTYPES[kind]
        widened = self.convert(Term(name, kind, stored_ctype(scalar)), ctype)
        return Term(widened, kind, ctype, span, (name, scalar))


def stored_ctype(scalar: Scalar) -> str:
    return SCALARS["u64"].ctype if scalar.kind == "ptr" else scalar.ctype
