"""Which lane and register of a warp holds each element of a matrix."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I8, I32, Value
from specrun.devices.cpu.isa.arithmetic.packed import join, split
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.ptx.syntax import TYPE_BITS
from specrun.target import WARP_SIZE

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op


LAYOUT = "row|col"
WMMA_SHAPES = "m16n16k16|m32n8k16|m8n32k16"


@dataclass(frozen=True)
class Fragment:
    """The layout of a matrix across a warp's registers. `role` is "a", "b" or "c"; D has the layout of C.

    `is_fourfold` marks the f16 `mma.m8n8k4`, in which a warp computes four products. Their rows and columns
    are numbered consecutively, and only for that shape does `column_major` change the layout.
    """

    role: str
    type: str
    shape: tuple[int, int, int]
    is_wmma: bool
    column_major: bool = False
    is_fourfold: bool = False

    @property
    def bits(self) -> int:
        return TYPE_BITS[self.type]

    @property
    def extent(self) -> tuple[int, int]:
        m, n, k = self.shape
        return {"a": (m, k), "b": (k, n), "c": (m, n)}[self.role]

    @property
    def register_type(self) -> str:
        return self.type if self.type in ("f32", "f64") else "b32"

    @property
    def per_register(self) -> int:
        return max(1, 32 // self.bits)

    @property
    def count(self) -> int:
        """How many different elements a lane holds."""
        rows, columns = self.extent
        return rows * columns * (4 if self.is_fourfold else 1) // WARP_SIZE

    @property
    def registers(self) -> int:
        """The number of registers. `wmma` always uses eight for an f16 A or B, and fills them with copies."""
        if self.is_wmma and self.type == "f16" and self.role != "c":
            return 8
        return self.count // self.per_register

    def position(self, lane: int, element: int) -> tuple[int, int]:
        """The row and column of a lane's element."""
        if self.is_fourfold:
            return self._fourfold_position(lane, element)
        m, n, k = self.shape
        if m < n:
            # The tensor core has no such shape, so it computes the transposed product.
            swapped = replace(self, role={"a": "b", "b": "a", "c": "c"}[self.role], shape=(n, m, k))
            column, row = swapped.position(lane, element)
            return row, column
        group, member = divmod(lane, 4)
        halves = min(m // 8, 2)
        if self.role == "c":
            tile, half = divmod(element // 2, halves)
            across, down = divmod(tile, max(1, m // 16))
            return 16 * down + 8 * half + group, 8 * across + 2 * member + element % 2
        register, inside = divmod(element, self.per_register)
        steps = k // (4 * self.per_register)
        if self.role == "b":
            tile, step = divmod(register, steps)
            return (4 * step + member) * self.per_register + inside, 8 * tile + group
        rest, half = divmod(register, halves)
        tile, step = divmod(rest, steps)
        return 16 * tile + 8 * half + group, (4 * step + member) * self.per_register + inside

    def _fourfold_position(self, lane: int, element: int) -> tuple[int, int]:
        first, member = 8 * (lane // 4 % 4), lane % 4
        half = first + 4 * (lane // 16)
        if self.role == "a":
            return (half + element, member) if self.column_major else (half + member, element)
        if self.role == "b":
            return (element, half + member) if self.column_major else (member, half + element)
        if self.type == "f16":
            return half + member, first + element
        return half + (lane & 1) + (element & 2), first + (element & 5) + (lane & 2)

    def locate(self, lane: Value, element: Value) -> tuple[Value, Value]:
        """Emit IR that computes `position` at run time."""
        numbers = [
            number
            for each in range(WARP_SIZE)
            for start in range(self.count)
            for number in self.position(each, start)
        ]
        entry = lane.code.table(I8, numbers).at((lane * self.count + element) * 2)
        return entry.load(I8).resize(I32), entry.at(1).load(I8).resize(I32)

    def read(self, op: Op, place: int) -> list[Value]:
        registers = op.read_vector(place, self.register_type)
        if len(registers) != self.registers:
            raise Unsupported(f"Its {self.role.upper()} takes {self.registers} registers.")
        return registers[: self.count // self.per_register]

    def elements(self, registers: Sequence[Value]) -> list[Value]:
        if self.bits >= 32:
            return list(registers)
        return [part for word in registers for part in split(word, self.bits)]

    def packed(self, elements: list[Value]) -> list[Value]:
        step = self.per_register
        return [join(elements[start : start + step]) for start in range(0, len(elements), step)]


def shape_of(op: Op) -> tuple[int, int, int]:
    m, n, k = next(
        filter(None, (re.fullmatch(r"m(\d+)n(\d+)k(\d+)", word) for word in op.modifiers))
    ).groups()
    return int(m), int(n), int(k)
