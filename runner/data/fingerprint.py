"""Hashes a case's initial data, so that a golden can tell when its inputs have changed."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from specrun.data.buffers import Buffer
from specrun.data.random_data import RandomRecipe
from specrun.data.recipes import FormulaRecipe, Recipe, StructRecipe
from specrun.dtypes import leaves
from specrun.values import bytes_of

if TYPE_CHECKING:
    from specrun.data.contents import Contents


def fingerprint(contents: Contents) -> str:
    digest = hashlib.sha256()
    for name in sorted(contents.dataset.items.keys() - contents.dataset.scratch):
        item = contents.dataset.items[name]
        layout = [(path, scalar.name) for path, scalar in leaves(item.type)]
        relocations = item.relocations if isinstance(item, Buffer) else ()
        links = [(relocation.offset, *vars(relocation.target).values()) for relocation in relocations]
        shape = item.shape + item.type.storage.shape
        digest.update(repr((name, layout, shape, links, item.initial is None)).encode())
        if isinstance(item.initial, RandomRecipe):
            digest.update(repr(item.initial.settings).encode())
        elif item.initial:
            for part in _portable_parts(item.initial, contents.initial(name).array):
                digest.update(bytes_of(part).data)
    return digest.hexdigest()


def _portable_parts(recipe: Recipe, stored: NDArray[Any]) -> list[NDArray[Any]]:
    if isinstance(recipe, StructRecipe):
        return [
            part for name, field in recipe.fields.items() for part in _portable_parts(field, stored[name])
        ]
    if isinstance(recipe, FormulaRecipe) and stored.dtype in (np.float64, np.complex128):
        # The last bits of `sin` or `exp` differ between machines, which must not make a golden stale.
        mantissa, exponent = np.frexp(bytes_of(stored).view(np.float64))
        rounded = np.ldexp(mantissa.astype(np.float32).astype(np.float64), exponent)
        return [np.where(np.isnan(rounded), np.nan, rounded)]
    return [stored]
