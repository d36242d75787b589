"""What the functions of one kernel share while they are lowered."""

from __future__ import annotations

import re
from collections.abc import Iterator

from specrun.devices.cpu.codegen.ir import IrModule
from specrun.devices.cpu.lowering.metadata import InstructionSite, SharedVariable
from specrun.devices.cpu.lowering.variables import function_addresses, stored_variables
from specrun.devices.cpu.runtime.addresses import SHARED_ORIGIN, SHARED_SHIFT
from specrun.devices.cpu.runtime.sched.warp_sync import COLLECTIVE_SHIFT, ONLY_IN_STEP, ORDERS_MEMORY
from specrun.dtypes import round_up
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.syntax import Function, Instruction, Location, PtxModule, Variable, names_in
from specrun.results import FaultKind

# CUDA's headers, from the wheels or a toolkit, CUTLASS's, and those that specrun supplies.
_LIBRARY = re.compile(
    r"/nvidia/[^/]+/include/|/cuda[-\d.]*/(.*/)?include/|__nv_nvrtc_builtin_header|/specrun/(prelude|[^/]*\.h|[^/.]*)$"
    r"|/include/cut(e|lass)/|/specrun/launch/"
)
DYNAMIC = "the dynamic shared memory"
# The hardware sets this much aside in each block, and cooperative groups keep their scratch data there.
RESERVED = Variable("the reserved shared memory", "shared", "b8", shape=(1024,), align=1024)


class KernelLowering:
    """The state of one kernel being lowered: its reachable functions, shared memory layout and metadata.

    With `optimized`, the runtime's fast paths are inlined into the code.
    """

    def __init__(self, program: PtxModule, entry: Function, optimized: bool) -> None:
        self.program, self.entry, self.optimized = program, entry, optimized
        self.unit = IrModule()
        self.variable_numbers = {found.name: index for index, found in enumerate(stored_variables(program))}
        self.function_addresses = function_addresses(program)
        self.sites = [InstructionSite("", entry.line, "", 0, True)]
        self.local_names: list[str] = []
        self.instruction_faults: list[tuple[FaultKind, str]] = []
        self.blocks: list[tuple[int, int]] = []
        self.interleaves = self.has_narrow_acquires = self.syncs_grid = False
        self._collectives: dict[str, int] = {}
        self.calls = CallGraph(program)
        self.functions = {function.name: function for function in self.calls.called_from(entry)}
        self.grows_stack = self.calls.has_recursion(entry) or any(
            each.opcode == "alloca" for function in self.functions.values() for each in function.instructions
        )
        self.shared = self._lay_out_shared()

    def _shared_in_use(self) -> Iterator[tuple[str, Variable]]:
        for function in self.functions.values():
            assert function.body
            for instruction in function.body.instructions:
                for name in names_in(*instruction.operands):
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
        """Follow inlining outwards to the first location that is not in a library header."""
        while location and (not location.line or _LIBRARY.search(self.program.files.get(location.file, ""))):
            location = location.inlined_at
        return location

    def add_site(self, instruction: Instruction, last_known: Location | None) -> int:
        users = self.in_users_code(instruction.location) or last_known
        shown = users or instruction.location or Location(0, 0, 0)
        file = self.program.files.get(shown.file, "")
        callers, outer = [], users
        while outer and (outer := self.in_users_code(outer.inlined_at)):
            callers.append((self.program.files.get(outer.file, ""), outer.line))
        self.sites.append(
            InstructionSite(instruction.mnemonic, instruction.line, file, shown.line, not users, callers)
        )
        return len(self.sites) - 1

    def add_fault(self, kind: FaultKind, title: str) -> int:
        """Register a fault that an instruction can raise at run time, and return its number."""
        self.instruction_faults.append((kind, title))
        return len(self.instruction_faults) - 1

    def collective(self, mnemonic: str, item_count: int, orders_memory: bool) -> int:
        """Return the number that describes a warp collective.

        Lanes synchronize only if their numbers are equal.
        """
        self.interleaves = True
        number = self._collectives.setdefault(mnemonic, len(self._collectives))
        order = ORDERS_MEMORY * orders_memory | ONLY_IN_STEP * mnemonic.startswith("wmma")
        return number << COLLECTIVE_SHIFT | order | item_count
