"""The types and values of LLVM IR. A value takes Python's operators, which emit instructions.

A value is a scalar, or is wide: a vector with one element for each lane of a warp. An operation with a wide
operand has a wide result, so the same Python code builds the IR for one thread and for a whole warp.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from specrun.target import WARP_SIZE

if TYPE_CHECKING:
    from specrun.devices.cpu.codegen.builder import FunctionBuilder


@dataclass(frozen=True, slots=True)
class Type:
    """An LLVM type, with its width in bits. A wide type equals the type of its elements."""

    name: str
    bits: int
    is_float: bool = False
    is_wide: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"<{WARP_SIZE} x {self.name}>" if self.is_wide else self.name

    def wide(self, is_wide: bool = True) -> Type:
        return self if is_wide == self.is_wide else Type(self.name, self.bits, self.is_float, is_wide)

    @property
    def suffix(self) -> str:
        """The type as the names of LLVM's intrinsics spell it."""
        return f"{f'v{WARP_SIZE}' * self.is_wide}{'f' if self.is_float else 'i'}{self.bits}"


def integer(bits: int) -> Type:
    return Type(f"i{bits}", bits)


I1, I8, I16, I32, I64, I128 = (integer(bits) for bits in (1, 8, 16, 32, 64, 128))
F32, F64 = Type("float", 32, True), Type("double", 64, True)
PTR, VOID = Type("ptr", 64), Type("void", 0)


def alike(*values: Value) -> Sequence[Value]:
    """Return the values, all widened if any of them is wide."""
    for value in values:
        if value.type.is_wide:
            return [value.widened() for value in values]
    return values


def _arithmetic(on_integers: str, on_floats: str = "", swap: bool = False) -> Callable[[Value, Like], Value]:
    def apply(self: Value, other: Like) -> Value:
        left, right = alike(self.like(other), self) if swap else alike(self, self.like(other))
        return self.code.emit(
            left.type, f"{on_floats if self.type.is_float else on_integers} {left}, {right.ref}"
        )

    return apply


def _comparison(on_integers: str, on_floats: str = "") -> Callable[[Value, Like], Value]:
    def apply(self: Value, other: Like) -> Value:
        return self.compare(on_floats if self.type.is_float else on_integers, other)

    return apply


