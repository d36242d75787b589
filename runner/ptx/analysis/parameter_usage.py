"""Sees in a kernel's PTX what it does with each parameter, which its signature does not tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from specrun.dtypes import SCALARS, DType
from specrun.ptx.parser import parse
from specrun.ptx.syntax import Address, Function, Instruction, Operand, PtxError, PtxModule, names_in

# Where a value may have come from: a parameter by its index, `%tid.x` and the like, or memory.
Origin = int | str
_MEMORY = "memory"
_LOADS = ("ld", "ldu", "atom", "tex", "tld4", "suld")
_NO_RESULT = ("st", "red", "sust", "bra", "bar", "barrier", "call", "cp", "prefetch")
_KEEP_A_POINTER = ("mov", "cvta", "add", "sub", "selp")


@dataclass
class Use:
    """What becomes of one parameter. `stored_by` are the origins of the addresses that it is written at."""

    read: bool = False
    written: bool = False
    atomic: bool = False
    element: DType | None = None
    stored_by: set[Origin] = field(default_factory=set)
    indexes: bool = False
    compared: bool = False
    bounds_axes: set[str] = field(default_factory=set)
    image_axes: int = 0


@dataclass
class Usage:
    """`axes` are those of x, y and z that the kernel looks at. `constants` are symbols with no value."""

    uses: dict[int, Use] = field(default_factory=lambda: defaultdict(Use))
    axes: str = "x"
    uses_threads: bool = True
    uses_blocks: bool = True
    dynamic_shared: bool = False
    constants: tuple[str, ...] = ()


def usage_of(ptx: str | None, symbol: str) -> Usage:
    """With no PTX to read, the usage of a kernel that does nothing that can be seen."""
    try:
        program = parse(ptx) if ptx else None
        return _Flow(program.functions[symbol]).usage(program) if program else Usage()
    except (PtxError, KeyError):
        return Usage()


class _Flow:
    """Follows values from instruction to instruction, in no order, until nothing more is learnt."""

    def __init__(self, function: Function) -> None:
        self._instructions = list(function.body.instructions) if function.body else []
        self._origins: dict[str, set[Origin]] = defaultdict(set)
        self._pointers: dict[str, set[int]] = defaultdict(set)
        for index, parameter in enumerate(function.parameters):
            self._origins[parameter.name].add(index)
            self._pointers[parameter.name].add(index)
        self._names = {name for each in self._instructions for name in _names(each.operands)}
        for name in self._names:
            if name.startswith(("%tid.", "%ctaid.")):
                self._origins[name].add(name)
        while sum(map(self._spread, self._instructions)):
            pass

    def _spread(self, instruction: Instruction) -> bool:
        if instruction.opcode in _NO_RESULT or not instruction.operands:
            return False
        sources, from_parameter = instruction.operands[1:], "param" in instruction.modifiers
        origins = {_MEMORY} if instruction.opcode in _LOADS and not from_parameter else self._from(sources)
        keeps = from_parameter or instruction.opcode in _KEEP_A_POINTER
        pointers = self._bases(sources) if keeps else set()
        grew = False
        for name in names_in(instruction.operands[0]):
            grew |= not (origins <= self._origins[name] and pointers <= self._pointers[name])
            self._origins[name] |= origins
            self._pointers[name] |= pointers
        return grew

    def _from(self, operands: Iterable[Operand]) -> set[Origin]:
        return {origin for name in _names(operands) for origin in self._origins[name]}

    def _bases(self, operands: Iterable[Operand]) -> set[int]:
        return {index for name in _names(operands) for index in self._pointers[name]}

    def usage(self, program: PtxModule) -> Usage:
        variables = [variable for name, variable in program.variables.items() if name in self._names]
        last_axis = max(
            (name[-1] for name in self._names if name.startswith(("%tid.", "%ctaid."))), default="x"
        )
        usage = Usage(
            axes="xyz"[: "xyz".index(last_axis) + 1],
            uses_threads=any(name.startswith("%tid.") for name in self._names),
            uses_blocks=any(name.startswith("%ctaid.") for name in self._names),
            dynamic_shared=any(variable.extern and variable.space == "shared" for variable in variables),
            constants=tuple(each.name for each in variables if each.space == "const" and not each.initial),
        )
        for instruction in self._instructions:
            if instruction.opcode == "setp":
                self._note_comparison(instruction.operands[1:3], usage)
            elif "param" not in instruction.modifiers:
                self._note_access(instruction, usage)
        return usage

    def _note_comparison(self, sides: tuple[Operand, ...], usage: Usage) -> None:
        first, second = (self._from([side]) for side in sides)
        for bound, other in ((first, second), (second, first)):
            for origin in bound:
                if isinstance(origin, int):
                    usage.uses[origin].compared = True
                    usage.uses[origin].bounds_axes |= set() if _axes(bound) else _axes(other)

    def _note_access(self, instruction: Instruction, usage: Usage) -> None:
        for address in (operand for operand in instruction.operands if isinstance(operand, Address)):
            origins = self._from([address])
            for index in (origin for origin in origins if isinstance(origin, int)):
                usage.uses[index].indexes = True
            for index in self._pointers[address.base or ""]:
                use, opcode = usage.uses[index], instruction.opcode
                use.read |= opcode in (*_LOADS, "cp")
                use.atomic |= opcode in ("atom", "red")
                use.element = use.element or _element(instruction)
                use.image_axes = next(
                    (int(word[0]) for word in instruction.modifiers if word in ("1d", "2d", "3d")), 0
                )
                if opcode in ("st", "atom", "red", "sust"):
                    use.written = True
                    use.stored_by |= origins


def _names(operands: Iterable[Operand]) -> list[str]:
    return [name for operand in operands for name in names_in(operand)]


def _axes(origins: set[Origin]) -> set[str]:
    return {origin[-1] for origin in origins if isinstance(origin, str) and origin != _MEMORY}


def _element(instruction: Instruction) -> DType | None:
    word = instruction.modifiers[-1] if instruction.modifiers else ""
    return SCALARS.get(word if word.startswith("f") else f"i{word[1:]}")
