"""The initial data of a case.

It is generated on first use and cached, or generated in pages if it is huge.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from math import prod
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from specrun.data.buffers import Buffer, Item
from specrun.data.conversion import CHUNK
from specrun.data.lazy_values import LazyValues
from specrun.data.recipes import ChunkedRecipe, Recipe
from specrun.dtypes import DType, Struct, base_type
from specrun.formula.evaluation.evaluate import evaluate
from specrun.formula.scope import Scope
from specrun.results import Position, Problem, mistake
from specrun.target import format_size, host_memory
from specrun.values import TypedArray

if TYPE_CHECKING:
    from specrun.formula.parsing.formula import Formula
    from specrun.sheets.columns import RowSelection

# Data up to this size is generated once and cached, which is faster than generating it for each check.
_KEPT_BYTES = 256 << 20
_PAGE_ELEMENTS = 1 << 19


class Declarations(Protocol):
    """The names that a case declares: a `Dataset`, or the builder of one."""

    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def structs(self) -> Mapping[str, Struct]: ...
    @property
    def lets(self) -> Mapping[str, Formula]: ...
    @property
    def items(self) -> Mapping[str, Item]: ...
    @property
    def scratch(self) -> frozenset[str]: ...

    @property
    def sheet_rows(self) -> RowSelection | None: ...


class Contents:
    """The initial contents of a case's buffers, arrays and `let` values, generated lazily.

    A device may set `shortcut` to a function that generates a recipe's bytes faster than the host does. It
    returns None for recipes that it does not support.
    """

    def __init__(self, dataset: Declarations) -> None:
        self.dataset = dataset
        self.shortcut: Callable[[Recipe], NDArray[Any] | None] | None = None
        self._values: LazyValues[Any] = LazyValues()
        self._pages = _Pages()

    def initial(self, name: str) -> TypedArray:
        """The contents of a buffer or array before the first launch, as C-contiguous, read-only data."""
        item = self.dataset.items[name]
        recipe = item.initial
        if recipe is None:
            raise no_initial_contents(name, item.position)
        data: TypedArray = self._values.get(name, recipe.position, lambda: self._make(recipe))
        return data

    def is_paged(self, name: str) -> bool:
        """Whether the contents are so large that they should be read through `rows`, not `initial`."""
        item = self.dataset.items.get(name)
        if item is None or name in self._values.made:
            return False
        return isinstance(item.initial, ChunkedRecipe) and item.nbytes > _KEPT_BYTES

    def rows(self, name: str, start: int, stop: int) -> TypedArray:
        """The values of paged contents in a range of flat indices. Each vector component has an index."""
        recipe = self.dataset.items[name].initial
        assert isinstance(recipe, ChunkedRecipe)
        components = prod(recipe.type.storage.shape)
        offset, page = self._pages.latest.get(name, (0, None))
        if page is None or not offset <= start <= stop <= offset + page.size:
            first, last = start // components // 2 * 2, -(-stop // components)
            if stop - start >= CHUNK:  # a sequential read, so the following values will be needed next
                last = max(last, min(first + _PAGE_ELEMENTS, prod(recipe.shape)))
            offset, page = first * components, self._make(recipe.piece(first, last)).array.reshape(-1)
            self._pages.latest[name] = offset, page
        return TypedArray(base_type(recipe.type), page[start - offset : stop - offset])

    def let(self, name: str) -> Any:
        formula = self.dataset.lets[name]
        return self._values.get(name, formula.position, lambda: evaluate(formula, self.scope()))

    def scope(self) -> Scope:
        """The formula scope with the case's params, `let` values and initial contents."""
        # Not cached: a reference cycle would keep large data alive until the next garbage collection.
        return Scope(_Names(self), self.dataset.structs)

    def fingerprint(self) -> str:
        """A hash of the buffers and arrays that is the same on every machine, and changes when they do."""
        from specrun.data.fingerprint import fingerprint

        return fingerprint(self)

    def _make(self, recipe: Recipe) -> TypedArray:
        try:
            if recipe.nbytes > host_memory():
                raise MemoryError
            if self.shortcut and (content := self.shortcut(recipe)) is not None:
                stored = content.view(recipe.type.storage.base).reshape(recipe.data_shape)
                return TypedArray(base_type(recipe.type), stored)
            return recipe.make(self.scope())
        except MemoryError:
            title = f"`{recipe.name}` takes {format_size(recipe.nbytes)}, which does not fit in memory"
            raise mistake(title, recipe.position, "Use a smaller shape.", kind="limit") from None


class _Pages(threading.local):
    """For each thread, caches the page of each buffer that it read last, with the page's first index."""

    def __init__(self) -> None:
        self.latest: dict[str, tuple[int, NDArray[Any]]] = {}


def no_initial_contents(name: str, position: Position) -> Problem:
    return mistake(
        f"`{name}` is an output, so it has no initial contents",
        position,
        f"Give `{name}` a source such as `fill: 0`. In an expectation, `final({name})` is what it ends with.",
    )


class _Names(Mapping[str, Any]):
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._dataset = contents.dataset

    def __getitem__(self, name: str) -> Any:
        if name in self._dataset.params:
            return self._dataset.params[name]
        if name in self._dataset.lets:
            return self._contents.let(name)
        return self._contents.initial(name)

    def __contains__(self, name: object) -> bool:
        return name in self._dataset.params or name in self._dataset.items or name in self._dataset.lets

    def __iter__(self) -> Iterator[str]:
        return chain(self._dataset.params, self._dataset.lets, self._dataset.items)

    def __len__(self) -> int:
        return len(self._dataset.params) + len(self._dataset.lets) + len(self._dataset.items)

    def rows(self, name: str, start: int, stop: int) -> TypedArray | None:
        return self._contents.rows(name, start, stop) if self._contents.is_paged(name) else None

    def describe(self, name: str) -> tuple[DType, tuple[int, ...]] | None:
        if name not in self._dataset.items:
            return None
        item = self._dataset.items[name]
        return item.type, item.shape

    def strides(self, name: str) -> tuple[int, ...] | None:
        item = self._dataset.items.get(name)
        return item.strides if isinstance(item, Buffer) else None
