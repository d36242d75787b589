"""Translate operators and element-wise functions into steps with the same results as on the host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from specrun.dtypes import SCALARS, Scalar
from specrun.formula.cuda.program import CudaFormulaBuilder, Kind, Term, integer_ctype
from specrun.formula.library.elementwise import MAX_DECIMALS
from specrun.formula.library.functions import ON_FLOATS
from specrun.formula.library.integers import Range, magnitude, min_max, result_range
from specrun.formula.library.operators import bitwise_on_float_error
from specrun.formula.parsing.nodes import FormulaError

# A shift or a power by a buffer's value has no useful bound, so the kernel asserts these.
_MAX_SHIFT = 128
_MAX_POWER_BITS = 200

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


class ArithmeticBuilder(CudaFormulaBuilder):
    """Adds the steps for each operator and function. `stores_floats` is set for a float target."""

    def __init__(self, stores_floats: bool) -> None:
        super().__init__()
        self.stores_floats = stores_floats

    def integer_step(self, function: str, span: Range, *operands: Term) -> Term:
        """Add an integer step, in a type wide enough for its result, its operands and their negatives."""
        ends = [end for operand in operands for end in (*operand.range, -operand.range[0])]
        ctype = integer_ctype(min_max((*span, *ends)))
        name = self.step(ctype, function, *(self.convert(operand, ctype) for operand in operands))
        return Term(name, "int", ctype, span)

    def promote(self, *terms: Term) -> list[Term]:
        kinds = {term.kind for term in terms}
        if kinds == {"bool"}:
            return list(terms)
        if kinds & {"float", "complex"}:
            return [self.as_kind(term, "complex" if "complex" in kinds else "float") for term in terms]
        ctype = integer_ctype(min_max(end for term in terms for end in term.range))
        return [Term(self.convert(term, ctype), "int", ctype, term.range) for term in terms]

    def real(self, term: Term) -> Term:
        if term.kind == "complex":
            fix = "Use `real(z)`, `imag(z)` or `abs(z)`."
            raise FormulaError("a kernel's formula cannot do this with complex numbers", fix)
        return term

    def on_floats(self, function: str, *terms: Term, returns: Kind = "float") -> Term:
        return self.call(returns, function, *(self.as_kind(self.real(term), "float") for term in terms))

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
            raise bitwise_on_float_error(symbol)
        if symbol in ("//", "%") or "complex" not in (left.kind, right.kind):
            return self.on_floats(_ARITHMETIC[symbol], left, right)
        return self.call("complex", _ARITHMETIC[symbol], *self.promote(left, right))

    def _on_integers(self, symbol: str, left: Term, right: Term) -> Term:
        reach = right.range
        if symbol in ("<<", ">>"):
            if reach[1] < 0:
                raise FormulaError(
                    "this shifts by a negative number of bits", "Shift the other way, by 0 or more."
                )
            is_capped = symbol == "<<" and right.known is None
            reach = (0, min(reach[1], _MAX_SHIFT)) if is_capped else (max(reach[0], 0), reach[1])
            right = self.integer_step("checked_shift", reach, right, self.constant(reach[1]))
        return self.integer_step(
            (_ARITHMETIC | _BITWISE)[symbol], result_range(symbol, left.range, reach), left, right
        )

    def power(self, base: Term, exponent: Term) -> Term:
        if exponent.known == 2 and (exponent.is_integer or not base.is_integer):
            return self.binary("*", base, base)
        if base.kind == "complex" and exponent.is_integer and exponent.range[0] >= 0:
            return self.call("complex", "repeated_product", base, exponent)
        may_be_fraction = exponent.range[1] < 0 or (exponent.range[0] < 0 and self.stores_floats)
        if not base.is_integer or not exponent.is_integer or may_be_fraction:
            return self.on_floats("pow", base, exponent)
        if exponent.known is not None:
            return self.integer_step(
                "repeated_product", result_range("**", base.range, exponent.range), base, exponent
            )
        bits = min(magnitude(base.range).bit_length() * exponent.range[1], _MAX_POWER_BITS)
        span = (-(2 << bits) if base.range[0] < 0 else 0, 2 << bits)
        return self.integer_step("checked_power", span, base, exponent, self.constant(bits))

    def unary(self, symbol: str, term: Term) -> Term:
        if symbol == "+":
            return term
        if symbol == "not" or (symbol == "~" and term.kind == "bool"):
            return self.call("bool", "logical_not", self.as_kind(term, "bool"))
        if term.is_integer:
            return self.binary("-", self.constant(0 if symbol == "-" else -1), term)
        if symbol == "~":
            raise bitwise_on_float_error(symbol)
        return self.call(term.kind, "negate", term)

    def compare(self, symbol: str, left: Term, right: Term) -> Term:
        if symbol == "!=":
            return self.unary("not", self.compare("==", left, right))
        if symbol != "==":
            left, right = self.real(left), self.real(right)
        return self.call("bool", _COMPARISONS[symbol], *self.promote(left, right))

    def where(self, condition: Term, x: Term, y: Term) -> Term:
        x, y = self.promote(x, y)
        name = self.step(x.ctype, "choose", self.as_kind(condition, "bool").name, x.name, y.name)
        return Term(name, x.kind, x.ctype, min_max((*x.range, *y.range)))

    def extreme(self, x1: Term, x2: Term, *, function: str) -> Term:
        x1, x2 = self.promote(self.real(x1), self.real(x2))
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
            return self.integer_step("absolute", (0, magnitude(x.range)), x)
        return self.call("float", "absolute", x)

    def sign(self, x: Term) -> Term:
        return self.integer_step("sign", (-1, 1), x) if x.is_integer else self.on_floats("sign", x)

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
            return self.integer_step(
                "round_to_multiple", (a.range[0] - 2 * unit, a.range[1] + 2 * unit), a, self.constant(unit)
            )
        scale, (there, back) = self.constant(10.0 ** abs(places)), ("*", "/") if places > 0 else ("/", "*")
        return self.binary(back, self.on_floats("rint", self.binary(there, a, scale)), scale)

    def fmod(self, x1: Term, x2: Term) -> Term:
        if x1.is_integer and x2.is_integer:
            return self.integer_step("truncated_modulo", min_max((0, *x1.range)), x1, x2)
        return self.on_floats("fmod", x1, x2)

    def cdiv(self, a: Term, b: Term) -> Term:
        return self.unary("-", self.binary("//", self.unary("-", a), b))

    def bits(self, x: Term) -> Term:
        if not x.stored or x.stored[1].name == "c128":
            fix = "Give it a buffer, a field or a cast, as in `bits(x)` or `bits(f32(x + 1))`."
            raise FormulaError("`bits` needs numbers of a known type", fix)
        name, scalar = x.stored
        unsigned = SCALARS[f"u{8 * scalar.size}"]
        return self.from_stored(self.step(unsigned.ctype, "bit_cast", name, generic=True), unsigned)

    def popcount(self, x: Term) -> Term:
        if not x.is_integer:
            raise FormulaError("`popcount` needs whole numbers", "For floats, write `popcount(bits(x))`.")
        x = self.bits(x) if x.stored else x
        return self.integer_step("popcount", (0, magnitude(x.range).bit_length()), x)

    def complex_part(self, z: Term, *, function: str) -> Term:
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
        is_kept = x.is_integer and min_max((*x.range, *result.range)) == result.range
        return replace(result, range=x.range) if is_kept and result.kind == "int" else result


def _of_floats(function: str, returns: Kind = "float") -> Callable[..., Term]:
    def translated(arithmetic: ArithmeticBuilder, /, *terms: Term, **named: Term) -> Term:
        return arithmetic.on_floats(function, *terms, *(named[key] for key in sorted(named)), returns=returns)

    return translated


# Each takes the same arguments as the function of that name in `library/functions.py`.
FUNCTIONS: Mapping[str, Callable[..., Term]] = {
    **{name: _of_floats(name.replace("arc", "a")) for name in (*ON_FLOATS, "arctan2")},
    **{name: _of_floats(name) for name in ("rsqrt", "erf", "sigmoid", "tf32", "hypot", "copysign")},
    **{name: _of_floats(name, "bool") for name in ("isnan", "isinf", "isfinite")},
    **{
        name: partial(ArithmeticBuilder.extreme, function=name)
        for name in ("minimum", "maximum", "fmin", "fmax")
    },
    **{name: partial(ArithmeticBuilder.rounded, function=name) for name in ("floor", "ceil", "trunc")},
    "exp": ArithmeticBuilder.exp,
    "abs": ArithmeticBuilder.absolute,
    "sign": ArithmeticBuilder.sign,
    "round": ArithmeticBuilder.round,
    "fmod": ArithmeticBuilder.fmod,
    "cdiv": ArithmeticBuilder.cdiv,
    "clip": ArithmeticBuilder.clip,
    "where": ArithmeticBuilder.where,
    "popcount": ArithmeticBuilder.popcount,
    "bits": ArithmeticBuilder.bits,
    "real": partial(ArithmeticBuilder.complex_part, function="real_part"),
    "imag": partial(ArithmeticBuilder.complex_part, function="imaginary_part"),
    "conj": partial(ArithmeticBuilder.complex_part, function="conjugate"),
}
