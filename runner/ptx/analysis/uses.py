"""What a function does with the values of its registers, where that makes a check kinder or cheaper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from specrun.ptx.analysis.control_flow import BasicBlock, read_by, written_by
from specrun.ptx.syntax import TYPE_BITS, Address, Instruction, names_in

# In f32, these give the same for every NaN.
_ARITHMETIC = ("add", "sub", "mul", "fma", "div", "neg", "abs", "min", "max", "setp", "sqrt", "rcp", "ex2")
# No thread waits, and no order changes, at these.
_UNSYNCHRONISED = (
    *_ARITHMETIC,
    "mad",
    "mov",
    "cvt",
    "cvta",
    "selp",
    "and",
    "or",
    "xor",
    "shl",
    "shr",
    "ld",
    "st",
)
_ATOMIC = {"volatile", "relaxed", "acquire", "release"}


@dataclass(frozen=True)
class Uses:
    read: set[str]
    # The registers whose bits may be looked at, and not only their values as floats.
    bitwise: set[str]
    # Those that are copied to the expected value of a compare-and-swap.
    compared: set[str]
    # The spans of the loads that a store to the same place follows.
    overwritten: set[tuple[int, int]]
    # The parameter that each register points into, where it can only be one.
    origins: dict[str, Address]


def find_uses(blocks: Sequence[BasicBlock], results: set[str]) -> Uses:
    instructions = [instruction for block in blocks for instruction in block.instructions]
    read, bitwise = set(results), set(results)
    sources: dict[str, list[str]] = defaultdict(list)
    for instruction in instructions:
        names, targets = read_by(instruction), written_by(instruction)
        read.update(names)
        is_arithmetic = instruction.opcode in _ARITHMETIC and instruction.modifiers[-1:] == ("f32",)
        if instruction.opcode == "mov" and len(names) == len(targets) == 1:
            sources[targets[0].partition(".")[0]] += names
        elif not is_arithmetic or "xorsign" in instruction.modifiers:
            bitwise.update(names)
    compared = _with_sources(set(_compared(instructions)), sources)
    overwritten = {load.span for block in blocks for load in _overwritten(block)}
    return Uses(read, _with_sources(bitwise, sources), compared, overwritten, _origins(instructions))


def _compared(instructions: Sequence[Instruction]) -> Iterator[str]:
    """In a debug build, `atomicCAS` is a call, and the expected value its last argument but one."""
    arguments: list[Instruction] = []
    for instruction in instructions:
        if instruction.opcode == "atom" and "cas" in instruction.modifiers:
            yield from (name for operand in instruction.operands[2:3] for name in names_in(operand))
        elif instruction.opcode == "st" and "param" in instruction.modifiers:
            arguments.append(instruction)
        elif instruction.opcode == "call" and any("tomicCAS" in name for name in read_by(instruction)):
            yield from (name for argument in arguments[-2:-1] for name in read_by(argument))


def _with_sources(names: set[str], sources: dict[str, list[str]]) -> set[str]:
    waiting = list(names)
    while waiting:
        new = set(sources.get(waiting.pop(), ())) - names
        names |= new
        waiting += new
    return names


def _origins(instructions: Sequence[Instruction]) -> dict[str, Address]:
    """A wrong guess only costs time. None stands for a pointer that could come from anywhere."""
    found: dict[str, set[Address | None]] = defaultdict(set)
    wide = [instruction for instruction in instructions if _extent(instruction)[-1:] == [64]]
    for instruction in (*wide, *wide):
        sources = read_by(instruction)
        if instruction.opcode == "ld" and "param" in instruction.modifiers:
            origins: set[Address | None] = {
                place for place in instruction.operands if isinstance(place, Address)
            }
            origins = origins if len(written_by(instruction)) == 1 else {None}
        elif instruction.opcode in ("mov", "cvta", "add", "sub", "selp"):
            origins = {origin for name in sources for origin in found[name]}
        else:
            origins = {None} if instruction.opcode in ("ld", "atom") else set()
        for name in written_by(instruction):
            found[name] |= origins
    return {name: only for name, origins in found.items() if len(origins) == 1 and (only := origins.pop())}


def _extent(access: Instruction) -> list[int | str]:
    return [TYPE_BITS.get(word, word) for word in access.modifiers]


def _overwritten(block: BasicBlock) -> Iterator[Instruction]:
    loads: list[Instruction] = []
    for instruction in block.instructions:
        if instruction.opcode not in _UNSYNCHRONISED or _ATOMIC.intersection(instruction.modifiers):
            loads = []
        elif (
            instruction.opcode == "ld"
            and "global" in instruction.modifiers
            and len(instruction.operands) == 2
        ):
            loads.append(instruction)
        elif instruction.opcode == "st" and not instruction.guard:
            place = (instruction.operands[:1], _extent(instruction))
            yield from (load for load in loads if (load.operands[1:], _extent(load)) == place)
        written = set(written_by(instruction))
        loads = [load for load in loads[-16:] if written.isdisjoint(names_in(load.operands[1]))]
