"""From a spec's source of data (`values`, `fill`, `formula`, `random`, `file`, ...) to a recipe."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from specrun.data.buffers import Relocation
from specrun.data.conversion import ConversionTarget, single_number, value_of
from specrun.data.distributions import random_recipe
from specrun.data.packing import Packed, check_fields, pack_list, within_struct
from specrun.data.recipes import FillRecipe, FormulaRecipe, Recipe, StructRecipe, ValuesRecipe
from specrun.dtypes import DType, Struct, base_type
from specrun.formula.evaluate import interpolate
from specrun.results import Problems, counted, mistake
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.contents import Declared
    from specrun.formula.scope import Scope
    from specrun.spec.models.data import DataSourceSpec

_MOST_FILLED_POINTERS = 1_000_000


def recipe_for(
    source: DataSourceSpec,
    name: str,
    dtype: DType,
    shape: tuple[int, ...] | None,
    dataset: Declared,
    scope: Scope,
) -> Recipe | None:
    """An expectation's data, whose shape must agree. With no `shape` it has its own, and a fill has none."""
    if source.kind == "fill" and shape is None:
        shape = ()
    return RecipeBuilder(dataset, scope).recipe(
        source, ConversionTarget(name, dtype, shape, source.at, is_strict=True)
    )


def relocations_in(recipe: Recipe | None) -> tuple[Relocation, ...]:
    if isinstance(recipe, StructRecipe) and isinstance(struct := base_type(recipe.type), Struct):
        links = ((link, part) for part in struct.fields for link in relocations_in(recipe.fields[part.name]))
        return tuple(within_struct(link, part, struct) for link, part in links)
    return recipe.relocations if isinstance(recipe, ValuesRecipe) else ()


@dataclass(frozen=True)
class RecipeBuilder:
    dataset: Declared
    scope: Scope

    def recipe(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe | None:
        kind = source.kind
        if kind is None or kind not in _BUILDERS:
            return None
        return _BUILDERS[kind](self, source, replace(slot, position=source.where(kind)))

    def _pack(self, value: Any, slot: ConversionTarget) -> Packed:
        return pack_list(
            value, base_type(slot.type), f"`{slot.name}`", slot.position, self.dataset, self.scope
        )

    def _listed(self, values: Any, slot: ConversionTarget) -> Recipe:
        packed = self._pack(values, slot)
        shape = slot.shape_for(packed.shape)
        return ValuesRecipe(slot.name, slot.type, shape, slot.position, packed.content, packed.relocations)

    def _values(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        return self._listed(source.values, slot)

    def _pointers(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        base = base_type(slot.type)
        if isinstance(base, Struct) or base.kind != "ptr":
            title = f"`pointers` needs the type ptr, but `{slot.name}` is {slot.type.name}"
            raise mistake(title, slot.position, "Write `type: ptr`.")
        return self._listed(list(source.pointers or ()), slot)

    def _fill(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        shape, packed = slot.needed_shape("`fill`"), self._pack(source.fill, slot)
        size, data_shape = len(packed.content), shape + slot.type.storage.shape
        # An expectation sees a vector's lanes as the last axis of its target.
        one_element = data_shape[-1:] if slot.is_strict else slot.type.storage.shape
        if prod(packed.shape) != 1 and (packed.shape != one_element or not size):
            title = f"`fill` takes one value, but is given {counted(prod(packed.shape), 'value')}"
            raise mistake(title, slot.position, "Use `values` for a list, or `formula` for other buffers.")
        if not packed.relocations and size <= slot.type.size:
            return FillRecipe(
                slot.name, slot.type, shape, slot.position, packed.content * (slot.type.size // size)
            )
        count = prod(shape) * slot.type.size // size
        if count * len(packed.relocations) > _MOST_FILLED_POINTERS:
            title = f"`fill` would give `{slot.name}` more than {_MOST_FILLED_POINTERS:,} pointers"
            raise mistake(title, slot.position, "Use a smaller shape.", kind="limit")
        links = tuple(
            Relocation(index * size + link.offset, link.target)
            for link in packed.relocations
            for index in range(count)
        )
        return ValuesRecipe(slot.name, slot.type, shape, slot.position, packed.content * count, links)

    def _formula(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        formula, base, shape = source.formula, base_type(slot.type), slot.shape
        assert formula is not None
        if not isinstance(base, Struct) and base.kind == "ptr":
            title = f"`{slot.name}` holds pointers, which a formula cannot give"
            raise mistake(title, slot.position, "List the buffers to point at under `pointers`.")
        if shape is None and not formula.uses_index:
            value = value_of(formula, self.scope)
            given = value.array.shape if isinstance(value, TypedArray) else np.shape(value)
            shape = slot.shape_for(given) if given or formula.names else None
        shape = slot.needed_shape("this formula") if shape is None else shape
        return FormulaRecipe(slot.name, slot.type, shape, slot.position, formula)

    def _random(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        return random_recipe(source, slot, self.scope)

    def _file(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        from specrun.data.files import FileSource, file_recipe

        assert source.file is not None
        words = {
            key: self._filled(getattr(source, key, None), source, key) for key in ("key", "sheet", "label")
        }
        settings = FileSource(
            Path(source.file.folder, interpolate(source.file.text, self.scope, source.file.at)),
            columns=tuple(
                interpolate(name, self.scope, source.where("column")) for name in source.column or ()
            ),
            scale=single_number(source.scale, self.scope, "`scale`") if source.scale else 1,
            places={key: source.where(key) for key in source.places},
            **words,
        )
        return file_recipe(settings, slot)

    def _filled(self, text: str | None, source: DataSourceSpec, key: str) -> str | None:
        return None if text is None else interpolate(text, self.scope, source.where(key))

    def _fields(self, source: DataSourceSpec, slot: ConversionTarget) -> Recipe:
        struct, sources = slot.type, source.fields
        assert sources is not None
        if not isinstance(struct, Struct):
            title = f"`fields` is for structs, but `{slot.name}` holds {struct.name} values"
            raise mistake(title, slot.position, "Give it a struct from `types`, or use another source.")
        check_fields(sources, struct, slot.position)
        shape, problems = slot.shape, Problems()
        recipes: dict[str, Recipe] = {}
        for part in sorted(struct.fields, key=lambda part: not _tells_shape(sources[part.name])):
            with problems.gather():
                recipe = self.recipe(
                    sources[part.name],
                    ConversionTarget(f"{slot.name}.{part.name}", part.type, shape, slot.position),
                )
                assert recipe is not None
                recipes[part.name], shape = recipe, recipe.shape
            if shape is None:
                break
        problems.stop_if_any()
        assert shape is not None
        return StructRecipe(
            slot.name, struct, shape, slot.position, {part.name: recipes[part.name] for part in struct.fields}
        )


def _tells_shape(source: DataSourceSpec) -> bool:
    if source.fields:
        return any(map(_tells_shape, source.fields.values()))
    if source.formula:
        return bool(source.formula.names) and not source.formula.uses_index
    return source.kind in ("values", "file", "pointers")


_BUILDERS: Mapping[str, Callable[[RecipeBuilder, DataSourceSpec, ConversionTarget], Recipe]] = {
    "values": RecipeBuilder._values,
    "fill": RecipeBuilder._fill,
    "formula": RecipeBuilder._formula,
    "random": RecipeBuilder._random,
    "file": RecipeBuilder._file,
    "fields": RecipeBuilder._fields,
    "pointers": RecipeBuilder._pointers,
}
