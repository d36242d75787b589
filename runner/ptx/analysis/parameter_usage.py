"""Infer from a kernel's PTX how it uses each parameter, which its signature does not show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from specrun.dtypes import SCALARS, DType
from specrun.ptx.analysis.def_use import POINTER_ARITHMETIC, source_operands, written_by
from specrun.ptx.parser import parse
from specrun.ptx.syntax import Address, Function, Instruction, Operand, PtxError, PtxModule, names_in

# Where a value may have come from: a parameter by its index, `%tid.x` and the like, or memory.
Origin = int | str
MEMORY = "memory"
_LOADS = ("ld", "ldu", "atom", "tex", "tld4", "suld")


@dataclass
class ParameterUse:
    """How a kernel uses one parameter.

    `stored_by` are the values that the addresses of its stores depend on, and `indexed_by` those of all its
    accesses. `indexes` means that it is part of an address.
    `bounds_axes` are the axes whose thread or block index it is compared with. `multiplied_by` are the
    indices, `%ctaid.x` and perhaps `%tid.x`, of the row number that it is multiplied by as a row's length.
    """

    read: bool = False
    written: bool = False
    atomic: bool = False
    element: DType | None = None
    stored_by: set[Origin] = field(default_factory=set)
    indexed_by: set[Origin] = field(default_factory=set)
    indexes: bool = False
    compared: bool = False
    bounds_axes: set[str] = field(default_factory=set)
    multiplied_by: set[Origin] = field(default_factory=set)
    image_axes: int = 0


@dataclass
class KernelUsage:
    """How a kernel uses its parameters (`uses`, by index), its grid and its module's variables.

    `axes` are those of x, y and z that it reads. `constants` are the `__constant__` variables that it reads
    and that have no initial value.
    """

    uses: dict[int, ParameterUse] = field(default_factory=lambda: defaultdict(ParameterUse))
    axes: str = "x"
    uses_threads: bool = True
    uses_blocks: bool = True
    dynamic_shared: bool = False
    shuffles: bool = False
    has_barriers: bool = False
    constants: tuple[str, ...] = ()


def usage_of(ptx: str | None, symbol: str) -> KernelUsage:
    """Analyze the kernel `symbol`. If there is no PTX, or it cannot be parsed, return the defaults."""
    try:
        module = parse(ptx) if ptx else None
        return _ParameterTracer(module.functions[symbol]).usage(module) if module else KernelUsage()
    except (PtxError, KeyError):
        return KernelUsage()


class _ParameterTracer:
    """Propagates parameters through the instructions, in any order, up to a fixed point."""

    def __init__(self, function: Function) -> None:
        self._instructions = function.instructions
        self._origins: dict[str, set[Origin]] = defaultdict(set)
        self._pointers: dict[str, set[int]] = defaultdict(set)
        for index, parameter in enumerate(function.parameters):
            self._origins[parameter.name].add(index)
            self._pointers[parameter.name].add(index)
        self._names = {name for each in self._instructions for name in names_in(*each.operands)}
        for name in self._names:
            if name.startswith(("%tid.", "%ctaid.")):
                self._origins[name].add(name)
        while sum(map(self._propagate, self._instructions)):
            pass

    def _propagate(self, instruction: Instruction) -> bool:
        sources, from_parameter = source_operands(instruction), "param" in instruction.modifiers
        origins = (
            {MEMORY} if instruction.opcode in _LOADS and not from_parameter else self._origins_of(sources)
        )
        keeps = from_parameter or instruction.opcode in POINTER_ARITHMETIC
        pointers = self._pointers_of(sources) if keeps else set()
        grew = False
        for name in written_by(instruction):
            grew |= not (origins <= self._origins[name] and pointers <= self._pointers[name])
            self._origins[name] |= origins
            self._pointers[name] |= pointers
        return grew

    def _origins_of(self, operands: Iterable[Operand]) -> set[Origin]:
        return {origin for name in names_in(*operands) for origin in self._origins[name]}

    def _pointers_of(self, operands: Iterable[Operand]) -> set[int]:
        return {index for name in names_in(*operands) for index in self._pointers[name]}

    def usage(self, module: PtxModule) -> KernelUsage:
        variables = [variable for name, variable in module.variables.items() if name in self._names]
        last_axis = max(
            (name[-1] for name in self._names if name.startswith(("%tid.", "%ctaid."))), default="x"
        )
        usage = KernelUsage(
            axes="xyz"[: "xyz".index(last_axis) + 1],
            uses_threads=any(name.startswith("%tid.") for name in self._names),
            uses_blocks=any(name.startswith("%ctaid.") for name in self._names),
            dynamic_shared=any(variable.extern and variable.space == "shared" for variable in variables),
            shuffles=any(each.opcode == "shfl" for each in self._instructions),
            has_barriers=any(each.opcode in ("bar", "barrier") for each in self._instructions),
            constants=tuple(each.name for each in variables if each.space == "const" and not each.initial),
        )
        for instruction in self._instructions:
            if instruction.opcode == "setp":
                self._record_comparison(instruction.operands[1:3], usage)
            elif instruction.opcode in ("mul", "mad"):
                self._record_product(instruction.operands[1:3], usage)
            elif "param" not in instruction.modifiers:
                self._record_access(instruction, usage)
        return usage

    def _record_comparison(self, sides: tuple[Operand, ...], usage: KernelUsage) -> None:
        first, second = (self._origins_of([side]) for side in sides)
        for bound, other in ((first, second), (second, first)):
            for origin in bound:
                if isinstance(origin, int):
                    usage.uses[origin].compared = True
                    usage.uses[origin].bounds_axes |= set() if _axes(bound) else _axes(other)

    def _record_product(self, factors: tuple[Operand, ...], usage: KernelUsage) -> None:
        first, second = (self._origins_of([factor]) for factor in factors)
        for length, row in ((first, second), (second, first)):
            index = next(iter(length), None)
            if len(length) == 1 and isinstance(index, int) and "%ctaid.x" in row and index not in row:
                usage.uses[index].multiplied_by |= row & {"%ctaid.x", "%tid.x"}

    def _record_access(self, instruction: Instruction, usage: KernelUsage) -> None:
        for address in (operand for operand in instruction.operands if isinstance(operand, Address)):
            origins = self._origins_of([address])
            for index in (origin for origin in origins if isinstance(origin, int)):
                usage.uses[index].indexes = True
            for index in self._pointers[address.base or ""]:
                use, opcode = usage.uses[index], instruction.opcode
                use.indexed_by |= origins
                use.read |= opcode in (*_LOADS, "cp")
                use.atomic |= opcode in ("atom", "red")
                use.element = use.element or _element(instruction)
                use.image_axes = next(
                    (int(word[0]) for word in instruction.modifiers if word in ("1d", "2d", "3d")), 0
                )
                if opcode in ("st", "atom", "red", "sust"):
                    use.written = True
                    use.stored_by |= origins


def _axes(origins: set[Origin]) -> set[str]:
    return {origin[-1] for origin in origins if isinstance(origin, str) and origin != MEMORY}


def _element(instruction: Instruction) -> DType | None:
    word = instruction.modifiers[-1] if instruction.modifiers else ""
    return SCALARS.get(word if word.startswith("f") else f"i{word[1:]}")
