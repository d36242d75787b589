"""A function's basic blocks, and the registers that are live between them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from specrun.ptx.syntax import Address, FunctionBody, Instruction, Label, Name, Vector, names_in

_ENDS_BLOCK = ("bra", "brx", "ret", "exit", "trap")
_WRITES_NOTHING = ("bra", "brx", "nanosleep", "stackrestore")


@dataclass
class BasicBlock:
    labels: list[str] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    starts_loop: bool = False
    live_in: set[str] = field(default_factory=set)
    live_out: set[str] = field(default_factory=set)


def _has_destination(instruction: Instruction) -> bool:
    if not instruction.operands or instruction.opcode in _WRITES_NOTHING:
        return False
    if instruction.opcode in ("bar", "barrier"):
        return "red" in instruction.modifiers
    if instruction.opcode == "call":
        return isinstance(instruction.operands[0], Vector)
    return not isinstance(instruction.operands[0], Address)


def written_by(instruction: Instruction) -> list[str]:
    return list(names_in(instruction.operands[0])) if _has_destination(instruction) else []


def read_by(instruction: Instruction) -> list[str]:
    sources = instruction.operands[_has_destination(instruction) :]
    names = [name.partition(".")[0] for operand in sources for name in names_in(operand)]
    return [*names, instruction.guard.name] if instruction.guard else names


def basic_blocks(body: FunctionBody) -> list[BasicBlock]:
    blocks = [BasicBlock()]
    for statement in body.statements:
        last = blocks[-1].instructions[-1:]
        if last and (isinstance(statement, Label) or last[0].opcode in _ENDS_BLOCK):
            blocks.append(BasicBlock())
        if isinstance(statement, Label):
            blocks[-1].labels.append(statement.name)
        else:
            blocks[-1].instructions.append(statement)
    places = {label: place for place, block in enumerate(blocks) for label in block.labels}
    for place, block in enumerate(blocks):
        block.successors = [places[label] for label in _targets(block, body.targets) if label in places]
        for successor in block.successors:
            blocks[successor].starts_loop |= successor <= place
        last = block.instructions[-1:]
        if place + 1 < len(blocks) and (not last or last[0].guard or last[0].opcode not in _ENDS_BLOCK):
            block.successors.append(place + 1)
    _find_live(blocks)
    return blocks


def _targets(block: BasicBlock, tables: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    for instruction in block.instructions[-1:]:
        if instruction.opcode in ("bra", "brx"):
            for operand in instruction.operands:
                if isinstance(operand, Name):
                    yield from tables.get(operand.name, (operand.name,))


def _find_live(blocks: Sequence[BasicBlock]) -> None:
    killed: list[set[str]] = [set() for _ in blocks]
    for block, written in zip(blocks, killed, strict=True):
        for instruction in block.instructions:
            block.live_in.update(name for name in read_by(instruction) if name not in written)
            if not instruction.guard:
                written.update(written_by(instruction))
    has_changed = True
    while has_changed:
        has_changed = False
        for block, written in zip(reversed(blocks), reversed(killed), strict=True):
            known = len(block.live_out)
            block.live_out.update(*(blocks[successor].live_in for successor in block.successors))
            if len(block.live_out) > known:
                block.live_in |= block.live_out - written
                has_changed = True
