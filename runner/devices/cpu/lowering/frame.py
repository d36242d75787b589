"""The state of one function being lowered: what its names refer to, and how it calls the runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.builder import Cell, FunctionBuilder
from specrun.devices.cpu.codegen.ir import I1, I32, I64, PTR, Type, Value, integer
from specrun.devices.cpu.codegen.native import NativeStruct
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.accumulators import Accumulators
from specrun.devices.cpu.lowering.kernel import KernelLowering
from specrun.devices.cpu.lowering.registers import Registers, bits_of, convert
from specrun.devices.cpu.lowering.special_registers import special_register
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.devices.cpu.runtime.addresses import (
    LOCAL_BASE,
    NUMBER_SHIFT,
    ORIGIN,
    SHARED_BASE,
    SHORT_ORIGIN,
    SHORT_SHIFT,
)
from specrun.devices.cpu.runtime.check.distributed import require_own
from specrun.devices.cpu.runtime.check.memory import local_window, uninitialized_value
from specrun.devices.cpu.runtime.sched.waits import warp_collective
from specrun.devices.cpu.runtime.state import SITE_SHIFT, Block, LaunchState, Thread, Warp
from specrun.ptx.analysis.register_uses import RegisterUses
from specrun.ptx.syntax import (
    TYPE_BITS,
    Address,
    Float,
    Function,
    Instruction,
    Integer,
    Location,
    Name,
    Operand,
    Variable,
)
from specrun.target import WARP_SIZE

WINDOWS = {"shared": SHARED_BASE, "local": LOCAL_BASE}


@dataclass(frozen=True)
class VariableStorage:
    """The host memory of a parameter or a local variable.

    If the function takes its address, it also has a device `address`, and a local has a flag for each byte in
    `written`.
    """

    variable: Variable
    host: Value
    address: Value | None = None
    written: Value | None = None
    is_fixed: bool = False


class Frame:
    """One PTX function being lowered: its registers, variables and labels, and the current instruction."""

    def __init__(
        self,
        kernel: KernelLowering,
        function: Function,
        code: FunctionBuilder,
        registers: Registers,
        uses: RegisterUses,
    ) -> None:
        self.kernel, self.function, self.code, self.registers = kernel, function, code, registers
        self.thread = code.parameters[0]
        self._find_records()
        self.storage: dict[str, VariableStorage] = {}
        # The address of each local array, keyed by the stack pointer register and the offset added to it.
        self.local_arrays: dict[tuple[str, int], Value] = {}
        self.bases: dict[str, str] = {}  # The register that each address was read from, by its IR name.
        self.labels: dict[str, str] = {}
        self.exit = code.label()
        self.uses = uses
        self._instruction = Instruction("entry", (), (), line=function.line)
        self._last_known: Location | None = None
        self._site = 0
        self.accumulators = Accumulators(self, function.instructions)

    def _find_records(self) -> None:
        self._records: dict[type[NativeStruct], Value] = {Thread: self.thread}
        for kind, name in ((LaunchState, "launch"), (Block, "block"), (Warp, "warp")):
            self._records[kind] = self.field(Thread, name).get()
        self.window, self.verified = (self.field(Block, name).get() for name in ("window", "verified"))
        self.token = self.code.cell(I32)
        self.refresh_token()

    def move_to(self, instruction: Instruction) -> None:
        """Make an instruction the current one. One without line information inherits the previous line."""
        self._instruction, self._site = instruction, 0
        self._last_known = self.kernel.in_users_code(instruction.location) or self._last_known

    @property
    def site(self) -> int:
        self._site = self._site or self.kernel.add_site(self._instruction, self._last_known)
        return self._site

    def field(self, kind: type[NativeStruct], name: str) -> Cell:
        """Return a field of this thread, or of its warp, its block or the launch."""
        return python_subset.field(self._records[kind], kind, name, in_kernel=True)

    def apply(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        """Call a function of the runtime with exactly these arguments, each widened to an i64."""
        wide = [
            given.bits.resize(I64) if isinstance(given, Value) else self.code.constant(I64, given)
            for given in arguments
        ]
        return python_subset.call(self.code, function, wide, inline=self.kernel.optimized)

    def call(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        """Call a function of the runtime that takes the thread first, and neither waits nor orders memory."""
        return self.apply(function, self.thread, *arguments)

    def run(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        """Call a function of the runtime that takes the thread first, and may wait or order memory."""
        result = self.call(function, *arguments)
        self.refresh_token()
        return result

    def refresh_token(self) -> None:
        """Reload the block's token, which optimized code keeps in a register for its shared loads."""
        if self.kernel.optimized and self.kernel.shared:
            self.token.set(self.field(Block, "token").get().resize(I32))

    def local_size(self, size: int) -> int:
        """Return the bytes that a local variable takes in the function's stack frame."""
        return size

    def load(
        self, base: Value, offset: int, type: Type, count: int, space: str, flags: int = 0
    ) -> list[Value]:
        """Emit one checked access that loads `count` consecutive values."""
        return access.load(self, base, offset, type, count, space, flags)

    def store(self, base: Value, offset: int, bits: Value, space: str, flags: int = 0) -> None:
        access.store(self, base, offset, bits, space, flags)

    def exchange(
        self, values: Sequence[Value], mask: Value | None, orders_memory: bool
    ) -> tuple[Value, Value]:
        """Emit a warp collective. Return the lanes that took part, and a host pointer to their values."""
        lane = self.field(Thread, "lane").get()
        outbox = self.field(Warp, "outbox").get().cast("inttoptr", PTR).at(lane * 8)
        for index, value in enumerate(values):
            outbox.at(index * WARP_SIZE * 8).store(value.bits.resize(I64))
        collective = self.kernel.collective(self._instruction.mnemonic, len(values), orders_memory)
        members = self.run(
            warp_collective, (1 << WARP_SIZE) - 1 if mask is None else mask, collective, self.site
        )
        return members.resize(I32), self.field(Warp, "inbox").get().cast("inttoptr", PTR)

    def read(self, operand: Operand, type: Type) -> Value:
        if isinstance(operand, Integer | Float):
            return self.code.constant(integer(type.bits), bits_of(operand, type)).bitcast(type)
        if isinstance(operand, Address) and operand.base and (found := self.variable(operand.base)):
            return self.read(Name(operand.base, offset=self._element_offset(operand, found)), type)
        if not isinstance(operand, Name):
            raise Unsupported("It takes a single value where it is given several, or an address.")
        value = self._named(operand.name, type.bits)
        value = convert(value.bits + operand.offset if operand.offset else value, type)
        return ~value if operand.negated and type == I1 else value

    def _named(self, name: str, bits: int) -> Value:
        if cell := self.registers.cell(name):
            if flag := self.registers.written_flag(name):
                with self.code.when(~flag.get(), rarely=True):
                    cell.set(convert(self.call(uninitialized_value, self.site), cell.type))
            return cell.get()
        if variable := self.variable(name):
            address = self._address_of(variable)
            return _shortened(address) if bits <= 32 and self._is_allocated(variable.space) else address
        if name in self.kernel.function_addresses:
            return self.code.constant(I64, self.kernel.function_addresses[name])
        return special_register(self, name)

    def variable(self, name: str) -> Variable | None:
        assert self.function.body
        if name in self.function.body.registers:
            return None
        return self.function.body.variables.get(name) or self.kernel.program.variables.get(name)

    def _is_allocated(self, space: str) -> bool:
        return space in ("global", "const") or (space == "param" and self.function.is_kernel)

    def _address_of(self, variable: Variable) -> Value:
        """Return a variable's address in its own state space."""
        kernel = self.kernel
        if variable.space == "shared":
            return self.shared_address(kernel.shared_key(self.function, variable))
        if variable.name in self.storage and (address := self.storage[variable.name].address) is not None:
            return address
        if variable.name not in kernel.variable_numbers:
            raise Unsupported(f"`{variable.name}` is not a variable that this module defines.")
        number = self.field(LaunchState, "variables").get() + kernel.variable_numbers[variable.name]
        return (number << NUMBER_SHIFT) + ORIGIN

    def shared_address(self, key: str) -> Value:
        address = self.code.constant(I64, self.kernel.shared[key].address)
        shift = self.kernel.rank_shift
        return address + (self.field(Block, "rank").get() << shift) if shift else address

    def _element_offset(self, operand: Address, variable: Variable) -> int:
        match operand.rest:
            case ():
                return operand.offset
            case (Integer(index),):
                return index * TYPE_BITS[variable.type] // 8 * variable.components
        raise Unsupported("An array's index must be a constant here.")

    def address(self, operand: Operand, space: str) -> tuple[Value, int]:
        """Return an address operand as an i64 in the given state space, and a constant to add to it."""
        if isinstance(operand, Name) and self.variable(operand.name):
            operand = Address(operand.name, operand.offset)
        if not isinstance(operand, Address):
            raise Unsupported("It needs an address in brackets.")
        if not operand.base:
            return self.code.constant(I64, 0), operand.offset
        if variable := self.variable(operand.base):
            address = self._address_of(variable)
            if space == "generic":
                address = self.to_generic(address, variable.space)
            if operand.rest and isinstance(index := operand.rest[0], Name):
                return address + self.read(index, I32).resize(I64) * (TYPE_BITS[variable.type] // 8), 0
            return address, self._element_offset(operand, variable)
        base = self._named(operand.base, 64).bits
        self.bases[base.ref] = operand.base
        if (
            space == "shared"
            and self.kernel.rank_shift
            and "shared::cluster" not in self._instruction.modifiers
        ):
            self.call(require_own, base.resize(I64) + operand.offset, self.site << SITE_SHIFT)
        if base.type.bits <= 32 and self._is_allocated(space):
            return _lengthened(base.resize(I64)), operand.offset
        return base.resize(I64), operand.offset

    def in_full(self, address: Value, space: str) -> Value:
        """Restore a kernel parameter's address that was kept in 32 bits and then widened, as Triton does."""
        if space == "param" and self.function.is_kernel:
            return (address >> 32).eq(0).select(_lengthened(address), address)
        return address

    def to_generic(self, address: Value, space: str) -> Value:
        if space in WINDOWS:
            window = self.call(local_window) if space == "local" else WINDOWS[space]
            return address.resize(I32).resize(I64) + window
        if space == "param" and not self.function.is_kernel:
            # A device function's own parameters are local, but it may be passed the address of a kernel
            # parameter.
            return (address >> 32).eq(0).select(address + self.call(local_window), address)
        return address


def _shortened(address: Value) -> Value:
    return (address >> NUMBER_SHIFT << SHORT_SHIFT) + (address % (1 << NUMBER_SHIFT) - ORIGIN) + SHORT_ORIGIN


def _lengthened(short: Value) -> Value:
    return (short >> SHORT_SHIFT << NUMBER_SHIFT) + short % (1 << SHORT_SHIFT) + (ORIGIN - SHORT_ORIGIN)
