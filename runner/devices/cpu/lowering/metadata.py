"""The metadata that lowering produces for a module and its kernels. It is cached as JSON with their code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from specrun.devices.cpu.runtime.addresses import SHARED_SHIFT
from specrun.results import FaultKind

ENTRY = "kernel"
# The index that stands for every parameter, for a store through a pointer that cannot be traced to one.
ANY_PARAMETER = -1


class InstructionSite(NamedTuple):
    """An instruction that a finding can point to.

    The runtime refers to it by its index, called its site. `file` and `line` are the innermost position in
    the user's code, unless `in_library` says that there is none. `callers` has the file and line of each call
    that was inlined to give it, from the innermost outwards.
    """

    mnemonic: str
    ptx_line: int
    file: str
    line: int
    in_library: bool
    callers: Sequence[tuple[str, int]] = ()


class SharedVariable(NamedTuple):
    """A shared array and its address in the shared state space. `size` is None for the dynamic array."""

    name: str
    address: int
    size: int | None
    is_reserved: bool


class KernelMetadata(NamedTuple):
    """What the host needs in order to run a kernel and to explain its faults.

    `blocks` has the span of PTX text of each basic block. Site 0 means no instruction.
    """

    sites: list[InstructionSite]
    shared: list[SharedVariable]
    local_names: list[str]
    instruction_faults: list[tuple[FaultKind, str]]
    blocks: list[tuple[int, int]]
    frames_size: int
    grows_stack: bool
    gpu_frames_size: int
    max_locals: int
    interleaves: bool
    has_narrow_acquires: bool
    syncs_grid: bool
    parameter_offsets: list[int]
    rank_shift: int
    warpgroup_scratch: int
    statement_count: int

    @classmethod
    def decode(cls, text: bytes) -> KernelMetadata:
        sites, shared, *rest = json.loads(text)
        return cls(
            [InstructionSite(*site) for site in sites], [SharedVariable(*row) for row in shared], *rest
        )


class WideMetadata(NamedTuple):
    """What the host also needs in order to run a kernel in the wide engine.

    `shared_cell` is the size of its smallest store to shared memory. `stores` has the pointers that its other
    stores go through: the index of a parameter, the pointer's offset in it, and the size of the store.
    `has_ordered_updates` means atomics whose result depends on their order, such as sums of floats. If they
    may be in global memory, it `needs_block_order`.
    """

    stack_size: int
    has_barriers: bool
    has_ordered_updates: bool
    needs_block_order: bool
    shared_cell: int
    stores: list[tuple[int, int, int]]


class AddressPatch(NamedTuple):
    """A relocation in an initializer, applied when the module is loaded.

    The `size` bytes at `offset` get the address of the module's nth `variable` plus `addend`, starting from
    byte `first` of that address.
    """

    offset: int
    first: int
    size: int
    variable: int
    addend: int


class InitializedVariable(NamedTuple):
    """A global or constant variable of a module.

    `initial` has its first bytes in hexadecimal, and the rest are zero.
    """

    symbol: str
    size: int
    is_constant: bool
    initial: str
    patches: list[AddressPatch]

    @classmethod
    def decode_all(cls, text: bytes) -> list[InitializedVariable]:
        found = [cls(*row) for row in json.loads(text)]
        return [row._replace(patches=[AddressPatch(*patch) for patch in row.patches]) for row in found]


def encode(metadata: KernelMetadata | WideMetadata | list[InitializedVariable]) -> bytes:
    return json.dumps(metadata).encode()


def shared_window(variable_count: int) -> int:
    """Return the size of a block's range of shared addresses, which is a power of two."""
    return 1 << SHARED_SHIFT + variable_count.bit_length()
