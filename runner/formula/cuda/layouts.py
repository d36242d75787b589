"""Where the values of a view lie in their buffer, worked out with no data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from specrun.dtypes import Scalar, Struct, base_type
from specrun.formula.evaluation.interpreter import stand_in
from specrun.formula.library import indexing
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import Description
from specrun.values import TypedArray


@dataclass(frozen=True)
class Layout:
    """`offset` and `strides` count bytes."""

    type: Scalar | Struct
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, description: Description) -> Layout:
        data = stand_in(description)
        return cls(data.type, data.array.shape, dense_strides(data.array.shape, data.type.size))

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape, self.type.size)
        return all(
            length == 1 or a == b for length, a, b in zip(self.shape, self.strides, dense, strict=True)
        )

    def index(self, keys: Sequence[Any]) -> Layout:
        """The view for whole numbers, slices, None and `...`."""
        indexing.index(self._stand_in(), keys)  # refuses what lies beyond the buffer
        if not any(key is Ellipsis for key in keys):
            keys = [*keys, Ellipsis]
        spare = len(self.shape) - sum(key is not None and key is not Ellipsis for key in keys)
        axes = iter(zip(self.shape, self.strides, strict=True))
        kept, offset = [], self.offset
        for key in keys:
            if key is None or key is Ellipsis:
                kept += [(1, 0)] if key is None else [next(axes) for _ in range(spare)]
                continue
            length, stride = next(axes)
            picked = range(length)[key]
            offset += stride * (picked.start if isinstance(picked, range) else picked)
            if isinstance(picked, range):
                kept.append((len(picked), stride * picked.step if len(picked) > 1 else 0))
        return Layout(self.type, tuple(axis[0] for axis in kept), tuple(axis[1] for axis in kept), offset)

    def attribute(self, name: str) -> Layout:
        """The view for a field, a lane or `.T`."""
        if isinstance(self.type, Struct) and (field := self.type.field(name)):
            base, lanes = base_type(field.type), field.type.storage.shape
            strides = self.strides + dense_strides(lanes, base.size)
            return Layout(base, self.shape + lanes, strides, self.offset + field.offset)
        if name == "T":
            return Layout(self.type, self.shape[::-1], self.strides[::-1], self.offset)
        if name in ("real", "imag"):
            raise FormulaError(f"a kernel's formula has no `.{name}`", f"Write `{name}(z)`.")
        indexing.attribute(self._stand_in(), name)  # refuses all but a lane
        return self.index([Ellipsis, indexing.COMPONENTS.index(name)])

    def _stand_in(self) -> TypedArray:
        return stand_in((self.type, self.shape))


def dense_strides(shape: tuple[int, ...], size: int = 1) -> tuple[int, ...]:
    return tuple(size * prod(shape[axis + 1 :]) for axis in range(len(shape)))
