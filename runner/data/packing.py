"""Packs values written in a spec into bytes and relocations, for a buffer or for a kernel argument."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Reference, Relocation, Texture
from specrun.data.conversion import array_for, show_shape, unrepresentable_error
from specrun.data.pointers import POINTER_FIX, pointer_to
from specrun.data.tensor_maps import tensor_map_of
from specrun.data.textures import check_texture, surface_of
from specrun.dtypes import TENSOR_MAP, DType, Field, Scalar, Struct, base_type
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.parsing.formula import Formula
from specrun.results import Position, counted, mistake, suggest
from specrun.spec.document.nodes import PositionedDict, PositionedList
from specrun.spec.models.arguments import SurfaceArgument, TensorMapArgument, TextureArgument
from specrun.values import TypedArray, UnrepresentableValue, bytes_of, decode, encode, zeros

if TYPE_CHECKING:
    from specrun.data.contents import Declarations
    from specrun.formula.scope import Scope

TENSOR_MAP_FIX = "Name a buffer and the shape of one tile, as in `{tensor_map: a, box: [64, 64]}`."
_NUMBERS = {bool, int, float, complex}


@dataclass(frozen=True)
class Packed:
    """Packed values. `shape` is the shape of the nested lists that they were written as."""

    content: bytes
    relocations: tuple[Relocation, ...]
    shape: tuple[int, ...]


def pack(
    value: Any, dtype: DType, what: str, position: Position, dataset: Declarations, scope: Scope
) -> Packed:
    """Pack one value of a type. `what` is its name in messages, such as "`amount`"."""
    packer, entries = _Packer(dataset, scope), _Entries()
    packer.gather_one(value, dtype, what, position, entries)
    return packer.finish(entries, base_type(dtype), what, dtype.storage.shape)


def pack_list(
    value: Any, base: Scalar | Struct, what: str, position: Position, dataset: Declarations, scope: Scope
) -> Packed:
    """Pack a value, or lists of values nested to any depth."""
    packer, entries = _Packer(dataset, scope), _Entries()
    shape = packer.gather(value, base, position, entries)
    return packer.finish(entries, base, what, shape)


@dataclass
class _Entries:
    """Scalars or structs in row-major order, with the position of each in the spec."""

    values: list[Any] = field(default_factory=list)
    places: list[Position] = field(default_factory=list)


_Stored = tuple[NDArray[Any], list[Relocation]]


@dataclass(frozen=True)
class _Packer:
    dataset: Declarations
    scope: Scope

    def finish(self, entries: _Entries, base: Scalar | Struct, what: str, shape: tuple[int, ...]) -> Packed:
        stored, relocations = self._store(entries, base, what)
        relocations.sort(key=lambda relocation: relocation.offset)
        return Packed(bytes_of(stored).tobytes(), tuple(relocations), shape)

    def gather_one(self, value: Any, dtype: DType, what: str, position: Position, into: _Entries) -> None:
        shape, components = self.gather(value, base_type(dtype), position, into), dtype.storage.shape
        if shape != components and (prod(shape) != prod(components) or len(shape) > 1):
            given = counted(prod(shape), "value") if len(shape) < 2 else f"the shape {show_shape(shape)}"
            mend = (
                f"Give a list of {counted(prod(components), 'value')}."
                if components
                else "Give a single value."
            )
            raise mistake(f"{what} is one {dtype.name}, but is given {given}", position, mend)

    def gather(
        self, value: Any, base: Scalar | Struct, position: Position, into: _Entries
    ) -> tuple[int, ...]:
        if isinstance(value, Formula) and isinstance(base, Scalar) and base.kind != "ptr":
            value = self._evaluated(value)
        if not isinstance(value, list):
            into.values.append(value)
            into.places.append(position)
            return ()
        places = value.places if isinstance(value, PositionedList) else [position] * len(value)
        if set(map(type, value)) <= _NUMBERS:
            into.values += value
            into.places += places
            return (len(value),)
        shapes = [self.gather(item, base, place, into) for item, place in zip(value, places, strict=True)]
        for shape, place in zip(shapes, places, strict=True):
            if shape != shapes[0]:
                title = (
                    f"this item is {_describe(shape)}, but the first in its list is {_describe(shapes[0])}"
                )
                raise mistake(title, place, "Give every row the same length, or write one flat list.")
        return (len(value), *shapes[0])

    def _evaluated(self, formula: Formula) -> Any:
        value = evaluate(formula, self.scope)
        if isinstance(value, TypedArray) and isinstance(value.type, Scalar):
            value = decode(value.type, value.array)
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    def _store(self, entries: _Entries, base: Scalar | Struct, what: str) -> _Stored:
        if base == TENSOR_MAP:
            return self._store_tensor_maps(entries, what)
        if isinstance(base, Struct):
            return self._store_structs(entries, base, what)
        numbers, relocations = entries.values, []
        if base.kind == "ptr" or not set(map(type, numbers)) <= _NUMBERS:
            for index, (value, place) in enumerate(zip(entries.values, entries.places, strict=True)):
                if base.kind == "ptr" or type(value) not in _NUMBERS:
                    numbers[index] = 0
                    if target := self._reference(value, base, what, place):
                        relocations.append(Relocation(index * base.size, target))
        try:
            return encode(base, array_for(base, numbers)), relocations
        except UnrepresentableValue as error:
            raise unrepresentable_error(error, what, entries.places[error.index]) from None

    def _reference(self, value: Any, scalar: Scalar, what: str, position: Position) -> Reference | None:
        if isinstance(value, TextureArgument | SurfaceArgument) and scalar.size == 8 and not scalar.is_float:
            if isinstance(value, SurfaceArgument):
                return surface_of(value.surface, self.dataset, value.at)
            texture = Texture(value.texture, value.filter, value.address, value.coords, value.read)
            check_texture(texture, self.dataset, value.at)
            return texture
        if scalar.kind != "ptr":
            title = f"{what} takes {scalar.name} numbers, but is given {_kind_of(value)}"
            raise mistake(title, position, "Write a number, or a formula that gives one.")
        if isinstance(value, Mapping) and list(value) == ["cast"]:
            value = value["cast"]
        if value is None or (isinstance(value, Formula) and value.text == "null"):
            return None
        if not isinstance(value, Formula):
            raise mistake(f"{what} takes a pointer, but is given {_kind_of(value)}", position, POINTER_FIX)
        return pointer_to(value, self.dataset, self.scope)[0]

    def _store_tensor_maps(self, entries: _Entries, what: str) -> _Stored:
        relocations = []
        for index, (value, place) in enumerate(zip(entries.values, entries.places, strict=True)):
            if not isinstance(value, TensorMapArgument):
                title = f"{what} takes a tensor map, but is given {_kind_of(value)}"
                raise mistake(title, place, TENSOR_MAP_FIX)
            target = tensor_map_of(value, self.dataset, self.scope)
            relocations.append(Relocation(index * TENSOR_MAP.size, target))
        return zeros(TENSOR_MAP, (len(relocations),)), relocations

    def _store_structs(self, entries: _Entries, struct: Struct, what: str) -> _Stored:
        for value, place in zip(entries.values, entries.places, strict=True):
            if not isinstance(value, Mapping):
                example = ", ".join(f"{member.name}: ..." for member in struct.fields)
                title = f"{what} takes `{struct.name}` structs, but is given {_kind_of(value)}"
                raise mistake(title, place, f"Write each as `{{{example}}}`.")
            check_fields(value, struct, place)
        stored, relocations = zeros(struct, (len(entries.values),)), []
        for member in struct.fields:
            part, links = self._store_field(entries, member, f"the field `{member.name}` of {what}")
            stored[member.name] = part.reshape(stored[member.name].shape)
            relocations += [within_struct(link, member, struct) for link in links]
        return stored, relocations

    def _store_field(self, structs: _Entries, member: Field, what: str) -> _Stored:
        entries = _Entries()
        for value, place in zip(structs.values, structs.places, strict=True):
            position = value.where(member.name) if isinstance(value, PositionedDict) else place
            self.gather_one(value[member.name], member.type, what, position, entries)
        return self._store(entries, base_type(member.type), what)


def within_struct(relocation: Relocation, member: Field, struct: Struct) -> Relocation:
    """Convert a relocation's offset in an array of one field to its offset in the array of structs."""
    index, within = divmod(relocation.offset, member.type.size)
    return Relocation(index * struct.size + member.offset + within, relocation.target)


def check_fields(given: Mapping[str, Any], struct: Struct, position: Position) -> None:
    names = [member.name for member in struct.fields]
    for name in given:
        if name not in names:
            place = given.where_key(name) if isinstance(given, PositionedDict) else position
            raise mistake(f"`{struct.name}` has no field `{name}`", place, suggest(name, names, "fields"))
    if missing := [name for name in names if name not in given]:
        title = f"this `{struct.name}` lacks {', '.join(f'`{name}`' for name in missing)}"
        raise mistake(title, position, f"Give every field a value, as in `{missing[0]}: 0`.")


def _describe(shape: tuple[int, ...]) -> str:
    if len(shape) > 1:
        return f"lists of shape {show_shape(shape)}"
    return f"a list of {shape[0]}" if shape else "a single value"


def _kind_of(value: Any) -> str:
    if isinstance(value, str):
        return f"the word `{value}`"
    if isinstance(value, TextureArgument | SurfaceArgument):
        return "a texture or surface"
    if isinstance(value, TensorMapArgument):
        return "a tensor map"
    if isinstance(value, Mapping | TypedArray):
        return "a struct"
    return "`null`" if value is None else f"`{str(value)[:40].lower()}`"
