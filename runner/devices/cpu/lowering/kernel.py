"""What the functions of one kernel share while they are lowered."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from specrun.devices.cpu.codegen.ir import IrModule
from specrun.devices.cpu.lowering.metadata import InstructionSite, SharedVariable
from specrun.devices.cpu.lowering.variables import function_addresses, stored_variables
from specrun.devices.cpu.runtime.addresses import SHARED_ORIGIN, SHARED_SHIFT
from specrun.devices.cpu.runtime.sched.warp_sync import ORDERS_MEMORY, PURPOSE_SHIFT
from specrun.dtypes import round_up
from specrun.ptx.syntax import Function, Instruction, Location, PtxModule, Variable, names_in
from specrun.results import FaultKind

# CUDA's headers, from the wheels or a toolkit, and those that specrun supplies.
_LIBRARY = re.compile(
    r"/nvidia/[^/]+/include/|/cuda[-\d.]*/(.*/)?include/|__nv_nvrtc_builtin_header|/specrun/(prelude|[^/]*\.h|[^/.]*)$"
)
DYNAMIC = "the dynamic shared memory"
# The hardware sets this much aside in each block, and cooperative groups keep their scratch data there.
RESERVED = Variable("the reserved shared memory", "shared", "b8", shape=(1024,), align=1024)


class KernelLowering:
    """With `tuned`, the code has the runtime's shortcuts inlined, to be optimised."""

    def __init__(self, program: PtxModule, entry: Function, optimized: bool) -> None:
        self.program, self.entry, self.optimized = program, entry, optimized
        self.unit = IrModule()
        self.variable_numbers = {found.name: place for place, found in enumerate(stored_variables(program))}
        self.function_addresses = function_addresses(program)
        self.sites = [InstructionSite("", entry.line, "", 0, True)]
        self.local_names: list[str] = []
        self.stated_faults: list[tuple[FaultKind, str]] = []
        self.blocks: list[tuple[int, int]] = []
        self.interleaves = False
        self.grows_stack = False
        self._purposes: dict[str, int] = {}
        self.functions: dict[str, Function] = {}
        self._reach(entry, ())
        self.shared = self._lay_out_shared()

    def _reach(self, function: Function, callers: tuple[str, ...]) -> None:
        self.grows_stack |= function.name in callers
        if function.name in self.functions or not function.body:
            return
        self.functions[function.name] = function
        for instruction in function.body.instructions:
            self.grows_stack |= instruction.opcode == "alloca"
            if instruction.opcode == "call":
                for callee in self._callees(instruction):
                    self._reach(callee, (*callers, function.name))

    def _callees(self, call: Instruction) -> list[Function]:
        names = [name for operand in call.operands for name in names_in(operand)]
        direct = [self.program.functions[name] for name in names if name in self.program.functions]
        return direct or self.pointed_to

    @cached_property
    def pointed_to(self) -> list[Function]:
        """The device functions whose addresses the module takes anywhere, since kernels can hand them on."""
        functions = self.program.functions
        named = {
            getattr(value, "name", "") for found in self.program.variables.values() for value in found.initial
        }
        for function in functions.values():
            for instruction in function.body.instructions if function.body else ():
                if instruction.opcode != "call":
                    named.update(name for operand in instruction.operands for name in names_in(operand))
        return [
            found for name, found in functions.items() if name in named and found.body and not found.is_kernel
        ]

    def _shared_in_use(self) -> Iterator[tuple[str, Variable]]:
        for function in self.functions.values():
            assert function.body
            for instruction in function.body.instructions:
                for name in (name for operand in instruction.operands for name in names_in(operand)):
                    if name.startswith("%reserved_smem_offset"):
                        yield RESERVED.name, RESERVED
                    found = function.body.variables.get(name) or self.program.variables.get(name)
                    if found and found.space == "shared" and name not in function.body.registers:
                        yield self.shared_key(function, found), found

    def shared_key(self, function: Function, variable: Variable) -> str:
        if variable.extern or not variable.size:
            return DYNAMIC
        is_own = function.body and function.body.variables.get(variable.name) is variable
        return f"{function.name}:{variable.name}" if is_own else variable.name

    def _lay_out_shared(self) -> dict[str, SharedVariable]:
        found: dict[str, SharedVariable] = {}
        for key, variable in self._shared_in_use():
            if key not in found:
                # Arrays at different offsets in their slots do not evict each other from the host's cache.
                stagger = round_up(1024 * (len(found) % 4), variable.align)
                address = (len(found) + 1 << SHARED_SHIFT) + SHARED_ORIGIN + stagger
                found[key] = SharedVariable(
                    variable.name, address, None if key == DYNAMIC else variable.size, variable is RESERVED
                )
        return found

    def in_users_code(self, location: Location | None) -> Location | None:
        while location and (not location.line or _LIBRARY.search(self.program.files.get(location.file, ""))):
            location = location.inlined_at
        return location

    def add_site(self, instruction: Instruction, last_known: Location | None) -> int:
        users = self.in_users_code(instruction.location) or last_known
        shown = users or instruction.location or Location(0, 0, 0)
        file = self.program.files.get(shown.file, "")
        self.sites.append(
            InstructionSite(instruction.mnemonic, instruction.line, file, shown.line, not users)
        )
        return len(self.sites) - 1

    def state_fault(self, kind: FaultKind, title: str) -> int:
        self.stated_faults.append((kind, title))
        return len(self.stated_faults) - 1

    def purpose(self, mnemonic: str, item_count: int, orders_memory: bool) -> int:
        """Lanes meet only at instructions of the same kind."""
        self.interleaves = True
        number = self._purposes.setdefault(mnemonic, len(self._purposes))
        return number << PURPOSE_SHIFT | ORDERS_MEMORY * orders_memory | item_count
