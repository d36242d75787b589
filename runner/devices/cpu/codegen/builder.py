"""Build the text of an LLVM module: its functions, their control flow and their variables."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from specrun.devices.cpu.codegen.ir import F32, I1, I32, PTR, VOID, Like, Type, Value
from specrun.target import WARP_SIZE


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
