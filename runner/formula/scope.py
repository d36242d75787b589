"""The names that a formula can see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import NDArray

from specrun.dtypes import DType, Struct
from specrun.values import TypedArray

Number: TypeAlias = bool | int | float | complex
Value: TypeAlias = Number | str | list[Any] | NDArray[Any] | TypedArray | None
Description: TypeAlias = tuple[DType, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Scope:
    """`shape` is the target's, for `i` and `index(k)`. `final` and `before` serve `final(x)` and `before(x)`.

    The mappings may be lazy. One that has `describe(name)` tells a buffer's type and declared shape without
    making its data, or gives None for any other name. One that has `rows(name, start, stop)` makes just that
    flat range of a huge buffer, or gives None likewise.
    """

    names: Mapping[str, Any]
    structs: Mapping[str, Struct] = field(default_factory=dict)
    shape: tuple[int, ...] | None = None
    final: Mapping[str, Any] | None = None
    before: Mapping[str, Any] | None = None

    def with_names(self, names: Mapping[str, Any]) -> Scope:
        """A scope with more names, such as a loop's. They hide those of the same spelling."""
        return Scope(_Layered(names, self.names), self.structs, self.shape, self.final, self.before)

    def with_shape(self, shape: tuple[int, ...] | None) -> Scope:
        return Scope(self.names, self.structs, shape, self.final, self.before)

    def describe(self, name: str) -> Description | None:
        return _describe(self.names, name)

    def rows(self, name: str, start: int, stop: int) -> TypedArray | None:
        return _rows(self.names, name, start, stop)


def _describe(names: Mapping[str, Any], name: str) -> Description | None:
    describe = getattr(names, "describe", None)
    return describe(name) if describe else None


def _rows(names: Mapping[str, Any], name: str, start: int, stop: int) -> TypedArray | None:
    rows = getattr(names, "rows", None)
    return rows(name, start, stop) if rows else None


class _Layered(Mapping[str, Any]):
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

    def describe(self, name: str) -> Description | None:
        return _describe(self.top, name) or _describe(self.bottom, name)

    def rows(self, name: str, start: int, stop: int) -> TypedArray | None:
        return _rows(self.top if name in self.top else self.bottom, name, start, stop)
