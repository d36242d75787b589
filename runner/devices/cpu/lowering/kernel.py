"""What the functions of one kernel share while they are lowered."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from specrun.devices.cpu.codegen.builder import IrModule
from specrun.devices.cpu.lowering.gpu_layout import frame_size, shared_offsets
from specrun.devices.cpu.lowering.metadata import InstructionSite, SharedVariable, shared_window
from specrun.devices.cpu.lowering.variables import function_addresses, stored_variables
from specrun.devices.cpu.runtime.addresses import DESCRIPTOR_REACH, RANK_SHIFT, SHARED_ORIGIN, SHARED_SHIFT
from specrun.devices.cpu.runtime.sched.warp_sync import COLLECTIVE_SHIFT, ONLY_IN_STEP, ORDERS_MEMORY
from specrun.dtypes import round_up
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.syntax import Function, Instruction, Location, PtxError, PtxModule, Variable, names_in
from specrun.results import FaultKind

# CUDA's headers, from the wheels or a toolkit, CUTLASS's, and those that specrun supplies.
_LIBRARY = re.compile(
    r"/nvidia/[^/]+/include/|/cuda[-\d.]*/(.*/)?include/|__nv_nvrtc_builtin_header|/specrun/(prelude|[^/]*\.h|[^/.]*)$"
    r"|/include/cut(e|lass)/|/specrun/launch/"
)
_WIDENING_HEADER, _ATOMICS_HEADER = "/cuda_ptx_derived.h", "/cuda_ptx_generated.h"
# No instruction needs a shared address to be aligned to more than this.
_LAYOUT_PERIOD = 1024
_HIGHEST_RANK_SHIFT = 27
_ONLY_IN_PTX = frozenset(("mbarrier", "bulk", "wgmma"))
DYNAMIC = "the dynamic shared memory"
# The hardware sets this much aside in each block, and cooperative groups keep their scratch data there.
RESERVED = Variable("the reserved shared memory", "shared", "b8", shape=(1024,), align=1024)


class KernelLowering:
    """The state of one kernel being lowered: its reachable functions, shared memory layout and metadata.

    With `optimized`, the runtime's fast paths are inlined into the code. Races are allowed at the sites
    in `tolerated`.
    """

    def __init__(
        self, program: PtxModule, entry: Function, optimized: bool, tolerated: Collection[int]
    ) -> None:
        self.program, self.entry, self.optimized, self.tolerated = program, entry, optimized, tolerated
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
        called = list(self.functions.values())[1:] if self.grows_stack else []
        self.gpu_frames = {function.name: frame_size(function) for function in called}
        instructions = [each for function in self.functions.values() for each in function.instructions]
        self.words = {word for each in instructions for word in (each.opcode, *each.modifiers)}
        self.shared = self._lay_out_shared()
        self.rank_shift = self.warpgroup_scratch = 0
        if not self.words.isdisjoint(("mapa", "multicast::cluster")):
            self.rank_shift = max(RANK_SHIFT, shared_window(len(self.shared)).bit_length() - 1)
            self.interleaves = True
            if self.rank_shift > _HIGHEST_RANK_SHIFT:
                raise PtxError(
                    "a kernel with distributed shared memory has too many shared arrays", entry.line
                )

    @property
    def parameter_offsets(self) -> list[int]:
        """Where each parameter is. A cubin's offsets differ, since its block is aligned to only 16 bytes."""
        offsets, end = [], 0
        for parameter in self.entry.parameters:
            offsets.append(round_up(end, parameter.align))
            end = offsets[-1] + parameter.size
        return offsets

    def has_header(self, name: str) -> bool:
        """Whether the module has code from a library header with this in its name."""
        return any(name in file and _LIBRARY.search(file) for file in self.program.files.values())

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
        """Give each array a range of addresses of its own, in which it is aligned as it is on the GPU."""
        in_use: dict[str, Variable] = {}
        for key, variable in self._shared_in_use():
            # All the `extern` arrays start at one address, which suits each of them.
            if key not in in_use or variable.align > in_use[key].align:
                in_use[key] = variable
        offsets = shared_offsets(self.program, self.functions.values(), in_use, DYNAMIC)
        found: dict[str, SharedVariable] = {}
        for slot, (key, variable) in enumerate(in_use.items()):
            # Arrays at different offsets in their slots do not evict each other from the host's cache.
            stagger = round_up(_LAYOUT_PERIOD * (slot % 4), variable.align)
            address = (slot + 1 << SHARED_SHIFT) + SHARED_ORIGIN + stagger + offsets[key] % _LAYOUT_PERIOD
            if "wgmma" in self.words:
                on_gpu = 0 if variable is RESERVED else RESERVED.size + offsets[key]
                address = (slot + 1 << SHARED_SHIFT) + DESCRIPTOR_REACH + on_gpu
            size = None if key == DYNAMIC else variable.size
            found[key] = SharedVariable(variable.name, address, size, variable is RESERVED)
        return found

    def is_widened(self, instruction: Instruction) -> bool:
        """Whether an atomic may be libcu++'s stand-in for one on a byte or a half of its word.

        A debug build inlines nothing, so there any of libcu++'s atomics may be, if the kernel uses one such.
        """
        if "debug" not in self.program.target:
            return self._is_from(instruction, _WIDENING_HEADER)
        return self._is_from(instruction, _ATOMICS_HEADER) and self._has_widened

    @cached_property
    def _has_widened(self) -> bool:
        instructions = (each for function in self.functions.values() for each in function.instructions)
        return any(self._is_from(instruction, _WIDENING_HEADER) for instruction in instructions)

    def _is_from(self, instruction: Instruction, header: str) -> bool:
        location = instruction.location
        while location and not self.program.files.get(location.file, "").endswith(header):
            location = location.inlined_at
        return location is not None

    def in_users_code(self, location: Location | None) -> Location | None:
        """Follow inlining outwards to the first location that is not in a library header."""
        while location and (not location.line or _LIBRARY.search(self.program.files.get(location.file, ""))):
            location = location.inlined_at
        return location

    def _is_in_wrapper(self, instruction: Instruction, location: Location) -> bool:
        """Whether an instruction that only inline PTX can give is in a header, so that its call says more."""
        return not _ONLY_IN_PTX.isdisjoint((instruction.opcode, *instruction.modifiers)) and (
            self._kernel_file not in (None, location.file)
        )

    @cached_property
    def _kernel_file(self) -> int | None:
        locations = (each.location for each in self.entry.instructions)
        return next((each.file for each in locations if each and not each.inlined_at), None)

    def add_site(self, instruction: Instruction, last_known: Location | None) -> int:
        users = self.in_users_code(instruction.location) or last_known
        if users and self._is_in_wrapper(instruction, users):
            users = self.in_users_code(users.inlined_at)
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
