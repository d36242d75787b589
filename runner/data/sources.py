"""Builds a recipe from a spec's data source: `values`, `fill`, `formula`, `random`, `file` and so on."""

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
from specrun.formula.evaluation.evaluate import evaluate_integer, interpolate
from specrun.results import Problems, counted, mistake
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.data.contents import Declarations
    from specrun.formula.scope import Scope
    from specrun.spec.models.data import DataSourceSpec

_MOST_FILLED_POINTERS = 1_000_000


def recipe_for(
    source: DataSourceSpec,
    name: str,
    dtype: DType,
    shape: tuple[int, ...] | None,
    dataset: Declarations,
    scope: Scope,
) -> Recipe | None:
    """The recipe for an expectation's data, which must match `shape`.

    With no `shape`, the data decides it.
    """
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
    """Builds recipes for one case, evaluating the formulas of each data source in `scope`."""

    dataset: Declarations
    scope: Scope

    def recipe(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe | None:
        kind = source.kind
        if kind is None or kind not in _BUILDERS:
            return None
        return _BUILDERS[kind](self, source, replace(target, position=source.where(kind)))

    def _pack(self, value: Any, target: ConversionTarget) -> Packed:
        return pack_list(
            value, base_type(target.type), f"`{target.name}`", target.position, self.dataset, self.scope
        )

    def _listed(self, values: Any, target: ConversionTarget) -> Recipe:
        packed = self._pack(values, target)
        shape = target.shape_for(packed.shape)
        return ValuesRecipe(
            target.name, target.type, shape, target.position, packed.content, packed.relocations
        )

    def _values(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        return self._listed(source.values, target)

    def _pointers(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        base = base_type(target.type)
        if isinstance(base, Struct) or base.kind != "ptr":
            title = f"`pointers` needs the type ptr, but `{target.name}` is {target.type.name}"
            raise mistake(title, target.position, "Write `type: ptr`.")
        return self._listed(list(source.pointers or ()), target)

    def _fill(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        shape, packed = target.needed_shape("`fill`"), self._pack(source.fill, target)
        size, data_shape = len(packed.content), shape + target.type.storage.shape
        # An expectation sees a vector's components as the last axis of its target.
        one_element = data_shape[-1:] if target.is_strict else target.type.storage.shape
        if prod(packed.shape) != 1 and (packed.shape != one_element or not size):
            title = f"`fill` takes one value, but is given {counted(prod(packed.shape), 'value')}"
            raise mistake(title, target.position, "Use `values` for a list, or `formula` for other buffers.")
        if not packed.relocations and size <= target.type.size:
            return FillRecipe(
                target.name, target.type, shape, target.position, packed.content * (target.type.size // size)
            )
        count = prod(shape) * target.type.size // size
        if count * len(packed.relocations) > _MOST_FILLED_POINTERS:
            title = f"`fill` would give `{target.name}` more than {_MOST_FILLED_POINTERS:,} pointers"
            raise mistake(title, target.position, "Use a smaller shape.", kind="limit")
        links = tuple(
            Relocation(index * size + link.offset, link.target)
            for link in packed.relocations
            for index in range(count)
        )
        return ValuesRecipe(target.name, target.type, shape, target.position, packed.content * count, links)

    def _formula(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        formula, base, shape = source.formula, base_type(target.type), target.shape
        assert formula is not None
        if not isinstance(base, Struct) and base.kind == "ptr":
            title = f"`{target.name}` holds pointers, which a formula cannot give"
            raise mistake(title, target.position, "List the buffers to point at under `pointers`.")
        if shape is None and not formula.uses_index:
            value = value_of(formula, self.scope)
            given = value.array.shape if isinstance(value, TypedArray) else np.shape(value)
            shape = target.shape_for(given) if given or formula.names else None
        shape = target.needed_shape("this formula") if shape is None else shape
        return FormulaRecipe(target.name, target.type, shape, target.position, formula)

    def _random(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        return random_recipe(source, target, self.scope)

    def _file(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        from specrun.data.file_source import FileSource
        from specrun.data.files import file_recipe
        from specrun.spec.sheet_params import cell_format_of

        assert source.file is not None
        words = {
            key: self._filled(getattr(source, key, None), source, key)
            for key in ("key", "sheet", "label", "cell")
        }
        settings = FileSource(
            Path(source.file.folder, interpolate(source.file.text, self.scope, source.file.at)),
            columns=tuple(
                interpolate(name, self.scope, source.where("column")) for name in source.column or ()
            ),
            scale=single_number(source.scale, self.scope, "`scale`") if source.scale else 1,
            cell_format=cell_format_of(source),
            selection=self.dataset.sheet_rows,
            channels=None if target.is_array else self._channels(source),
            places={key: source.where(key) for key in source.places},
            **words,
        )
        return file_recipe(settings, target)

    def _channels(self, source: DataSourceSpec) -> int | None:
        formula = getattr(source, "channels", None)
        channels = evaluate_integer(formula, self.scope, "`channels`") if formula else None
        if channels not in (None, 1, 2, 3, 4):
            mend = "Write 1 for grey, 3 for colour, or one more to include transparency."
            raise mistake(f"an image cannot have {channels} channels", source.where("channels"), mend)
        return channels

    def _filled(self, text: str | None, source: DataSourceSpec, key: str) -> str | None:
        return None if text is None else interpolate(text, self.scope, source.where(key))

    def _fields(self, source: DataSourceSpec, target: ConversionTarget) -> Recipe:
        struct, sources = target.type, source.fields
        assert sources is not None
        if not isinstance(struct, Struct):
            title = f"`fields` is for structs, but `{target.name}` holds {struct.name} values"
            raise mistake(title, target.position, "Give it a struct from `types`, or use another source.")
        check_fields(sources, struct, target.position)
        shape, problems = target.shape, Problems()
        recipes: dict[str, Recipe] = {}
        for part in sorted(struct.fields, key=lambda part: not _tells_shape(sources[part.name])):
            with problems.gather():
                recipe = self.recipe(
                    sources[part.name],
                    ConversionTarget(f"{target.name}.{part.name}", part.type, shape, target.position),
                )
                assert recipe is not None
                recipes[part.name], shape = recipe, recipe.shape
            if shape is None:
                break
        problems.stop_if_any()
        assert shape is not None
        return StructRecipe(
            target.name,
            struct,
            shape,
            target.position,
            {part.name: recipes[part.name] for part in struct.fields},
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
