"""Products of rows of A and columns of B that are stored in host memory, for `mma.sp` and `wgmma`.

A row or a column is called a line. It is first gathered as bytes in the order of k, and then decoded to terms
of eight bytes each. A sparse A stores half of each row, and its metadata says which terms of B those meet.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from specrun.devices.cpu.codegen.ir import I32, I64, Type, Value, integer
from specrun.devices.cpu.isa.arithmetic.formats import FORMATS
from specrun.devices.cpu.isa.arithmetic.packed import join, split
from specrun.devices.cpu.isa.matrix import dots
from specrun.devices.cpu.isa.matrix.fragments import Fragment, shape_of
from specrun.devices.cpu.isa.matrix.products import MatrixProduct
from specrun.devices.cpu.lowering.op import Op

TERM_SIZE = 8


@dataclass(frozen=True)
class LineProduct:
    """How one element of D follows from two lines. `dense` is the product of the terms that A stores."""

    dense: MatrixProduct
    is_sparse: bool

    @property
    def row_size(self) -> int:
        """The bytes of a row of A."""
        return self.dense.a.shape[2] * self.dense.a.bits // 8

    @property
    def column_size(self) -> int:
        return self.row_size << self.is_sparse

    @property
    def unit(self) -> Type:
        """The bits of a line that make one term. Sparse integers are picked a byte at a time."""
        if self.dense.a.type in FORMATS:
            return integer(self.dense.a.bits)
        return integer(8 if self.is_sparse else 32)

    def terms_in(self, size: int) -> int:
        return 8 * size // self.unit.bits

    def decode(self, type: str, source: Value, size: int, terms: Value, negates: bool = False) -> None:
        """Decode `size` bytes of one or more lines of this element type."""
        with source.code.repeat(self.terms_in(size)) as index:
            term = source.at(index * (self.unit.bits // 8)).load(self.unit)
            if type in FORMATS:
                term = dots.decode(
                    term ^ negates << self.unit.bits - 1,
                    FORMATS[type],
                    "mma_async" not in self.dense.modifiers,
                )
            terms.at(index * TERM_SIZE).store(term)

    def metadata(self, register_of: Callable[[Value], Value], row: Value, selector: int) -> Value:
        """Collect the metadata of one of a warp's 16 rows, given the metadata register of each lane."""
        first, half, count = (row & 7) * 4, row >> 3, self.row_size // 16
        if self.unit.bits == 8:
            parts = [register_of(first + 2 * (selector + part) + half) for part in range(count)]
        else:
            words = (register_of(first + selector * count + part) for part in range(count))
            parts = [split(word >> half * 16, 16)[0] for word in words]
        return join(parts).resize(I64)

    def element(self, row: Value, column: Value, metadata: Value, addend: Value) -> Value:
        """Return the dot product of two decoded lines, plus an element of C."""
        type = I64 if self.dense.a.type in FORMATS else self.unit
        pairs = [
            (row.at(k * TERM_SIZE).load(type), column.at(self._place(k, metadata) * TERM_SIZE).load(type))
            for k in range(self.terms_in(self.row_size))
        ]
        return self.dense.dot(pairs, addend)

    def _place(self, k: int, metadata: Value) -> Value | int:
        """Which term of a column the kth stored term of a row meets."""
        if not self.is_sparse:
            return k
        if self.unit == I32:
            return (metadata >> 4 * k + 1 & 1) + 2 * k
        return (metadata >> 2 * k & 3) + 4 * (k // 2)


def line_product(op: Op) -> LineProduct:
    """The product that one warp computes for an instruction, eight columns at a time."""
    is_sparse = op.has("sp", "sp::ordered_metadata")
    d_type, a_type, b_type = op.types[:3]
    shape = (16, 8, shape_of(op)[2] >> is_sparse)
    d, a, b = (Fragment(*each, shape, False) for each in zip("cab", (d_type, a_type, b_type), strict=True))
    modifiers = frozenset(op.modifiers) & {"satfinite", "and", "mma_async"}
    return LineProduct(MatrixProduct(d, a, b, d, modifiers), is_sparse)
