"""A small builder of LLVM IR text, whose values take Python's operators."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast


@dataclass(frozen=True, slots=True)
class Type:
    """An LLVM type, with its width in bits."""

    name: str
    bits: int
    is_float: bool = False

    def __str__(self) -> str:
        return self.name


def integer(bits: int) -> Type:
    return Type(f"i{bits}", bits)


I1, I8, I16, I32, I64, I128 = (integer(bits) for bits in (1, 8, 16, 32, 64, 128))
F32, F64 = Type("float", 32, True), Type("double", 64, True)
PTR, VOID = Type("ptr", 64), Type("void", 0)


def _arithmetic(on_integers: str, on_floats: str = "", swap: bool = False) -> Callable[[Value, Like], Value]:
    def apply(self: Value, other: Like) -> Value:
        left, right = (self.like(other), self) if swap else (self, self.like(other))
        return self.code.emit(
            self.type, f"{on_floats if self.type.is_float else on_integers} {left}, {right.ref}"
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
        return f"{self.type.name} {self.ref}"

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
        return self.code.emit(I1, f"{kind} {predicate} {self}, {self.like(other).ref}")

    def select(self, if_true: Like, if_false: Like) -> Value:
        """Choose by this i1. At least one of the two must be a `Value`."""
        model = if_true if isinstance(if_true, Value) else cast(Value, if_false)
        return self.code.emit(model.type, f"select {self}, {model.like(if_true)}, {model.like(if_false)}")

    def cast(self, how: str, to: Type) -> Value:
        """Convert with any of LLVM's casts, such as `sitofp` or `fpext`."""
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
        suffix = f"{'f' if self.type.is_float else 'i'}{self.type.bits}"
        rest = (other if isinstance(other, Value) else self.like(other) for other in others)
        return self.code.call(f"llvm.{name}.{suffix}", self.type, self, *rest)

    def at(self, offset: Value | int) -> Value:
        """Return this host pointer advanced by `offset` bytes."""
        step = offset.resize(I64) if isinstance(offset, Value) else f"i64 {offset}"
        return self.code.emit(PTR, f"getelementptr i8, {self}, {step}")

    def load(self, type: Type, is_fixed: bool = False) -> Value:
        """Read through this host pointer, with no check. `is_fixed` promises that the bytes never change."""
        return self.code.emit(type, f"load {type}, {self}, align 1{', !invariant.load !{}' * is_fixed}")

    def store(self, value: Value) -> None:
        self.code.do(f"store {value}, {self}, align 1")


Like = Value | int | float


@dataclass(frozen=True, slots=True)
class Cell:
    """A mutable variable in memory, for values that are set inside `when` or `repeat` and used outside."""

    type: Type
    pointer: Value
    is_fixed: bool = False

    def get(self) -> Value:
        return self.pointer.load(self.type, self.is_fixed)

    def set(self, value: Like) -> None:
        self.pointer.store(
            value if isinstance(value, Value) else self.pointer.code.constant(self.type, value)
        )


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
    """An LLVM function under construction. Instructions are appended to its last basic block."""

    def __init__(
        self, unit: IrModule, name: str, result: Type, parameters: Sequence[Type], linkage: str
    ) -> None:
        self.unit, self.name, self.result, self.linkage = unit, name, result, linkage
        self.parameters = [Value(self, type, f"%p{index}") for index, type in enumerate(parameters)]
        # A stack switch pushes below the stack pointer, where the red zone would be.
        self.attributes = "nounwind noredzone"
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

    def constant(self, type: Type, number: float) -> Value:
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

    def cell(self, type: Type, initial: Like | None = None) -> Cell:
        cell = Cell(type, self._alloca(type.name))
        if initial is not None:
            cell.set(initial)
        return cell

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
        """Emit the body of the `with` statement so that it runs only if `condition` is true."""
        inside, after = self.label(), self.label()
        self.branch(condition, inside, after, rarely)
        self.start(inside)
        yield
        self.jump(after)
        self.start(after)

    @contextmanager
    def repeat(self, count: Value | int) -> Iterator[Value]:
        """Emit the body of the `with` statement as a loop, and yield its i32 counter."""
        counter = self.cell(I32, 0)
        head = self.label()
        self.jump(head)
        self.start(head)
        index = counter.get()
        inside, after = self.label(), self.label()
        self.branch(index < count, inside, after)
        self.start(inside)
        yield index
        counter.set(index + 1)
        self.jump(head)
        self.start(after)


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
        kinds = tuple(argument.type if isinstance(argument, Value) else (argument,) for argument in arguments)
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
    code.result = Type(f"{{{', '.join(value.type.name for value in results)}}}", 0)
    packed = Value(code, code.result, "undef")
    for index, value in enumerate(results):
        packed = code.emit(code.result, f"insertvalue {packed}, {value}, {index}")
    code.do(f"ret {packed}")
    return code, tuple(value.type for value in results), isinstance(result, tuple)
