"""A small builder of LLVM IR text, whose values take Python's operators.

A value is a scalar, or is wide: a vector with one element for each lane of a warp. An operation with a wide
operand has a wide result, so the same Python code builds the IR for one thread and for a whole warp.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from specrun.target import WARP_SIZE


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


@dataclass(frozen=True, slots=True)
class Cell:
    """A mutable variable in memory, for values that are set inside `when` or `repeat` and used outside.

    `lanes` is the mask that was active where a wide cell was made. Under another mask, only the active lanes
    are set.
    """

    type: Type
    pointer: Value
    is_fixed: bool = False
    lanes: Value | None = None

    def get(self) -> Value:
        return self.pointer.load(self.type, self.is_fixed)

    def set(self, value: Like) -> None:
        code = self.pointer.code
        value = value if isinstance(value, Value) else code.constant(self.type, value)
        if self.type.is_wide:
            is_narrowed = code.lanes is not None and code.lanes is not self.lanes
            value = code.active.lane_flags().select(value, self.get()) if is_narrowed else value.widened()
        self.pointer.store(value)


@dataclass(frozen=True, slots=True)
class CellArray:
    """An array of cells in the stack frame. An index must be the same in all lanes."""

    type: Type
    pointer: Value
    lanes: Value | None

    def __getitem__(self, index: Value | int) -> Cell:
        size = self.type.bits // 8 * (WARP_SIZE if self.type.is_wide else 1)
        return Cell(self.type, self.pointer.at(index * size), lanes=self.lanes)


class IrModule:
    """An LLVM module under construction. `str()` returns its IR text."""

    def __init__(self) -> None:
        self.functions: dict[str, FunctionBuilder] = {}
        self.declarations: dict[str, str] = {}
        self.shared: dict[Hashable, tuple[FunctionBuilder, tuple[Type, ...], bool]] = {}

    def define(
        self, name: str, result: Type, parameters: Sequence[Type], linkage: str = "internal"
    ) -> FunctionBuilder:
        self.functions[name] = FunctionBuilder(self, name, result, parameters, linkage)
        return self.functions[name]

    def declare(self, name: str, result: Type, parameters: Sequence[Type]) -> None:
        if name not in self.declarations:
            self.declarations[name] = (
                f'declare {result} @"{name}"({", ".join(map(str, parameters))}) nounwind'
            )

    def __str__(self) -> str:
        declared = (text for name, text in self.declarations.items() if name not in self.functions)
        return "\n".join((*declared, *map(str, self.functions.values())))


class FunctionBuilder:
    """An LLVM function under construction. Instructions are appended to its last basic block.

    If it `is_wide`, it runs a whole warp: its cells are wide, and `lanes` is the i32 mask of the lanes that
    are active, or None for all.
    """

    def __init__(
        self, unit: IrModule, name: str, result: Type, parameters: Sequence[Type], linkage: str
    ) -> None:
        self.unit, self.name, self.result, self.linkage = unit, name, result, linkage
        self.parameters = [Value(self, type, f"%p{index}") for index, type in enumerate(parameters)]
        # A stack switch pushes below the stack pointer, where the red zone would be.
        self.attributes = "nounwind noredzone"
        self.is_wide = any(type.is_wide for type in parameters)
        self.lanes: Value | None = None
        self.count = 0
        self.reserved = 0
        self.block = "entry"
        self._allocas: list[str] = []
        self._lines: list[str] = []

    def __str__(self) -> str:
        parameters = ", ".join(map(str, self.parameters))
        head = f'define {self.linkage} {self.result} @"{self.name}"({parameters}) {self.attributes} {{'
        return "\n".join((head, "entry:", *self._allocas, *self._lines, "}"))

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def emit(self, type: Type, instruction: str) -> Value:
        """Append an LLVM instruction that has a result. In an f-string, a `Value` prints with its type."""
        self.count += 1
        self._lines.append(f"%v{self.count} = {instruction}")
        return Value(self, type, f"%v{self.count}")

    @property
    def active(self) -> Value:
        return self.constant(I32, -1) if self.lanes is None else self.lanes

    def by_lane(self, type: Type, numbers: Sequence[int]) -> Value:
        """Return a wide constant with a number for each lane."""
        return Value(self, type.wide(), f"<{', '.join(str(self.constant(type, each)) for each in numbers)}>")

    def constant(self, type: Type, number: float) -> Value:
        type = type.wide(False)
        if not type.is_float:
            return Value(self, type, str(int(number) % (1 << type.bits)))
        if type == F32:
            number = struct.unpack("f", struct.pack("f", number))[0]
        return Value(self, type, "0x" + struct.pack(">d", number).hex())

    def table(self, type: Type, numbers: Sequence[int]) -> Value:
        """Define a constant array of integers, and return a host pointer to it."""
        name = f"table.{type}.{hash(tuple(numbers)) % (1 << 64):x}"
        items = ", ".join(str(self.constant(type, number)) for number in numbers)
        self.unit.declarations[name] = f"@{name} = private constant [{len(numbers)} x {type}] [{items}]"
        return Value(self, PTR, f"@{name}")

    def call(self, name: str, result: Type, *arguments: Value) -> Value:
        """Call a function of this unit, an LLVM intrinsic or a function of the C library."""
        self.unit.declare(name, result, [argument.type for argument in arguments])
        text = f'call {result} @"{name}"({", ".join(map(str, arguments))})'
        if result != VOID:
            return self.emit(result, text)
        self.do(text)
        return Value(self, VOID, "")

    def reserve(self, size: int) -> Value:
        """Allocate scratch bytes in the function's stack frame, and return a host pointer to them."""
        self.reserved += size + 16
        return self._alloca(f"[{size} x i8], align 16")

    def cell(self, type: Type, initial: Like | None = None, is_uniform: bool = False) -> Cell:
        """Make a variable of each thread, or with `is_uniform` one that the lanes of a warp share."""
        type = type.wide(self.is_wide and not is_uniform)
        cell = Cell(type, self._alloca(str(type)), lanes=self.lanes)
        if initial is not None:
            cell.set(initial)
        return cell

    def cells(self, type: Type, count: int) -> CellArray:
        size = count * type.bits // 8 * (WARP_SIZE if self.is_wide else 1)
        return CellArray(type.wide(self.is_wide), self.reserve(size), self.lanes)

    def _alloca(self, what: str) -> Value:
        self.count += 1
        self._allocas.append(f"%v{self.count} = alloca {what}")
        return Value(self, PTR, f"%v{self.count}")

    def label(self) -> str:
        self.count += 1
        return f"b{self.count}"

    def start(self, label: str) -> None:
        self.block = label
        self.do(f"{label}:")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Value, if_true: str, if_false: str, rarely: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.do(f"br {condition}, label %{if_true}, label %{if_false}{weights}")

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Emit the body of the `with` statement so that it runs only if `condition` is true.

        If the condition is wide, the body runs with only the lanes in which it is true, if there are any.
        """
        inside, after, outer = self.label(), self.label(), self.lanes
        self.branch(self._narrow_to(condition), inside, after, rarely)
        self.start(inside)
        yield
        self.lanes = outer
        self.jump(after)
        self.start(after)

    @contextmanager
    def repeat(self, count: Value | int) -> Iterator[Value]:
        """Emit the body of the `with` statement as a loop, and yield its i32 counter.

        If the count is wide, each iteration runs with the lanes whose count it is below.
        """
        outer = self.lanes
        counter = self.cell(I32, 0, is_uniform=True)
        head = self.label()
        self.jump(head)
        self.start(head)
        index = counter.get()
        inside, after = self.label(), self.label()
        self.branch(self._narrow_to(index < count), inside, after)
        self.start(inside)
        yield index
        self.lanes = outer
        counter.set(index + 1)
        self.jump(head)
        self.start(after)

    @contextmanager
    def each_lane(self) -> Iterator[Value]:
        """Emit the body of the `with` statement as a loop over the active lanes, and yield the lane."""
        left, head, after = self.cell(I32, self.active, is_uniform=True), self.label(), self.label()
        self.jump(head)
        self.start(head)
        lanes = left.get()
        yield lanes.intrinsic("cttz", self.constant(I1, 1))
        left.set(lanes & lanes - 1)
        self.branch(left.get().ne(0), head, after)
        self.start(after)

    def _narrow_to(self, condition: Value) -> Value:
        """Keep only the lanes in which a condition is true active, and return whether there are any."""
        if not condition.type.is_wide:
            return condition
        self.lanes = condition.lane_mask() & self.active
        return self.lanes.ne(0)


_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result", bound=Value | tuple[Value, ...])


def shared(build: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Decorate a long IR generator, so that its code is emitted once as a function and called at each use.

    One function is emitted for each combination of the values' types and the other arguments, which must be
    hashable. Values must be passed by position.
    """

    @wraps(build)
    def call(*arguments: _Parameters.args, **settings: _Parameters.kwargs) -> _Result:
        values = [argument for argument in arguments if isinstance(argument, Value)]
        code = values[0].code
        kinds = tuple(str(given.type) if isinstance(given, Value) else (given,) for given in arguments)
        key = (build, kinds, tuple(settings.items()))
        if key not in code.unit.shared:
            name = f"{build.__name__}.{len(code.unit.functions)}"
            inner = code.unit.define(name, VOID, [value.type for value in values])
            passed = iter(inner.parameters)
            stand_ins: Any = [next(passed) if isinstance(given, Value) else given for given in arguments]
            code.unit.shared[key] = _finish(inner, build(*stand_ins, **settings))
        inner, types, is_tuple = code.unit.shared[key]
        packed = code.call(inner.name, inner.result, *values)
        results = tuple(code.emit(type, f"extractvalue {packed}, {at}") for at, type in enumerate(types))
        return cast(_Result, results if is_tuple else results[0])

    return call


def _finish(
    code: FunctionBuilder, result: Value | tuple[Value, ...]
) -> tuple[FunctionBuilder, tuple[Type, ...], bool]:
    results = result if isinstance(result, tuple) else (result,)
    code.result = Type(f"{{{', '.join(str(value.type) for value in results)}}}", 0)
    packed = Value(code, code.result, "undef")
    for index, value in enumerate(results):
        packed = code.emit(code.result, f"insertvalue {packed}, {value}, {index}")
    code.do(f"ret {packed}")
    return code, tuple(value.type for value in results), isinstance(result, tuple)
