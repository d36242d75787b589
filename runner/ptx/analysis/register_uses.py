"""Find how a function uses its registers. The cpu device omits or relaxes checks with this knowledge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from specrun.ptx.analysis.control_flow import BasicBlock
from specrun.ptx.analysis.def_use import POINTER_ARITHMETIC, read_by, written_by
from specrun.ptx.analysis.graphs import reachable
from specrun.ptx.syntax import TYPE_BITS, Address, Instruction, names_in

# In f32, the result of these does not depend on which NaN bit pattern they are given.
_ARITHMETIC = ("add", "sub", "mul", "fma", "div", "neg", "abs", "min", "max", "setp", "sqrt", "rcp", "ex2")
# These neither make a thread wait nor order its memory accesses.
_UNORDERED = (*_ARITHMETIC, *POINTER_ARITHMETIC, "mad", "cvt", "and", "or", "xor", "shl", "shr", "ld", "st")
_ATOMIC = {"volatile", "relaxed", "acquire", "release"}


@dataclass(frozen=True)
class RegisterUses:
    """How one function uses its registers. `read` are those that any instruction or the caller reads."""

    read: set[str]
    # The registers whose bit patterns matter, and not only their values as floats.
    bitwise: set[str]
    # The registers that are copied to the expected value of a compare-and-swap.
    compared: set[str]
    # The text spans of the loads that are followed by a store to the same address.
    overwritten: set[tuple[int, int]]
    # For each register that can point into only one parameter's buffer, that parameter.
    origins: dict[str, Address]
    # The registers whose values may reach a comparison or an address, here or after they are handed on.
    deciding: set[str]
    # The registers whose values may be stored, returned or used in an address, and so are not only compared.
    kept: set[str]


def find_register_uses(blocks: Sequence[BasicBlock], results: set[str]) -> RegisterUses:
    """Analyze a function's blocks. `results` are the registers that it returns to its caller."""
    instructions = [instruction for block in blocks for instruction in block.instructions]
    read, bitwise = set(results), set(results)
    copied_from: list[tuple[str, str]] = []
    for instruction in instructions:
        names, targets = read_by(instruction), written_by(instruction)
        read.update(names)
        is_arithmetic = instruction.opcode in _ARITHMETIC and instruction.modifiers[-1:] == ("f32",)
        if instruction.opcode == "mov" and len(names) == len(targets) == 1:
            copied_from.append((targets[0].partition(".")[0], names[0]))
        elif not is_arithmetic or "xorsign" in instruction.modifiers:
            bitwise.update(names)
    compared = reachable(_cas_expected_values(instructions), copied_from)
    overwritten = {load.span for block in blocks for load in _loads_before_stores(block)}
    return RegisterUses(
        read,
        reachable(bitwise, copied_from),
        compared,
        overwritten,
        _parameter_origins(instructions),
        *_deciding_and_kept(instructions, results),
    )


def _deciding_and_kept(instructions: Sequence[Instruction], results: set[str]) -> tuple[set[str], set[str]]:
    deciding, kept = set(results), set(results)
    computed_from: list[tuple[str, str]] = []
    for instruction in instructions:
        names = read_by(instruction)
        if instruction.opcode in ("setp", "set"):
            deciding.update(names)
        elif instruction.opcode in ("ld", "st", "atom", "red", "call", "brx"):
            kept.update(names)
            # Nothing that is stored to global memory is traced further.
            is_final = instruction.opcode == "st" and "global" in instruction.modifiers
            deciding.update(names_in(instruction.operands[0]) if is_final else names)
        else:
            computed_from += [(target, name) for target in written_by(instruction) for name in names]
    return reachable(deciding, computed_from), reachable(kept, computed_from)


def _cas_expected_values(instructions: Sequence[Instruction]) -> Iterator[str]:
    """Yield the registers that a compare-and-swap compares memory with.

    In a debug build `atomicCAS` is a call, and this value is its last argument but one.
    """
    arguments: list[Instruction] = []
    for instruction in instructions:
        if instruction.opcode == "atom" and "cas" in instruction.modifiers:
            yield from names_in(*instruction.operands[2:3])
        elif instruction.opcode == "st" and "param" in instruction.modifiers:
            arguments.append(instruction)
        elif instruction.opcode == "call" and any("tomicCAS" in name for name in read_by(instruction)):
            yield from (name for argument in arguments[-2:-1] for name in read_by(argument))


def _parameter_origins(instructions: Sequence[Instruction]) -> dict[str, Address]:
    """Trace pointers back to parameters. A wrong guess makes a check slower, but never wrong."""
    # None marks a pointer that could come from anywhere.
    found: dict[str, set[Address | None]] = defaultdict(set)
    wide = [instruction for instruction in instructions if _access_form(instruction)[-1:] == [64]]
    for instruction in (*wide, *wide):
        sources = read_by(instruction)
        if instruction.opcode == "ld" and "param" in instruction.modifiers:
            origins: set[Address | None] = {
                place for place in instruction.operands if isinstance(place, Address)
            }
            origins = origins if len(written_by(instruction)) == 1 else {None}
        elif instruction.opcode in POINTER_ARITHMETIC:
            origins = {origin for name in sources for origin in found[name]}
        else:
            origins = {None} if instruction.opcode in ("ld", "atom") else set()
        for name in written_by(instruction):
            found[name] |= origins
    return {name: only for name, origins in found.items() if len(origins) == 1 and (only := origins.pop())}


def _access_form(access: Instruction) -> list[int | str]:
    """Return the modifiers with each type replaced by its width, so that `.f32` equals `.b32`."""
    return [TYPE_BITS.get(word, word) for word in access.modifiers]


def _loads_before_stores(block: BasicBlock) -> Iterator[Instruction]:
    loads: list[Instruction] = []
    for instruction in block.instructions:
        if instruction.opcode not in _UNORDERED or _ATOMIC.intersection(instruction.modifiers):
            loads = []
        elif (
            instruction.opcode == "ld"
            and "global" in instruction.modifiers
            and len(instruction.operands) == 2
        ):
            loads.append(instruction)
        elif instruction.opcode == "st" and not instruction.guard:
            place = (instruction.operands[:1], _access_form(instruction))
            yield from (load for load in loads if (load.operands[1:], _access_form(load)) == place)
        written = set(written_by(instruction))
        loads = [load for load in loads[-16:] if written.isdisjoint(names_in(load.operands[1]))]
