"""What the registers of a function hold: which are addresses, and what the others were worked out from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from specrun.ptx.analysis.control_flow import read_by, written_by
from specrun.ptx.syntax import Address, Instruction, Integer, Name

Origin = Literal["thread", "block", "data"]

_SPECIAL: Mapping[str, Origin] = {"%tid": "thread", "%laneid": "thread", "%ctaid": "block"}
_MOST_SCALING_SHIFT = 12


class Dataflow:
    """`addresses` hold pointers, and `offsets` the bytes that are added to one."""

    def __init__(self, instructions: Sequence[Instruction], is_kernel: bool) -> None:
        self._instructions, self._is_kernel = instructions, is_kernel
        self._makers = {name: each for each in instructions for name in written_by(each)}
        self.addresses = self._addresses()
        self.offsets = {offset for total, _, offset in self._wide_sums() if total in self.addresses}
        self._origins = self._trace()

    def origins(self, register: str) -> frozenset[Origin]:
        return frozenset(self._origins[register])

    def _wide_sums(self) -> Iterator[tuple[str, str, str]]:
        for instruction in self._instructions:
            match instruction:
                case Instruction("add", ("s64" | "u64",), (Name(total), Name(base), offset)):
                    yield total, base, offset.name if isinstance(offset, Name) else ""

    def _addresses(self) -> set[str]:
        links = [(total, base) for total, base, _ in self._wide_sums()]
        found = {total for total, _, offset in self._wide_sums() if self._is_scaled_index(offset)}
        for each in self._instructions:
            found.update(place.base for place in each.operands if isinstance(place, Address) and place.base)
            if each.opcode == "cvta":
                found.update(written_by(each))
            elif each.mnemonic in ("mov.u64", "mov.b64"):
                links += zip(written_by(each), read_by(each), strict=False)
        return _connected(found, [*links, *((second, first) for first, second in links)])

    def _is_scaled_index(self, register: str) -> bool:
        match self._makers.get(register):
            case Instruction("shl", _, (_, Name(index), Integer(bits))) if bits <= _MOST_SCALING_SHIFT:
                return index in self._makers and self._makers[index].opcode == "cvt"
        return False

    def _trace(self) -> dict[str, set[Origin]]:
        seeds: dict[Origin, set[str]] = defaultdict(set)
        links: list[tuple[str, str]] = []
        for each in self._instructions:
            if each.opcode in ("ld", "atom", "tex", "suld"):
                if "param" not in each.modifiers or not self._is_kernel or "@" in read_by(each)[0]:
                    seeds["data"].update(written_by(each))
            else:
                links += [(source, target) for source in read_by(each) for target in written_by(each)]
        for special, origin in _SPECIAL.items():
            seeds[origin].add(special)
        origins: dict[str, set[Origin]] = defaultdict(set)
        for origin, registers in seeds.items():
            for register in _connected(registers, links):
                origins[register].add(origin)
        return origins


def _connected(starts: set[str], links: Iterable[tuple[str, str]]) -> set[str]:
    onward = defaultdict(set)
    for source, target in links:
        onward[source].add(target)
    found, waiting = set(starts), list(starts)
    while waiting:
        new = onward[waiting.pop()] - found
        found |= new
        waiting += new
    return found
