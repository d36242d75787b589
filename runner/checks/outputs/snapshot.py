"""The contents of a case at one moment, and the parts of them that a check names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, HostArray
from specrun.data.buffers import Item
from specrun.data.contents import Contents
from specrun.data.recipes import FillRecipe
from specrun.dtypes import DType, Scalar, Struct, VectorType, base_type, leaves
from specrun.formula.scope import Scope
from specrun.target import Target
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.formula.evaluation.views import View

_MOST_LANES = 64


@dataclass(frozen=True, eq=False)
class FieldView:
    """One scalar field of a buffer or of a view: `y`, `y[16:48]`, `p.mass`.

    `layout` lies over `root` as the values lie over the buffer's bytes, unless an index array picked them.
    """

    name: str
    item: Item
    column: ChunkedArray
    layout: NDArray[Any]
    root: NDArray[Any]

    @property
    def lanes(self) -> int:
        """How many values in a row belong to one element of the buffer."""
        lanes = 1
        if isinstance(self.item.type, Scalar):
            return lanes
        for length, stride in zip(self.layout.shape[::-1], self.layout.strides[::-1], strict=True):
            if length > 1 and abs(stride) >= self.item.type.size:
                break
            lanes *= length
        return lanes if 0 < lanes <= _MOST_LANES else 1

    def place(self, flat: int) -> tuple[tuple[int, ...], str]:
        """Where a value lies in the buffer, and how that is written after the buffer's name."""
        index = tuple(int(axis) for axis in np.unravel_index(flat, self.layout.shape))
        if not np.may_share_memory(self.layout, self.root):
            return index, f"{list(index)} of `{self.name}`"
        offset = offset_in(self.root, self.layout) + sum(map(int.__mul__, index, self.layout.strides))
        return _place(VectorType("", self.item.type, self.item.shape, 1, ""), offset)


@dataclass(frozen=True, eq=False)
class BufferView:
    """A buffer or a view of it, as one part for each scalar field."""

    name: str
    type: Scalar | Struct
    shape: tuple[int, ...]
    parts: list[FieldView]

    @property
    def size(self) -> int:
        return sum(part.column.size for part in self.parts)


def offset_in(root: NDArray[Any], view: NDArray[Any]) -> int:
    return int(view.ctypes.data - root.ctypes.data)


def _place(dtype: DType, offset: int) -> tuple[tuple[int, ...], str]:
    if isinstance(dtype, Scalar):
        return (), ""
    if isinstance(dtype, VectorType):
        element, rest = divmod(offset, dtype.element.size)
        index = [int(axis) for axis in np.unravel_index(element, dtype.shape)]
        inner, text = _place(dtype.element, rest)
        return (*index, *inner), f"{index}{text}".replace("][", ", ")
    field = next(field for field in reversed(dtype.fields) if field.offset <= offset)
    inner, text = _place(field.type, offset - field.offset)
    return inner, f".{field.name}{text}"


def leaf_of(array: NDArray[Any], path: tuple[str, ...]) -> NDArray[Any]:
    for name in path:
        array = array[name]
    return array


def typed(item: Item, content: NDArray[Any]) -> TypedArray:
    storage = item.type.storage
    return TypedArray(base_type(item.type), content.view(storage.base).reshape(item.shape + storage.shape))


class Snapshot(Mapping[str, Any]):
    """Params, lets, and the contents of buffers and arrays, from now until the next launch."""

    def __init__(self, show: Callable[[str], Any], contents: Contents, target: Target) -> None:
        self.contents, self.target = contents, target
        self.items_by_name = contents.dataset.items
        self._show = show
        self._initial = contents.scope().names
        self._shown: dict[str, Any] = {}
        self._stand_ins: dict[str, NDArray[np.uint8]] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.items_by_name:
            return self._initial[name]
        if not isinstance(content := self.bytes(name), np.ndarray):
            content = self._shown[name] = content.get()
        return typed(self.items_by_name[name], content)

    def __contains__(self, name: object) -> bool:
        return name in self._initial

    def __iter__(self) -> Iterator[str]:
        return iter(self._initial)

    def __len__(self) -> int:
        return len(self._initial)

    def describe(self, name: str) -> tuple[DType, tuple[int, ...]] | None:
        item = self.items_by_name.get(name)
        return None if item is None else (item.type, item.shape)

    def bytes(self, name: str) -> Any:
        if name not in self._shown:
            self._shown[name] = self._show(name)
        return self._shown[name]

    def scope_now(self, names: Mapping[str, Any]) -> Scope:
        """What `assert` and the indices of a view see."""
        return self._scope(self, names)

    def scope_at_start(self, names: Mapping[str, Any]) -> Scope:
        """What an expected formula sees."""
        return self._scope(self._initial, names)

    def _scope(self, bare: Mapping[str, Any], names: Mapping[str, Any]) -> Scope:
        scope = Scope(bare, self.contents.dataset.structs, None, self, self._initial)
        return scope.with_names(names) if names else scope

    def select(self, name: str, view: View | None = None, scope: Scope | None = None) -> BufferView:
        """A buffer or array, or a view of it. Large ones stay on the GPU."""
        item, content = self.items_by_name[name], self.bytes(name)
        on_host = isinstance(content, np.ndarray)
        root = typed(item, content if on_host else self._stand_in(name))
        data = view.apply(root, scope) if view and scope else root
        if not on_host and data.array.size and not np.may_share_memory(data.array, root.array):
            self._shown[name] = content.get()
            return self.select(name, view, scope)
        text, parts = view.text if view and not view.is_whole else name, []
        for path, scalar in leaves(data.type):
            layout = leaf_of(data.array, path)
            column: ChunkedArray = HostArray(scalar, layout)
            if not on_host and layout.size:
                from specrun.checks.gpu import DeviceArray

                column = DeviceArray(scalar, content, offset_in(root.array, layout), layout, self.target)
            parts.append(FieldView(".".join((text, *path)), item, column, layout, root.array))
        return BufferView(text, data.type, data.array.shape, parts)

    def _stand_in(self, name: str) -> NDArray[np.uint8]:
        """Memory that is never touched takes no room, and tells a view's layout as well as the data would."""
        if name not in self._stand_ins:
            self._stand_ins[name] = np.empty(self.items_by_name[name].nbytes, np.uint8)
        return self._stand_ins[name]

    def initial_columns(self, name: str, view: View | None, scope: Scope | None) -> list[ChunkedArray]:
        """What each part of the same selection held at the start."""
        item = self.items_by_name[name]
        if isinstance(item.initial, FillRecipe) and item.nbytes > CHUNK:
            element = np.frombuffer(item.initial.element, item.type.storage)[0]
            data = TypedArray(base_type(item.type), np.broadcast_to(element, item.initial.data_shape))
        elif self.contents.is_paged(name) and (view is None or view.is_whole):
            return [PagedArray(self.contents, item)]
        else:
            data = self.contents.initial(name)
        return field_arrays(view.apply(data, scope) if view and scope else data)


class PagedArray(ChunkedArray):
    """The initial contents of a huge random buffer, which are made anew as they are read."""

    def __init__(self, contents: Contents, item: Item) -> None:
        scalar = base_type(item.type)
        assert isinstance(scalar, Scalar)
        super().__init__(scalar, item.shape + item.type.storage.shape)
        self._contents, self._name = contents, item.name

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        return self._contents.rows(self._name, start, stop).array


def field_arrays(data: TypedArray) -> list[ChunkedArray]:
    return [HostArray(scalar, leaf_of(data.array, path)) for path, scalar in leaves(data.type)]
