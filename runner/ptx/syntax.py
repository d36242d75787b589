"""The syntax tree of a PTX module.

Names that a nested `{ }` block declares get a suffix such as `@3`, so each is unique in its function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

TYPE_BITS: Mapping[str, int] = {
    **{f"{kind}{bits}": bits for kind in "bsu" for bits in (8, 16, 32, 64)},
    **{"pred": 1, "b1": 1, "s2": 2, "u2": 2, "s4": 4, "u4": 4, "b128": 128, "s16x2": 32, "u16x2": 32},
    **{"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "tf32": 32, "f32": 32, "f32x2": 64, "f64": 64},
    **{"e4m3": 8, "e5m2": 8, "e4m3x2": 16, "e5m2x2": 16, "texref": 64, "samplerref": 64, "surfref": 64},
}


class PtxError(Exception):
    """A syntax error in PTX, with its line."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message, line)
        self.message, self.line = message, line


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, function or label, as in `%r1`, `%tid.x`, `!%p`, `table+8` or the sink `_`."""

    name: str
    negated: bool = False
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Integer:
    """An integer constant."""

    value: int


@dataclass(frozen=True, slots=True)
class Float:
    """A float constant, as its bit pattern. `0f` literals have 32 bits, and `0d` and decimal ones 64."""

    pattern: int
    bits: int


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`. A texture or surface access has its sampler and coordinates in `rest`."""

    base: str | None
    offset: int = 0
    rest: tuple[Operand, ...] = ()


@dataclass(frozen=True, slots=True)
class Vector:
    """`{a, b}`, or the `(a, b)` of a call."""

    items: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two destinations: `d|p`."""

    first: Operand
    second: Operand


Operand = Name | Integer | Float | Address | Vector | Pair


def names_in(*operands: Operand) -> Iterator[str]:
    """Yield every name that occurs in these operands, in order."""
    for operand in operands:
        match operand:
            case Name(name):
                yield name
            case Address(base, _, rest):
                yield from (base, *names_in(*rest)) if base else names_in(*rest)
            case Vector(items):
                yield from names_in(*items)
            case Pair(first, second):
                yield from names_in(first, second)


@dataclass(frozen=True, slots=True)
class Location:
    """The source position of a `.loc`.

    `file` is a key of `PtxModule.files`. `inlined_at` is the call that was inlined to give this code.
    """

    file: int
    line: int
    column: int
    inlined_at: Location | None = None


@dataclass(frozen=True, slots=True)
class Instruction:
    """One instruction, such as `@p ld.global.f32 a, [b];`.

    `span` is its start and end in the module's text, from its guard to just after its semicolon.
    """

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Name | None = None
    line: int = 0
    location: Location | None = None
    span: tuple[int, int] = (0, 0)

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))


@dataclass(frozen=True, slots=True)
class Label:
    """A branch target."""

    name: str


@dataclass(frozen=True, slots=True)
class AddressOf:
    """An address in an initializer. With a `mask`, only the byte that the mask selects."""

    name: str
    offset: int = 0
    mask: int = 0


Initial = Integer | Float | AddressOf


@dataclass(frozen=True)
class Variable:
    """A declaration in any state space. `initial` is flat, and a `shape` of `(0,)` stands for `[]`."""

    name: str
    space: str
    type: str
    components: int = 1
    shape: tuple[int, ...] = ()
    align: int = 1
    extern: bool = False
    pointer: bool = False
    initial: tuple[Initial, ...] = ()
    line: int = 0

    @property
    def size(self) -> int:
        return -(-TYPE_BITS[self.type] // 8) * self.components * prod(self.shape)


@dataclass(frozen=True)
class FunctionBody:
    """The statements and local declarations of a function.

    `registers` has only those that are used. `targets` are the `.branchtargets` lists, by their labels.
    """

    statements: tuple[Instruction | Label, ...]
    registers: Mapping[str, Variable]
    variables: Mapping[str, Variable]
    targets: Mapping[str, tuple[str, ...]]

    @property
    def instructions(self) -> Iterator[Instruction]:
        return (statement for statement in self.statements if isinstance(statement, Instruction))


@dataclass(frozen=True)
class Function:
    """A kernel or a device function. `directives` are `.maxntid` and the like, keyed without the dot."""

    name: str
    is_kernel: bool
    parameters: tuple[Variable, ...]
    results: tuple[Variable, ...]
    directives: Mapping[str, tuple[int, ...]]
    line: int
    read_body: Callable[[], FunctionBody] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def body(self) -> FunctionBody | None:
        """None for a function that is only declared. It is parsed on first use, and may raise `PtxError`."""
        return self.read_body() if self.read_body else None

    @property
    def instructions(self) -> list[Instruction]:
        return list(self.body.instructions) if self.body else []


@dataclass(frozen=True)
class PtxModule:
    """A parsed module. `files` maps each `.file` number to its path."""

    version: tuple[int, int]
    target: tuple[str, ...]
    address_size: int
    files: Mapping[int, str]
    variables: Mapping[str, Variable]
    functions: Mapping[str, Function]
