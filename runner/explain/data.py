"""Sentences that describe buffers and arrays, and where their contents come from."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specrun.checks.diagnostics.formatting import show_values
from specrun.data import random_data, recipes
from specrun.data.buffers import Buffer, CudaArray, Item, Pointer, Reference, TensorMap, Texture
from specrun.data.files import FileRecipe
from specrun.dtypes import DType, Scalar, VectorType, base_type
from specrun.results import counted

_MOST_SHOWN = 6
_NOUNS = {
    "bool": "true-or-false value",
    "int": "whole number",
    "uint": "whole number",
    "float": "decimal number",
    "complex": "complex number",
    "ptr": "pointer",
}
_EDGES = {
    "clamp": "repeats the edge",
    "wrap": "wraps around at the edge",
    "mirror": "is mirrored at the edge",
    "border": "is zero beyond the edge",
}


def describe_item(item: Item) -> str:
    return " ".join(
        (
            f"`{item.name}` contains {_amount(item.type, item.shape)}.",
            *_start("It", item.initial),
            *_rules(item),
        )
    )


def _start(subject: str, recipe: recipes.Recipe | None) -> Iterator[str]:
    if recipe is None:
        yield "It starts empty, and a kernel is to fill it."
    elif isinstance(recipe, recipes.StructRecipe):
        for field in recipe.fields.values():
            yield from _start(f"`{field.name}`", field)
    else:
        yield f"{subject} starts as {describe_contents(recipe)}."


def _amount(dtype: DType, shape: tuple[int, ...]) -> str:
    noun = (
        _NOUNS[dtype.kind]
        if isinstance(dtype, Scalar)
        else "vector"
        if isinstance(dtype, VectorType)
        else "struct"
    )
    count = f"{format_shape(shape)} {noun}s" if len(shape) > 1 else counted(prod(shape), noun)
    return f"{count} ({dtype.name})"


def _rules(item: Item) -> Iterator[str]:
    if isinstance(item, CudaArray):
        layers = f" with {counted(item.shape[0], 'layer')}" if item.layered else ""
        yield f"It is a CUDA array{layers}."
    if isinstance(item, Buffer) and item.symbol:
        yield f"It is the module's variable `{item.symbol}`."
    if isinstance(item, Buffer) and (layout := item.layout):
        if not layout.is_dense:
            steps = join_words([f"{stride:,}" for stride in layout.strides])
            yield f"In memory, one step along each axis is {steps} elements, and any gaps are out of bounds."
        if layout.offset:
            yield f"It starts {counted(layout.offset, 'element')} past an aligned address."
    if isinstance(item, Buffer) and item.owner:
        yield f"In each launch, each element may be written by only one {item.owner}."
    if item.allow:
        yield f"For it, these kinds of finding do not fail the case: {join_words(sorted(item.allow))}."


def describe_contents(recipe: recipes.Recipe) -> str:
    """A noun phrase for initial or expected contents, such as "random values from -1 to 1"."""
    match recipe:
        case recipes.SheetRecipe():
            columns = join_words([f"`{column}`" for column in recipe.columns])
            noun = "column" if len(recipe.columns) == 1 else "columns"
            return f"the {noun} {columns} of {recipe.file} ({_preview(recipe.type, recipe.content)})"
        case recipes.ValuesRecipe(relocations=()):
            return _preview(recipe.type, recipe.content)
        case recipes.ValuesRecipe():
            targets = [describe_reference(each.target) for each in recipe.relocations]
            return f"references to {_shortened(targets)}"
        case recipes.FillRecipe():
            everywhere = " everywhere" if prod(recipe.shape) != 1 else ""
            return format_element(recipe.type, recipe.element) + everywhere
        case recipes.FormulaRecipe():
            counting = (
                ", where `i` counts the elements from 0" if re.search(r"\bi\b", recipe.formula.text) else ""
            )
            return f"`{recipe.formula}`{counting}"
        case FileRecipe():
            entry = f"the entry `{recipe.key}`" if recipe.key else "the contents"
            return f"{entry} of {recipe.path}" + (f", times {recipe.scale:g}" if recipe.scale != 1 else "")
        case random_data.RandomRecipe():
            return _random_values(recipe)
    return "the data that the caller gives"


def _random_values(recipe: random_data.RandomRecipe) -> str:
    if isinstance(recipe, random_data.Normal):
        return f"random values around {recipe.mean:g} with a standard deviation of {recipe.std:g}"
    if isinstance(recipe, random_data.IndependentDraws):
        least, greatest = (
            f"{end:g}" if isinstance(end, float) else end for end in (recipe.least, recipe.greatest)
        )
        return f"random values from {least} to {greatest}"
    return f"the numbers 0 to {prod(recipe.data_shape) - 1:,} in a random order"


def describe_reference(target: Reference) -> str:
    """A noun phrase for a pointer, a texture, a surface or a tensor map."""
    if isinstance(target, Pointer):
        return f"`{target.buffer}`" + (f" from byte {target.offset:,}" if target.offset else "")
    if isinstance(target, TensorMap):
        return _describe_tensor_map(target)
    if not isinstance(target, Texture):
        return f"a surface over `{target.source}`"
    traits = [
        "blends neighbouring elements" if target.filter == "linear" else "takes the nearest element",
        _EDGES[target.address],
        *(["takes coordinates from 0 to 1"] if target.coords == "normalized" else []),
        *(["scales whole numbers to fractions"] if target.read == "normalized" else []),
    ]
    return f"a texture over `{target.source}` that {join_words(traits)}"


def _describe_tensor_map(target: TensorMap) -> str:
    steps = ", ".join(map(str, target.element_strides))
    traits = [
        f"copies boxes of {format_shape(target.box)}",
        *([f"steps by [{steps}]"] if max(target.element_strides) > 1 else []),
        *([f"swizzles rows of {target.swizzle} bytes"] if target.swizzle else []),
        f"reads {'NaN' if target.fills_nan else 'zero'} beyond the edges",
    ]
    start = describe_reference(Pointer(target.source, target.offset))
    return f"a tensor map of {format_shape(target.shape)} elements of {start} that {join_words(traits)}"


def format_element(dtype: DType, content: bytes) -> str:
    """The first element in these bytes, as text."""
    if isinstance(dtype, Scalar):
        stored: NDArray[Any] = np.frombuffer(content, dtype.storage, 1)
        return show_values(dtype, stored)[0]
    if isinstance(dtype, VectorType):
        return f"[{_preview(base_type(dtype), content[: dtype.size])}]"
    fields = (
        f"{field.name}: {format_element(field.type, content[field.offset :])}" for field in dtype.fields
    )
    return f"{{{', '.join(fields)}}}"


def _preview(dtype: DType, content: bytes) -> str:
    starts = range(0, len(content), dtype.size)[: _MOST_SHOWN + 1]
    return (
        _shortened([format_element(dtype, content[start : start + dtype.size]) for start in starts])
        or "an empty list"
    )


def _shortened(parts: Sequence[str]) -> str:
    return ", ".join(parts[:_MOST_SHOWN]) + (" and so on" if len(parts) > _MOST_SHOWN else "")


def format_shape(lengths: Sequence[int]) -> str:
    return " by ".join(f"{length:,}" for length in lengths)


def join_words(parts: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}" if len(parts) > 1 else "".join(parts)