class Value:
    """An SSA value or a constant. A Python number used with it as an operand takes its type.

    Integers have no sign: `>>`, `//`, `%` and `<` are the unsigned operations, and signed ones have names. On
    floats, every comparison except `ne` is false for a NaN. As in LLVM, a shift by the width or more, a
    division by zero and a float too large for its integer are undefined, and the caller must guard them.
    """

    __slots__ = ("any_nan", "code", "ref", "type")

    def __init__(self, code: FunctionBuilder, type: Type, ref: str) -> None:
        self.code, self.type, self.ref = code, type, ref
        # An optional value that is cheaper to compute, and differs only in the payload bits of a NaN.
        self.any_nan: Value | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"

    def __bool__(self) -> bool:
        raise TypeError("an IR value is not known until the kernel runs: use `select` or `when`")

    __add__, __radd__ = _arithmetic("add", "fadd"), _arithmetic("add", "fadd", swap=True)
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swap=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and"), _arithmetic("or"), _arithmetic("xor")
    __lshift__, __rlshift__ = _arithmetic("shl"), _arithmetic("shl", swap=True)
    __rshift__, __rrshift__ = _arithmetic("lshr"), _arithmetic("lshr", swap=True)
    sar, sdiv, srem = _arithmetic("ashr"), _arithmetic("sdiv"), _arithmetic("srem")
    eq, ne = _comparison("eq", "oeq"), _comparison("ne", "une")
    __lt__, __le__ = _comparison("ult", "olt"), _comparison("ule", "ole")
    __gt__, __ge__ = _comparison("ugt", "ogt"), _comparison("uge", "oge")
    slt, sle, sgt, sge = _comparison("slt"), _comparison("sle"), _comparison("sgt"), _comparison("sge")

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.code.emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def like(self, other: Like) -> Value:
        """Return `other` as a value of this type."""
        if not isinstance(other, Value):
            return self.code.constant(self.type, other)
        if other.type.name != self.type.name:
            raise TypeError(f"{self.type} beside {other.type}")
        return other

    def compare(self, predicate: str, other: Like) -> Value:
        """Compare with any of LLVM's predicates, such as `sle` or `uno`."""
        kind = "fcmp" if self.type.is_float else "icmp"
        left, right = alike(self, self.like(other))
        return self.code.emit(I1.wide(left.type.is_wide), f"{kind} {predicate} {left}, {right.ref}")

    def select(self, if_true: Like, if_false: Like) -> Value:
        """Choose by this i1. At least one of the two must be a `Value`."""
        model = if_true if isinstance(if_true, Value) else cast(Value, if_false)
        first, second = alike(model.like(if_true), model.like(if_false))
        if self.type.is_wide:
            first, second = first.widened(), second.widened()
        return self.code.emit(first.type, f"select {self}, {first}, {second}")

    def cast(self, how: str, to: Type) -> Value:
        """Convert with any of LLVM's casts, such as `sitofp` or `fpext`."""
        to = to.wide(self.type.is_wide)
        return self if to == self.type else self.code.emit(to, f"{how} {self} to {to}")

    def bitcast(self, to: Type) -> Value:
        return self.cast("bitcast", to)

    @property
    def bits(self) -> Value:
        """The bit pattern, as an integer of the same width."""
        return self.bitcast(integer(self.type.bits)) if self.type.is_float else self

    def resize(self, to: Type, signed: bool = False) -> Value:
        """Truncate or extend an integer."""
        return self.cast("trunc" if to.bits < self.type.bits else "sext" if signed else "zext", to)

    def intrinsic(self, name: str, *others: Like) -> Value:
        """Call `llvm.NAME` for this type, as in `a.intrinsic("fma", b, c)`."""
        given = [other if isinstance(other, Value) else self.like(other) for other in others]
        # An operand of another type is a flag, and stays a scalar.
        operands = alike(self, *(other for other in given if other.type == self.type))
        flags = (other for other in given if other.type != self.type)
        return self.code.call(f"llvm.{name}.{operands[0].type.suffix}", operands[0].type, *operands, *flags)

    def widened(self) -> Value:
        """Return a wide value, which has this one in every lane if it is a scalar."""
        if self.type.is_wide:
            return self
        type = self.type.wide()
        if self.ref[0].isdigit():
            return Value(self.code, type, f"splat ({self})")
        first = self.code.emit(type, f"insertelement {type} poison, {self}, i32 0")
        return self.code.emit(type, f"shufflevector {first}, {type} poison, {I32.wide()} zeroinitializer")

    def in_lane(self, lane: Value | int) -> Value:
        """Return the value that one lane has."""
        if not self.type.is_wide:
            return self
        index = lane if isinstance(lane, Value) else f"i32 {lane}"
        return self.code.emit(self.type.wide(False), f"extractelement {self}, {index}")

    def shuffle(self, other: Value, indices: Sequence[int], result: Type) -> Value:
        """Return the elements at some indices of this vector, which `other` continues."""
        chosen = ", ".join(f"i32 {index}" for index in indices)
        return self.code.emit(result, f"shufflevector {self}, {other}, <{len(indices)} x i32> <{chosen}>")

    def from_lanes(self, sources: Sequence[int]) -> Value:
        """Return a wide value in which each lane has the value of its lane in `sources`."""
        return self.shuffle(self, sources, self.type)

    def lane_mask(self) -> Value:
        """Return an i32 with a bit for each lane in which this i1 is true."""
        wide = self.widened()
        # A lane that is not active may have a poison value, which would spread to the whole mask.
        defined = self.code.emit(wide.type, f"freeze {wide}")
        return self.code.emit(I32, f"bitcast {defined} to i32")

    def lane_flags(self) -> Value:
        """Return the bits of this i32 mask as a wide i1."""
        return self.code.emit(I1.wide(), f"bitcast {self} to {I1.wide()}")

    def at(self, offset: Value | int) -> Value:
        """Return this host pointer advanced by `offset` bytes."""
        step = offset.resize(I64) if isinstance(offset, Value) else f"i64 {offset}"
        is_wide = self.type.is_wide or (isinstance(step, Value) and step.type.is_wide)
        return self.code.emit(PTR.wide(is_wide), f"getelementptr i8, {self}, {step}")

    def load(self, type: Type, is_fixed: bool = False) -> Value:
        """Read through this host pointer, with no check. `is_fixed` promises that the bytes never change.

        A wide pointer is read in every lane, active or not. A wide type is read from consecutive addresses.
        """
        if self.type.is_wide:
            wide, code = type.wide(), self.code
            rest = (code.constant(I32, 1), code.constant(I1, 1).widened(), Value(code, wide, "poison"))
            return code.call(f"llvm.masked.gather.{wide.suffix}.v{WARP_SIZE}p0", wide, self, *rest)
        return self.code.emit(type, f"load {type}, {self}, align 1{', !invariant.load !{}' * is_fixed}")

    def load_by_lane(self, type: Type, indices: Sequence[int]) -> Value:
        """Read a wide value from the array at this host pointer, with a constant index for each lane."""
        span = self.load(Type(f"<{max(indices) + 1} x {type.name}>", 0))
        return span.shuffle(span, indices, type.wide())

    def store(self, value: Value) -> None:
        self.code.do(f"store {value}, {self}, align 1")


Like = Value | int | float
