"""Find which registers contain addresses, and where the values of the others come from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.analysis.graphs import reachable
from specrun.ptx.syntax import Address, Instruction, Integer, Name

Origin = Literal["thread", "block", "data"]

_SPECIAL: Mapping[str, Origin] = {"%tid": "thread", "%laneid": "thread", "%ctaid": "block"}
_MAX_SCALING_SHIFT = 12


class Dataflow:
    """The flow of values through one function, ignoring the order of its instructions.

    `addresses` are the registers that contain pointers, and `offsets` those that are added to a pointer.
    """

    def __init__(self, instructions: Sequence[Instruction], is_kernel: bool) -> None:
        self._instructions, self._is_kernel = instructions, is_kernel
        self._definitions = {name: each for each in instructions for name in written_by(each)}
        self.addresses = self._addresses()
        self.offsets = {offset for total, _, offset in self._additions_64() if total in self.addresses}
        self._origins = self._trace_origins()

    def origins(self, register: str) -> frozenset[Origin]:
        """Return whether the register depends on the thread's index, the block's index or loaded data."""
        return frozenset(self._origins[register])

    def _additions_64(self) -> Iterator[tuple[str, str, str]]:
        """Yield the result and both operands of each 64-bit addition. A constant operand is ""."""
        for instruction in self._instructions:
            match instruction:
                case Instruction("add", ("s64" | "u64",), (Name(total), Name(base), offset)):
                    yield total, base, offset.name if isinstance(offset, Name) else ""

    def _addresses(self) -> set[str]:
        edges = [(total, base) for total, base, _ in self._additions_64()]
        found = {total for total, _, offset in self._additions_64() if self._is_scaled_index(offset)}
        for each in self._instructions:
            found.update(place.base for place in each.operands if isinstance(place, Address) and place.base)
            if each.opcode == "cvta":
                found.update(written_by(each))
            elif each.mnemonic in ("mov.u64", "mov.b64"):
                edges += zip(written_by(each), read_by(each), strict=False)
        return reachable(found, [*edges, *((second, first) for first, second in edges)])

    def _is_scaled_index(self, register: str) -> bool:
        match self._definitions.get(register):
            case Instruction("shl", _, (_, Name(index), Integer(bits))) if bits <= _MAX_SCALING_SHIFT:
                return index in self._definitions and self._definitions[index].opcode == "cvt"
        return False

    def _trace_origins(self) -> dict[str, set[Origin]]:
        seeds: dict[Origin, set[str]] = defaultdict(set)
        edges: list[tuple[str, str]] = []
        for each in self._instructions:
            if each.opcode in ("ld", "atom", "tex", "suld"):
                if "param" not in each.modifiers or not self._is_kernel or "@" in read_by(each)[0]:
                    seeds["data"].update(written_by(each))
            else:
                edges += [(source, target) for source in read_by(each) for target in written_by(each)]
        for special, origin in _SPECIAL.items():
            seeds[origin].add(special)
        origins: dict[str, set[Origin]] = defaultdict(set)
        for origin, registers in seeds.items():
            for register in reachable(registers, edges):
                origins[register].add(origin)
        return origins
