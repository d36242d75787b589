"""A snapshot of a case's buffers at a checkpoint, and the views of them that checks select."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, HostArray
from specrun.data.buffers import Buffer, Item
from specrun.data.contents import Contents
from specrun.data.recipes import FillRecipe
from specrun.dtypes import SCALARS, DType, Scalar, Struct, VectorType, base_type, leaves
from specrun.formula.scope import Scope
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.formula.evaluation.views import View

_MAX_COMPONENTS = 64


class DeviceBytes(Protocol):
    """The bytes of a buffer that a device keeps in its own memory, because copying them would be slow."""

    def to_host(self) -> NDArray[np.uint8]:
        """Copy all the bytes."""

    def chunked(self, scalar: Scalar, offset: int, layout: NDArray[Any]) -> ChunkedArray:
        """The values that start `offset` bytes in, with the shape and strides of `layout`."""


BufferBytes = NDArray[np.uint8] | DeviceBytes


@dataclass(frozen=True, eq=False)
class FieldView:
    """One scalar field of a buffer or of a view of it, such as `y`, `y[16:48]` or `p.mass`.

    `root` is a NumPy array with the whole buffer's layout, and `layout` is the view of it that selects this
    field. They map a value back to its index in the buffer. If a mask or a list selected the values, they
    are a copy, and `picked` has the flat index of each where that is known.
    """

    name: str
    item: Item
    values: ChunkedArray
    layout: NDArray[Any]
    root: NDArray[Any]
    picked: NDArray[Any] | None = None

    @property
    def components(self) -> int:
        """How many consecutive values belong to one element of the buffer: 3 for a float3."""
        components = 1
        if isinstance(self.item.type, Scalar):
            return components
        for length, stride in zip(self.layout.shape[::-1], self.layout.strides[::-1], strict=True):
            if length > 1 and abs(stride) >= self.item.type.size:
                break
            components *= length
        return components if 0 < components <= _MAX_COMPONENTS else 1

    def locate(self, flat: int) -> tuple[tuple[int, ...], str]:
        """The index in the buffer of the value at a flat index, and its text, such as `[3].mass`."""
        index = tuple(int(axis) for axis in np.unravel_index(flat, self.layout.shape))
        if self.picked is not None:
            offset = int(self.picked[index]) * self.root.itemsize
        elif np.may_share_memory(self.layout, self.root):
            offset = offset_in(self.root, self.layout) + sum(map(int.__mul__, index, self.layout.strides))
        else:
            return index, f"{list(index)} of `{self.name}`"
        return _locate(VectorType("", self.item.type, self.item.shape, 1, ""), offset)


@dataclass(frozen=True, eq=False)
class BufferView:
    """A buffer, or a view of one. `parts` has a `FieldView` for each scalar field of its type."""

    name: str
    type: Scalar | Struct
    shape: tuple[int, ...]
    parts: list[FieldView]

    @property
    def size(self) -> int:
        return sum(part.values.size for part in self.parts)


def offset_in(root: NDArray[Any], view: NDArray[Any]) -> int:
    return int(view.ctypes.data - root.ctypes.data)


def _locate(dtype: DType, offset: int) -> tuple[tuple[int, ...], str]:
    if isinstance(dtype, Scalar):
        return (), ""
    if isinstance(dtype, VectorType):
        element, rest = divmod(offset, dtype.element.size)
        index = [int(axis) for axis in np.unravel_index(element, dtype.shape)]
        inner, text = _locate(dtype.element, rest)
        return (*index, *inner), f"{index}{text}".replace("][", ", ")
    field = next(field for field in reversed(dtype.fields) if field.offset <= offset)
    inner, text = _locate(field.type, offset - field.offset)
    return inner, f".{field.name}{text}"


def leaf_of(array: NDArray[Any], path: tuple[str, ...]) -> NDArray[Any]:
    for name in path:
        array = array[name]
    return array


def typed(item: Item, content: NDArray[Any]) -> TypedArray:
    storage = item.type.storage
    return TypedArray(base_type(item.type), content.view(storage.base).reshape(item.shape + storage.shape))


class Snapshot(Mapping[str, Any]):
    """A case's params, lets, buffers and arrays by name. It is valid until the next launch."""

    def __init__(self, read: Callable[[str], BufferBytes], contents: Contents) -> None:
        self.contents = contents
        self.items_by_name = contents.dataset.items
        buffers = (item for item in self.items_by_name.values() if isinstance(item, Buffer))
        self.inputs = frozenset(buffer.name for buffer in buffers if buffer.read_only)
        self._read = read
        self._initial = contents.scope().names
        self._bytes: dict[str, BufferBytes] = {}
        self._placeholders: dict[str, NDArray[np.uint8]] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.items_by_name:
            return self._initial[name]
        if not isinstance(content := self.bytes(name), np.ndarray):
            content = self._bytes[name] = content.to_host()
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

    def strides(self, name: str) -> tuple[int, ...] | None:
        return self.contents.scope().strides(name)

    def bytes(self, name: str) -> BufferBytes:
        if name not in self._bytes:
            self._bytes[name] = self._read(name)
        return self._bytes[name]

    def scope_now(self, names: Mapping[str, Any]) -> Scope:
        """The scope for `assert` and for the indices of a view: a buffer's name means its current values."""
        return self._scope(self, names)

    def scope_at_start(self, names: Mapping[str, Any]) -> Scope:
        """The scope for an expected formula: a buffer's name means its initial values."""
        return self._scope(self._initial, names)

    def _scope(self, bare: Mapping[str, Any], names: Mapping[str, Any]) -> Scope:
        dataset = self.contents.dataset
        scope = Scope(bare, dataset.structs, None, self, self._initial, dataset.lets, self.inputs)
        return scope.with_names(names) if names else scope

    def select(self, name: str, view: View | None = None, scope: Scope | None = None) -> BufferView:
        """Select a buffer or array, or a view of it. Large buffers stay on the device where possible."""
        item, content = self.items_by_name[name], self.bytes(name)
        on_device = None if isinstance(content, np.ndarray) else content
        root = typed(item, content if isinstance(content, np.ndarray) else self._placeholder(name))
        data = view.apply(root, scope) if view and scope else root
        picked = None
        if data.array.size and not np.may_share_memory(data.array, root.array):
            if on_device:
                self._bytes[name] = on_device.to_host()
                return self.select(name, view, scope)
            if view and view.span == view.formula.root.span and scope and isinstance(root.type, Scalar):
                indices = np.arange(root.array.size).reshape(root.array.shape)
                picked = view.apply(TypedArray(SCALARS["i64"], indices), scope).array
        text, parts = view.text if view and not view.is_whole else name, []
        for path, scalar in leaves(data.type):
            layout = leaf_of(data.array, path)
            values: ChunkedArray = HostArray(scalar, layout)
            if on_device and layout.size:
                values = on_device.chunked(scalar, offset_in(root.array, layout), layout)
            parts.append(FieldView(".".join((text, *path)), item, values, layout, root.array, picked))
        return BufferView(text, data.type, data.array.shape, parts)

    def _placeholder(self, name: str) -> NDArray[np.uint8]:
        """An array of the buffer's size, for computing a view's layout. Untouched pages take no memory."""
        if name not in self._placeholders:
            self._placeholders[name] = np.empty(self.items_by_name[name].nbytes, np.uint8)
        return self._placeholders[name]

    def initial_arrays(self, name: str, view: View | None, scope: Scope | None) -> list[ChunkedArray]:
        """The initial values of each field that `select` returns for the same arguments."""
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
    """The initial values of a very large random buffer, generated again each time they are read."""

    def __init__(self, contents: Contents, item: Item) -> None:
        scalar = base_type(item.type)
        assert isinstance(scalar, Scalar)
        super().__init__(scalar, item.shape + item.type.storage.shape)
        self._contents, self._name = contents, item.name

    def read_range(self, start: int, stop: int) -> NDArray[Any]:
        return self._contents.rows(self._name, start, stop).array


def field_arrays(data: TypedArray) -> list[ChunkedArray]:
    return [HostArray(scalar, leaf_of(data.array, path)) for path, scalar in leaves(data.type)]
