"""Fuse a `mul` into the one `add` or `sub` that uses it, as ptxas does if neither has a rounding mode."""

from __future__ import annotations

from dataclasses import replace

from specrun.ptx.analysis.control_flow import BasicBlock, only_use
from specrun.ptx.syntax import Instruction, Name, Operand, Variable

_REGISTER_TYPES = {"f32": "f32", "f64": "f64", "f16": "b16", "bf16": "b16", "f16x2": "b32", "bf16x2": "b32"}


def fuse(block: BasicBlock, registers: dict[str, Variable]) -> None:
    """Rewrite a basic block.

    The factors are copied to new registers, because theirs may change before the sum.
    """
    replacements: dict[int, list[Instruction]] = {}
    for index, instruction in enumerate(block.instructions):
        if instruction.opcode != "mul" or not _is_plain(instruction) or "sat" in instruction.modifiers:
            continue
        use = only_use(block, index)
        if use is not None and use not in replacements and _can_take(block.instructions[use], instruction):
            replacements[index], replacements[use] = _fused(instruction, block.instructions[use], registers)
    block.instructions = [
        new for index, old in enumerate(block.instructions) for new in replacements.get(index, [old])
    ]


def _is_plain(instruction: Instruction) -> bool:
    *settings, type = instruction.modifiers or ("",)
    is_whole = len(instruction.operands) == 3 and isinstance(instruction.operands[0], Name)
    return (
        is_whole and type in _REGISTER_TYPES and not instruction.guard and {"ftz", "sat"}.issuperset(settings)
    )


def _can_take(addition: Instruction, product: Instruction) -> bool:
    if addition.opcode not in ("add", "sub") or not _is_plain(addition):
        return False
    is_alike = set(addition.modifiers) - {"sat"} == set(product.modifiers)
    return is_alike and product.operands[0] in addition.operands[1:]


def _fused(
    product: Instruction, addition: Instruction, registers: dict[str, Variable]
) -> tuple[list[Instruction], list[Instruction]]:
    holder = _REGISTER_TYPES[product.modifiers[-1]]
    a, b, c = (Name(f"{role}@{product.span[0]}") for role in "abc")
    registers.update({name.name: Variable(name.name, "reg", holder) for name in (a, b, c)})
    is_first = addition.operands[1] == product.operands[0]
    subtracts = addition.opcode == "sub"

    def copy(model: Instruction, target: Name, source: Operand, negate: bool) -> Instruction:
        opcode, modifiers = ("neg", product.modifiers[-1:]) if negate else ("mov", (holder,))
        return replace(model, opcode=opcode, modifiers=modifiers, operands=(target, source))

    factors = [
        copy(product, a, product.operands[1], subtracts and not is_first),
        copy(product, b, product.operands[2], False),
    ]
    addend = copy(addition, c, addition.operands[2 if is_first else 1], subtracts and is_first)
    operands = (addition.operands[0], a, b, c)
    return factors, [
        addend,
        replace(addition, opcode="fma", modifiers=("rn", *addition.modifiers), operands=operands),
    ]
