"""Compute where the elements of a view are located in their buffer, without any data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from specrun.dtypes import Scalar, Struct, base_type, dense_strides
from specrun.formula.evaluation.interpreter import placeholder_array
from specrun.formula.library import indexing
from specrun.formula.parsing.nodes import FormulaError
from specrun.formula.scope import TypeAndShape
from specrun.values import TypedArray


@dataclass(frozen=True)
class ViewLayout:
    """The element type, shape and strides of a view. `offset` and `strides` are in bytes."""

    type: Scalar | Struct
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, description: TypeAndShape) -> ViewLayout:
        data = placeholder_array(description)
        return cls(data.type, data.array.shape, dense_strides(data.array.shape, data.type.size))

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape, self.type.size)
        return all(
            length == 1 or a == b for length, a, b in zip(self.shape, self.strides, dense, strict=True)
        )

    def index(self, keys: Sequence[Any]) -> ViewLayout:
        """Return the layout after indexing with integers, slices, None and `...`."""
        indexing.index(self._placeholder(), keys)  # raises if an index is out of range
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
        return ViewLayout(self.type, tuple(axis[0] for axis in kept), tuple(axis[1] for axis in kept), offset)

    def attribute(self, name: str) -> ViewLayout:
        """Return the layout of a struct's field, a vector's component or `.T`."""
        if isinstance(self.type, Struct) and (field := self.type.field(name)):
            base, components = base_type(field.type), field.type.storage.shape
            strides = self.strides + dense_strides(components, base.size)
            return ViewLayout(base, self.shape + components, strides, self.offset + field.offset)
        if name == "T":
            return ViewLayout(self.type, self.shape[::-1], self.strides[::-1], self.offset)
        if name in ("real", "imag"):
            raise FormulaError(f"a kernel's formula has no `.{name}`", f"Write `{name}(z)`.")
        indexing.attribute(self._placeholder(), name)  # raises unless it is a vector's component
        return self.index([Ellipsis, indexing.COMPONENTS.index(name)])

    def _placeholder(self) -> TypedArray:
        return placeholder_array((self.type, self.shape))
