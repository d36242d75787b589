"""What lowering tells of a module and of a kernel, beside their code. It is cached as JSON."""

from __future__ import annotations

import json
from typing import NamedTuple

from specrun.devices.cpu.runtime.addresses import SHARED_SHIFT
from specrun.results import FaultKind

ENTRY = "kernel"


class InstructionSite(NamedTuple):
    """An instruction. `file` and `line` are those of the innermost code of the user's, if it has any."""

    mnemonic: str
    ptx_line: int
    file: str
    line: int
    in_library: bool


class SharedVariable(NamedTuple):
    """`address` is in the shared space. The dynamic array has no `size` of its own."""

    name: str
    address: int
    size: int | None
    is_reserved: bool


class KernelMetadata(NamedTuple):
    """`blocks` holds the span of PTX text of each basic block. Site 0 stands for no instruction."""

    sites: list[InstructionSite]
    shared: list[SharedVariable]
    local_names: list[str]
    instruction_faults: list[tuple[FaultKind, str]]
    blocks: list[tuple[int, int]]
    frames_size: int
    stack_growth: int
    max_locals: int
    interleaves: bool
    statement_count: int

    @classmethod
    def decode(cls, text: bytes) -> KernelMetadata:
        sites, shared, *rest = json.loads(text)
        return cls(
            [InstructionSite(*site) for site in sites], [SharedVariable(*row) for row in shared], *rest
        )


class AddressPatch(NamedTuple):
    """Bytes of an initialiser that hold the address of the module's nth `variable`, from byte `first` on."""

    offset: int
    first: int
    size: int
    variable: int
    addend: int


class InitializedVariable(NamedTuple):
    """`initial` is hexadecimal, and what it leaves out is zero."""

    symbol: str
    size: int
    is_constant: bool
    initial: str
    patches: list[AddressPatch]

    @classmethod
    def decode_all(cls, text: bytes) -> list[InitializedVariable]:
        found = [cls(*row) for row in json.loads(text)]
        return [row._replace(patches=[AddressPatch(*patch) for patch in row.patches]) for row in found]


def encode(metadata: KernelMetadata | list[InitializedVariable]) -> bytes:
    return json.dumps(metadata).encode()


def shared_window(variable_count: int) -> int:
    """The bytes of shared addresses that a block has, a power of two."""
    return 1 << SHARED_SHIFT + variable_count.bit_length()
