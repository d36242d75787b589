"""The interface that instruction emitters use: operands, checked memory accesses and warp collectives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.builder import Cell
from specrun.devices.cpu.codegen.ir import I32, Type, Value
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.devices.cpu.runtime.exits import fault, misuse
from specrun.devices.cpu.runtime.state import (
    MAX_EXCHANGED_VALUES,
    SITE_SHIFT,
    ExitReason,
    Misuse,
    Thread,
)
from specrun.ptx.syntax import TYPE_BITS, Instruction, Integer, Operand, Pair, Vector
from specrun.results import FaultKind
from specrun.target import WARP_SIZE

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.frame import Frame

SPACES = ("global", "shared", "local", "const", "param")


@dataclass(frozen=True)
class WarpExchange:
    """The result of a warp collective: the lanes that took part, as an i32 mask, and the values of each."""

    members: Value
    types: tuple[Type, ...]
    inbox: Value

    def value(self, item: Value | int, lane: Value | int) -> Value:
        """Return value number `item` of `lane`. An `item` computed at run time has the first value's type."""
        code = self.inbox.code
        type = self.types[0 if isinstance(item, Value) else item]
        row, column = (at if isinstance(at, Value) else code.constant(I32, at) for at in (item, lane))
        word = (row & MAX_EXCHANGED_VALUES - 1) * WARP_SIZE + (column & WARP_SIZE - 1)
        return self.inbox.at(word * 8).load(type)


class Op:
    """One instruction being lowered. The caller has already handled its guard predicate.

    Operands are given by index or as syntax, and types by their PTX names. `f32` and `f64` are read as
    floats, `pred` as an i1 and every other type as an integer of its width. An operand that the emitter never
    reads makes the instruction unsupported.
    """

    def __init__(self, frame: Frame, instruction: Instruction) -> None:
        self.frame, self.code, self.instruction = frame, frame.code, instruction
        self.opcode, self.modifiers = instruction.opcode, instruction.modifiers
        self.types = tuple(word for word in self.modifiers if word in TYPE_BITS)
        self.count = len(instruction.operands)
        self.unread_operands = set(range(self.count))

    @property
    def type(self) -> str:
        """The last type among the modifiers."""
        return self.types[-1]

    @property
    def space(self) -> str:
        named = (word.partition("::")[0] for word in self.modifiers)
        return next((word for word in named if word in SPACES), "generic")

    @property
    def site(self) -> int:
        """The number by which the runtime names this instruction."""
        return self.frame.site

    def has(self, *modifiers: str) -> bool:
        """Whether the instruction has any of these modifiers."""
        return any(word in self.modifiers for word in modifiers)

    def pick(self, *choices: str, default: str = "") -> str:
        """The first modifier that is one of these."""
        return next((word for word in self.modifiers if word in choices), default)

    def operand(self, which: int | Operand) -> Operand:
        if not isinstance(which, int):
            return which
        if which >= self.count:
            raise Unsupported("It has too few operands.")
        self.unread_operands.discard(which)
        return self.instruction.operands[which]

    def items(self, which: int | Operand) -> tuple[Operand, ...]:
        """Return the components of `{a, b}` or of a vector register. A scalar operand has one component."""
        operand = self.operand(which)
        operand = operand.first if isinstance(operand, Pair) else operand
        return operand.items if isinstance(operand, Vector) else self.frame.registers.components(operand)

    def read(self, which: int | Operand, type: str = "") -> Value:
        """Read a register, constant or address as `type`, by default the instruction's. `!p` is negated."""
        return self.frame.read(self.operand(which), type_of(type or self.type))

    def constant(self, which: int) -> int:
        """Return an operand that must be an integer constant."""
        if not isinstance(operand := self.operand(which), Integer):
            raise Unsupported(f"Its operand {which + 1} must be a constant.")
        return operand.value

    def read_vector(self, which: int | Operand, type: str = "") -> list[Value]:
        return [self.read(item, type) for item in self.items(which)]

    def write(self, which: int | Operand, value: Value, signed: bool = False) -> None:
        """Set a register, or the `d` of `d|p`.

        A wider register is sign-extended if `signed`, else zero-extended.
        """
        operand = self.operand(which)
        self.frame.registers.write(operand.first if isinstance(operand, Pair) else operand, value, signed)

    def write_vector(self, which: int | Operand, values: Sequence[Value], signed: bool = False) -> None:
        items = self.items(which)
        if len(items) != len(values):
            raise Unsupported(f"It produces {len(values)} values, and names {len(items)} registers for them.")
        for item, value in zip(items, values, strict=True):
            self.write(item, value, signed)

    def write_second(self, which: int, value: Value) -> None:
        """Set the `p` of `d|p`, if there is one."""
        if isinstance(operand := self.operand(which), Pair):
            self.write(operand.second, value)

    @property
    def carry(self) -> Cell:
        """The i1 carry flag."""
        return self.frame.registers.carry

    def address(self, which: int | Operand, space: str = "") -> Value:
        """Return the i64 value of `[base+offset]`, in the instruction's state space."""
        base, offset = self.frame.address(self.operand(which), space or self.space)
        return base + offset

    def load(self, address: Value, type: Type, space: str = "") -> Value:
        """Read memory with every check. The address must be a multiple of the size, at most 16 bytes."""
        return self.frame.load(address, 0, type, 1, space or self.space)[0]

    def store(self, address: Value, value: Value, space: str = "") -> None:
        self.frame.store(address, 0, value.bits, space or self.space)

    def fault(self, condition: Value, kind: FaultKind, title: str) -> None:
        """End the launch with a finding at this instruction, if `condition` is true."""
        with self.code.when(condition, rarely=True):
            self.run(fault, ExitReason.INSTRUCTION_FAULT, self.site, self.frame.kernel.add_fault(kind, title))

    def misuse(self, condition: Value, kind: Misuse) -> None:
        """Like `fault`, for a rule whose finding has its own advice."""
        with self.code.when(condition, rarely=True):
            self.run(misuse, kind, self.site << SITE_SHIFT, 0, 0)

    def run(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        """Call a function of the runtime, with this thread as its first argument. It returns an i64."""
        return self.frame.run(function, *arguments)

    @property
    def lane(self) -> Value:
        return self.frame.field(Thread, "lane").get().resize(I32)

    def exchange_in_whole_warp(self, values: Sequence[Value], orders_memory: bool = False) -> WarpExchange:
        """Like `exchange`, for a matrix instruction. PTX leaves it undefined if a lane has exited."""
        exchange = self.exchange(values, orders_memory=orders_memory)
        self.misuse(exchange.members.ne(-1), Misuse.PARTIAL_WARP)
        return exchange

    def exchange(
        self, values: Sequence[Value], mask: Value | None = None, orders_memory: bool = False
    ) -> WarpExchange:
        """Wait for the lanes in `mask`, by default all, and exchange up to 32 values of up to 64 bits with
        them.

        With `orders_memory`, the race detector treats the exchange as a `__syncwarp`.
        """
        members, inbox = self.frame.exchange(values, mask, orders_memory)
        return WarpExchange(members, tuple(value.type.wide(False) for value in values), inbox)
