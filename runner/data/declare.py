"""Builds a case's dataset: the type, shape and recipe of each buffer and array."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain
from math import prod
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from specrun.data.buffers import Buffer, CudaArray, Item
from specrun.data.contents import Contents
from specrun.data.conversion import ConversionTarget, contiguous, show_shape
from specrun.data.dataset import Dataset
from specrun.data.layout_rules import axis_numbers, layout_of
from specrun.data.lazy_values import LazyValues
from specrun.data.numpy_arrays import convert
from specrun.data.recipes import ArrayRecipe, Recipe
from specrun.data.references import check_references
from specrun.data.sources import RecipeBuilder, relocations_in
from specrun.data.textures import check_array
from specrun.dtypes import ARRAY_FORMATS, DType, VectorType, base_type, leaves, vector
from specrun.formula.evaluation.evaluate import evaluate_integer
from specrun.results import Position, Problem, Problems, mistake, suggest
from specrun.target import format_size, host_memory

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.spec.case import Case
    from specrun.spec.models import data as models


def declare(
    case: Case,
    given: Mapping[str, NDArray[Any]] = MappingProxyType({}),
    device_memory: int = 0,
    gathered: Problems | None = None,
) -> Dataset:
    """Build the dataset of a case, and reject buffers too large for both the host and the device.

    `given` arrays replace the data sources in the spec. If `gathered` is passed, errors are added to it
    instead of being raised, and the dataset may have broken items.
    """
    problems, builder = (
        gathered or Problems(),
        _DatasetBuilder(case, given, max(device_memory, host_memory())),
    )
    items: dict[str, Item] = {}
    broken: dict[str, Problem] = {}
    for name in given:
        if name not in builder.items:
            title = f"an array was given for `{name}`, but this case has no such buffer"
            problems.add(mistake(title, case.position, suggest(name, builder.items, "buffers")))
    for name in builder.items:
        try:
            items[name] = builder.items[name]
        except Problem as problem:
            broken[name] = problem
            problems.add(problem)
    check_references(builder, items, builder.scope, problems)
    if gathered is None or any(finding.kind == "limit" for finding in problems.findings):
        problems.stop_if_any()
    buffers = {name: item for name, item in items.items() if isinstance(item, Buffer)}
    arrays = {name: item for name, item in items.items() if isinstance(item, CudaArray)}
    return Dataset(
        case.params,
        case.structs,
        dict(case.body.let),
        buffers,
        arrays,
        broken=broken,
        sheet_rows=case.sheet_rows,
    )


class _Items(Mapping[str, Item]):
    """Declares each buffer or array on first use, so that they may refer to one another in any order."""

    def __init__(self, builder: _DatasetBuilder) -> None:
        self._builder, self._body = builder, builder.case.body
        self._declared: LazyValues[Item] = LazyValues()
        self.forward_declarations: dict[str, Buffer] = {}

    def __getitem__(self, name: str) -> Item:
        if name in self.forward_declarations:
            return self.forward_declarations[name]
        if buffer := self._body.buffers.get(name):
            position = self._body.buffers.where_key(name)
            return self._declared.get(name, position, lambda: self._builder.buffer(name, buffer, position))
        array, position = self._body.arrays[name], self._body.arrays.where_key(name)
        return self._declared.get(name, position, lambda: self._builder.array(name, array, position))

    def __contains__(self, name: object) -> bool:
        return name in self._body.buffers or name in self._body.arrays

    def __iter__(self) -> Iterator[str]:
        return chain(self._body.buffers, self._body.arrays)

    def __len__(self) -> int:
        return len(self._body.buffers) + len(self._body.arrays)


class _DatasetBuilder:
    scratch: frozenset[str] = frozenset()

    def __init__(self, case: Case, given: Mapping[str, NDArray[Any]], memory: int) -> None:
        self.case, self.given, self.memory = case, given, memory
        self.params, self.structs, self.lets = case.params, case.structs, case.body.let
        self.sheet_rows = case.sheet_rows
        self.items = _Items(self)
        self.scope = Contents(self).scope()
        self.sources = RecipeBuilder(self, self.scope)

    def buffer(self, name: str, model: models.BufferSpec, position: Position) -> Buffer:
        like = self._like(model)
        if model.type:
            dtype = self.case.type_named(model.type, model.where("type"))
            if not any(leaves(dtype)):
                title = f"`{dtype.name}` has no fields, so a buffer of it would contain nothing"
                raise mistake(title, model.where("type"), "List its fields under `types`.")
        else:
            assert like is not None
            dtype = like.type
        shape = self._shape(model.shape) if model.shape is not None else like.shape if like else None
        shape, recipe = self._fill_buffer(model, ConversionTarget(name, dtype, shape, position))
        if model.access == "read" and recipe is None:
            title = f"`{name}` has `access: read`, but no contents to read"
            raise mistake(title, position, "Give it a source such as `values`, or remove `access`.")
        return Buffer(
            name,
            dtype,
            shape,
            position,
            recipe,
            relocations_in(recipe),
            model.symbol,
            read_only=model.access == "read",
            owner=model.owner,
            allow=frozenset(model.allow),
            layout=layout_of(name, model, dtype, shape, self.scope),
        )

    def _fill_buffer(
        self, model: models.BufferSpec, target: ConversionTarget
    ) -> tuple[tuple[int, ...], Recipe | None]:
        """Build a buffer's recipe. A forward declaration lets it point into itself, as a linked list does."""
        shape, listed = target.shape, model.values or model.pointers
        if shape is None and listed and not any(isinstance(item, list) for item in listed):
            shape = (len(listed) // prod(target.type.storage.shape),)
        if shape is not None and any(scalar.kind == "ptr" for _, scalar in leaves(target.type)):
            self.items.forward_declarations[target.name] = Buffer(
                target.name, target.type, shape, target.position
            )
        try:
            return self._fill(model, target)
        finally:
            self.items.forward_declarations.pop(target.name, None)

    def array(self, name: str, model: models.ArraySpec, position: Position) -> CudaArray:
        dtype = self.case.type_named(model.format, model.where("format"))
        scalar = base_type(dtype)
        if scalar.name not in ARRAY_FORMATS:
            mend = f"Use one of {', '.join(ARRAY_FORMATS)}."
            raise mistake(f"a CUDA array cannot have the format {dtype.name}", model.where("format"), mend)
        channels = self._channels(model, dtype)
        found = ARRAY_FORMATS[scalar.name]
        dtype = found.scalar if channels == 1 else vector(found.scalar, channels)
        shape = None if model.shape is None else self._shape(model.shape)
        shape, recipe = self._fill(model, ConversionTarget(name, dtype, shape, position, is_array=True))
        array = CudaArray(
            name, found, channels, shape, position, recipe, model.layered, frozenset(model.allow)
        )
        check_array(array)
        return array

    def _channels(self, model: models.ArraySpec, dtype: DType) -> int:
        components = prod(dtype.storage.shape)
        channels = (
            evaluate_integer(model.channels, self.scope, "`channels`") if model.channels else components
        )
        position = model.where("channels" if model.channels else "format")
        if isinstance(dtype, VectorType) and channels != components:
            title = f"the format {dtype.name} disagrees with `channels: {channels}`"
            raise mistake(title, position, f"Write `format: {base_type(dtype).name}`.")
        if channels not in (1, 2, 4):
            mend = "For red, green and blue, write `channels: 4` and leave the last unused."
            raise mistake(f"a CUDA array has 1, 2 or 4 channels, not {channels}", position, mend)
        return channels

    def _like(self, model: models.BufferSpec) -> Item | None:
        if model.like is None:
            return None
        if model.like not in self.items:
            mend = suggest(model.like, self.items, "buffers")
            raise mistake(f"there is no buffer `{model.like}` to be like", model.where("like"), mend)
        return self.items[model.like]

    def _shape(self, formulas: tuple[Formula, ...]) -> tuple[int, ...]:
        return axis_numbers(formulas, "a length in `shape`", self.scope) or (1,)

    def _fill(
        self, model: models.DataSourceSpec, target: ConversionTarget
    ) -> tuple[tuple[int, ...], Recipe | None]:
        if target.shape is not None:
            self._check_size(target, target.shape)
        recipe = self._given(target) if target.name in self.given else self.sources.recipe(model, target)
        if recipe is None:
            return target.needed_shape("a type alone"), None
        if target.shape is None:
            self._check_size(target, recipe.shape)
        return recipe.shape, recipe

    def _given(self, target: ConversionTarget) -> Recipe:
        array = self.given[target.name]
        shape = target.shape_for(array.shape)
        stored = contiguous(convert(array, base_type(target.type), target.name, target.position))
        return ArrayRecipe(
            target.name,
            target.type,
            shape,
            target.position,
            stored.reshape(shape + target.type.storage.shape),
        )

    def _check_size(self, target: ConversionTarget, shape: tuple[int, ...]) -> None:
        size = prod(length or 1 for length in shape) * target.type.size
        if size > (self.memory if all(shape) else 2**62):
            shown = f" of shape {show_shape(shape)}" if size < 2**200 else ""
            raise mistake(
                f"`{target.name}`{shown} would take {format_size(size)}, which does not fit in memory",
                target.position,
                "Use a smaller shape, or add `requires: {memory: ...}` to skip the case on small machines.",
                detail=f"There is {format_size(self.memory)}.",
                kind="limit",
            )
