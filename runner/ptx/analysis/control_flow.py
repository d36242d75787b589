"""Split a function into basic blocks, and find the registers that are live between them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.syntax import FunctionBody, Instruction, Label, Name

_ENDS_BLOCK = ("bra", "brx", "ret", "exit", "trap")


@dataclass
class BasicBlock:
    """Instructions that run straight through. `successors` are indices into the function's blocks."""

    labels: list[str] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    starts_loop: bool = False
    live_in: set[str] = field(default_factory=set)
    live_out: set[str] = field(default_factory=set)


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
    indices = {label: index for index, block in enumerate(blocks) for label in block.labels}
    for index, block in enumerate(blocks):
        block.successors = [
            indices[label] for label in _branch_targets(block, body.targets) if label in indices
        ]
        for successor in block.successors:
            blocks[successor].starts_loop |= successor <= index
        last = block.instructions[-1:]
        if index + 1 < len(blocks) and (not last or last[0].guard or last[0].opcode not in _ENDS_BLOCK):
            block.successors.append(index + 1)
    _compute_liveness(blocks)
    return blocks


def _branch_targets(block: BasicBlock, tables: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    for instruction in block.instructions[-1:]:
        if instruction.opcode in ("bra", "brx"):
            for operand in instruction.operands:
                if isinstance(operand, Name):
                    yield from tables.get(operand.name, (operand.name,))


def _compute_liveness(blocks: Sequence[BasicBlock]) -> None:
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


def only_use(block: BasicBlock, definition: int) -> int | None:
    """Return the index of the one instruction that reads the result of the instruction at `definition`.

    Return None if the result is never read, is read more than once, or may be read outside the block.
    """
    (result,) = written_by(block.instructions[definition])
    uses: list[int] = []
    for index in range(definition + 1, len(block.instructions)):
        instruction = block.instructions[index]
        uses += [index] * read_by(instruction).count(result)
        if len(uses) > 1:
            return None
        if result in written_by(instruction):
            return uses[0] if uses and not instruction.guard else None
    return uses[0] if uses and result not in block.live_out else None
