"""Operators and element-wise functions as steps, with the meanings that they have on the host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from specrun.dtypes import SCALARS, Scalar
from specrun.formula.cuda.program import CudaFormulaBuilder, Kind, Term, integer_ctype
from specrun.formula.library.elementwise import MAX_DECIMALS
from specrun.formula.library.functions import ON_FLOATS
from specrun.formula.library.integers import Range, hull, magnitude, result_range
from specrun.formula.library.operators import bits_of_floats
from specrun.formula.parsing.nodes import FormulaError

# A shift or a power by a buffer's value has no useful bound, so the kernel asserts these.
_MOST_SHIFT = 128
_MOST_POWER_BITS = 200

_ARITHMETIC = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "floor_divide",
    "%": "modulo",
}
_BITWISE = {
    "&": "bitwise_and",
    "|": "bitwise_or",
    "^": "bitwise_xor",
    "<<": "shift_left",
    ">>": "shift_right",
}
_COMPARISONS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal", "==": "equal"}


class Arithmetic(CudaFormulaBuilder):
    """`wants_floats` tells that the result is stored as floats."""

    def __init__(self, wants_floats: bool) -> None:
        super().__init__()
        self.wants_floats = wants_floats

    def exact(self, function: str, span: Range, *operands: Term) -> Term:
        """An integer step, in a type that holds its result, its operands and their negatives."""
        ends = [end for operand in operands for end in (*operand.range, -operand.range[0])]
        ctype = integer_ctype(hull((*span, *ends)))
        name = self.step(ctype, function, *(self.convert(operand, ctype) for operand in operands))
        return Term(name, "int", ctype, span)

    def alike(self, *terms: Term) -> list[Term]:
        kinds = {term.kind for term in terms}
        if kinds == {"bool"}:
            return list(terms)
        if kinds & {"float", "complex"}:
            return [self.as_kind(term, "complex" if "complex" in kinds else "float") for term in terms]
        ctype = integer_ctype(hull(end for term in terms for end in term.range))
        return [Term(self.convert(term, ctype), "int", ctype, term.range) for term in terms]

    def real(self, term: Term) -> Term:
        if term.kind == "complex":
            mend = "Use `real(z)`, `imag(z)` or `abs(z)`."
            raise FormulaError("a kernel's formula cannot do this with complex numbers", mend)
        return term

    def on_floats(self, function: str, *terms: Term, gives: Kind = "float") -> Term:
        return self.call(gives, function, *(self.as_kind(self.real(term), "float") for term in terms))

    def binary(self, symbol: str, left: Term, right: Term) -> Term:
        if symbol in ("and", "or"):
            symbol = "&" if symbol == "and" else "|"
            left, right = self.as_kind(left, "bool"), self.as_kind(right, "bool")
        if symbol == "**":
            return self.power(left, right)
        if symbol in ("&", "|", "^") and left.kind == right.kind == "bool":
            return self.call("bool", _BITWISE[symbol], left, right)
        if left.is_integer and right.is_integer and symbol != "/":
            return self._on_integers(symbol, left, right)
        if symbol in _BITWISE:
            raise bits_of_floats(symbol)
        if symbol in ("//", "%") or "complex" not in (left.kind, right.kind):
            return self.on_floats(_ARITHMETIC[symbol], left, right)
        return self.call("complex", _ARITHMETIC[symbol], *self.alike(left, right))

    def _on_integers(self, symbol: str, left: Term, right: Term) -> Term:
        reach = right.range
        if symbol in ("<<", ">>"):
            if reach[1] < 0:
                raise FormulaError(
                    "this shifts by a negative number of bits", "Shift the other way, by 0 or more."
                )
            is_capped = symbol == "<<" and right.known is None
            reach = (0, min(reach[1], _MOST_SHIFT)) if is_capped else (max(reach[0], 0), reach[1])
            right = self.exact("checked_shift", reach, right, self.constant(reach[1]))
        return self.exact(
            (_ARITHMETIC | _BITWISE)[symbol], result_range(symbol, left.range, reach), left, right
        )

    def power(self, base: Term, exponent: Term) -> Term:
        if exponent.known == 2 and (exponent.is_integer or not base.is_integer):
            return self.binary("*", base, base)
        if base.kind == "complex" and exponent.is_integer and exponent.range[0] >= 0:
            return self.call("complex", "repeated_product", base, exponent)
        may_be_fraction = exponent.range[1] < 0 or (exponent.range[0] < 0 and self.wants_floats)
        if not base.is_integer or not exponent.is_integer or may_be_fraction:
            return self.on_floats("pow", base, exponent)
        if exponent.known is not None:
            return self.exact(
                "repeated_product", result_range("**", base.range, exponent.range), base, exponent
            )
        bits = min(magnitude(base.range).bit_length() * exponent.range[1], _MOST_POWER_BITS)
        span = (-(2 << bits) if base.range[0] < 0 else 0, 2 << bits)
        return self.exact("checked_power", span, base, exponent, self.constant(bits))

    def unary(self, symbol: str, term: Term) -> Term:
        if symbol == "+":
            return term
        if symbol == "not" or (symbol == "~" and term.kind == "bool"):
            return self.call("bool", "logical_not", self.as_kind(term, "bool"))
        if term.is_integer:
            return self.binary("-", self.constant(0 if symbol == "-" else -1), term)
        if symbol == "~":
            raise bits_of_floats(symbol)
        return self.call(term.kind, "negate", term)

    def compare(self, symbol: str, left: Term, right: Term) -> Term:
        if symbol == "!=":
            return self.unary("not", self.compare("==", left, right))
        if symbol != "==":
            left, right = self.real(left), self.real(right)
        return self.call("bool", _COMPARISONS[symbol], *self.alike(left, right))

    def where(self, condition: Term, x: Term, y: Term) -> Term:
        x, y = self.alike(x, y)
        name = self.step(x.ctype, "choose", self.as_kind(condition, "bool").name, x.name, y.name)
        return Term(name, x.kind, x.ctype, hull((*x.range, *y.range)))

    def extreme(self, x1: Term, x2: Term, *, function: str) -> Term:
        x1, x2 = self.alike(self.real(x1), self.real(x2))
        pick = min if "min" in function else max
        span = (pick(x1.range[0], x2.range[0]), pick(x1.range[1], x2.range[1]))
        function = f"{pick.__name__}imum" if x1.is_integer else function
        return Term(self.step(x1.ctype, function, x1.name, x2.name), x1.kind, x1.ctype, span)

    def clip(
        self, a: Term, a_min: Term | None = None, a_max: Term | None = None, **ends: Term | None
    ) -> Term:
        for function, limit in (("maximum", a_min), ("maximum", ends.get("min"))):
            a = self.extreme(a, limit, function=function) if limit else a
        for function, limit in (("minimum", a_max), ("minimum", ends.get("max"))):
            a = self.extreme(a, limit, function=function) if limit else a
        return a

    def absolute(self, x: Term) -> Term:
        if x.is_integer:
            return self.exact("absolute", (0, magnitude(x.range)), x)
        return self.call("float", "absolute", x)

    def sign(self, x: Term) -> Term:
        return self.exact("sign", (-1, 1), x) if x.is_integer else self.on_floats("sign", x)

    def rounded(self, x: Term, *, function: str) -> Term:
        return x if x.is_integer else self.on_floats(function, x)

    def round(self, a: Term, decimals: Term | None = None) -> Term:
        places = decimals.known if decimals else 0
        if not isinstance(places, int) or abs(places) > MAX_DECIMALS:
            raise FormulaError("`decimals` must be one small whole number", "Write it as in `round(x, 2)`.")
        if not places or (a.is_integer and places > 0):
            return self.rounded(a, function="rint")
        if a.is_integer:
            unit = 10**-places
            return self.exact(
                "round_to_multiple", (a.range[0] - 2 * unit, a.range[1] + 2 * unit), a, self.constant(unit)
            )
        scale, (there, back) = self.constant(10.0 ** abs(places)), ("*", "/") if places > 0 else ("/", "*")
        return self.binary(back, self.on_floats("rint", self.binary(there, a, scale)), scale)

    def fmod(self, x1: Term, x2: Term) -> Term:
        if x1.is_integer and x2.is_integer:
            return self.exact("truncated_modulo", hull((0, *x1.range)), x1, x2)
        return self.on_floats("fmod", x1, x2)

    def cdiv(self, a: Term, b: Term) -> Term:
        return self.unary("-", self.binary("//", self.unary("-", a), b))

    def bits(self, x: Term) -> Term:
        if not x.stored or x.stored[1].name == "c128":
            mend = "Give it a buffer, a field or a cast, as in `bits(x)` or `bits(f32(x + 1))`."
            raise FormulaError("`bits` needs numbers of a known type", mend)
        name, scalar = x.stored
        unsigned = SCALARS[f"u{8 * scalar.size}"]
        return self.from_stored(self.step(unsigned.ctype, "bit_cast", name, generic=True), unsigned)

    def popcount(self, x: Term) -> Term:
        if not x.is_integer:
            raise FormulaError("`popcount` needs whole numbers", "For floats, write `popcount(bits(x))`.")
        x = self.bits(x) if x.stored else x
        return self.exact("popcount", (0, magnitude(x.range).bit_length()), x)

    def part(self, z: Term, *, function: str) -> Term:
        if z.kind == "complex":
            return self.call("complex" if function == "conjugate" else "float", function, z)
        return self.constant(0 if z.is_integer else 0.0) if function == "imaginary_part" else z

    def exp(self, x: Term) -> Term:
        return self.call("complex", "complex_exp", x) if x.kind == "complex" else self.on_floats("exp", x)

    def cast(self, scalar: Scalar, x: Term) -> Term:
        if scalar.kind not in ("complex", "bool"):
            x = self.real(x)
        function = "wrap" if scalar.kind in ("int", "uint") and not x.is_integer else "as"
        result = self.from_stored(self.step(scalar.ctype, function, x.name, generic=True), scalar)
        is_kept = x.is_integer and hull((*x.range, *result.range)) == result.range
        return replace(result, range=x.range) if is_kept and result.kind == "int" else result


def _of_floats(function: str, gives: Kind = "float") -> Callable[..., Term]:
    def translated(arithmetic: Arithmetic, /, *terms: Term, **named: Term) -> Term:
        return arithmetic.on_floats(function, *terms, *(named[key] for key in sorted(named)), gives=gives)

    return translated


# Each takes the arguments of its namesake in `specrun.formula.library.functions`, which has checked them.
FUNCTIONS: Mapping[str, Callable[..., Term]] = {
    **{name: _of_floats(name.replace("arc", "a")) for name in (*ON_FLOATS, "arctan2")},
    **{name: _of_floats(name) for name in ("rsqrt", "erf", "hypot", "copysign")},
    **{name: _of_floats(name, "bool") for name in ("isnan", "isinf", "isfinite")},
    **{name: partial(Arithmetic.extreme, function=name) for name in ("minimum", "maximum", "fmin", "fmax")},
    **{name: partial(Arithmetic.rounded, function=name) for name in ("floor", "ceil", "trunc")},
    "exp": Arithmetic.exp,
    "abs": Arithmetic.absolute,
    "sign": Arithmetic.sign,
    "round": Arithmetic.round,
    "fmod": Arithmetic.fmod,
    "cdiv": Arithmetic.cdiv,
    "clip": Arithmetic.clip,
    "where": Arithmetic.where,
    "popcount": Arithmetic.popcount,
    "bits": Arithmetic.bits,
    "real": partial(Arithmetic.part, function="real_part"),
    "imag": partial(Arithmetic.part, function="imaginary_part"),
    "conj": partial(Arithmetic.part, function="conjugate"),
}
