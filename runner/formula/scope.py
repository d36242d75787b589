"""The names that a formula can see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from specrun.dtypes import DType, Struct
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula

Number: TypeAlias = bool | int | float | complex
Value: TypeAlias = Number | str | list[Any] | NDArray[Any] | TypedArray | None
TypeAndShape: TypeAlias = tuple[DType, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Scope:
    """The names and types that a formula can use.

    `shape` is that of the target buffer, which `i` and `index(k)` range over. `final` and `before` are the
    names as seen inside `final(x)` and `before(x)`. In a check, `lets` has the formulas of the `let` names,
    and `inputs` names the buffers that no kernel may change.

    The mappings may be lazy, and may have three more methods, each of which returns None for a name that it
    does not apply to. `describe(name)` returns a buffer's type and declared shape without making its data.
    `rows(name, start, stop)` makes only that flat range of a huge buffer. `strides(name)` returns a buffer's
    strides in device memory.
    """

    names: Mapping[str, Any]
    structs: Mapping[str, Struct] = field(default_factory=dict)
    shape: tuple[int, ...] | None = None
    final: Mapping[str, Any] | None = None
    before: Mapping[str, Any] | None = None
    lets: Mapping[str, Formula] = field(default_factory=dict)
    inputs: frozenset[str] = frozenset()

    def with_names(self, names: Mapping[str, Any]) -> Scope:
        """Return a scope with more names, such as a loop's. They hide existing ones of the same spelling."""
        chained = _ChainedNames(names, self.names)
        return Scope(chained, self.structs, self.shape, self.final, self.before, self.lets, self.inputs)

    def with_shape(self, shape: tuple[int, ...] | None) -> Scope:
        return Scope(self.names, self.structs, shape, self.final, self.before, self.lets, self.inputs)

    def describe(self, name: str) -> TypeAndShape | None:
        return _describe(self.names, name)

    def rows(self, name: str, start: int, stop: int) -> TypedArray | None:
        return _rows(self.names, name, start, stop)

    def strides(self, name: str) -> tuple[int, ...] | None:
        return _strides(self.names, name)


def _describe(names: Mapping[str, Any], name: str) -> TypeAndShape | None:
    describe = getattr(names, "describe", None)
    return describe(name) if describe else None


def _rows(names: Mapping[str, Any], name: str, start: int, stop: int) -> TypedArray | None:
    rows = getattr(names, "rows", None)
    return rows(name, start, stop) if rows else None


def _strides(names: Mapping[str, Any], name: str) -> tuple[int, ...] | None:
    strides = getattr(names, "strides", None)
    return strides(name) if strides else None


class _ChainedNames(Mapping[str, Any]):
    """Two mappings of names, where `top` hides `bottom`."""

    def __init__(self, top: Mapping[str, Any], bottom: Mapping[str, Any]) -> None:
        self.top, self.bottom = top, bottom

    def __getitem__(self, name: str) -> Any:
        try:
            return self.top[name]
        except KeyError:
            return self.bottom[name]

    def __contains__(self, name: object) -> bool:
        return name in self.top or name in self.bottom

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys((*self.top, *self.bottom)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def describe(self, name: str) -> TypeAndShape | None:
        return _describe(self.top, name) or _describe(self.bottom, name)

    def rows(self, name: str, start: int, stop: int) -> TypedArray | None:
        return _rows(self.top if name in self.top else self.bottom, name, start, stop)

    def strides(self, name: str) -> tuple[int, ...] | None:
        return _strides(self.top if name in self.top else self.bottom, name)
