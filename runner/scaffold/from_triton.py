"""Draft a spec for a Triton kernel.

Every length gets the same value, so the buffers are square wherever the kernel works on rows or tiles.
"""

from __future__ import annotations

import ast
import re

from specrun.dtypes import SCALARS
from specrun.kernels.module import ModuleSource
from specrun.kernels.triton.messages import KernelDescription
from specrun.kernels.triton.outline import kernels_in
from specrun.results import mistake
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.kernel_lookup import module_entry, only_kernel
from specrun.scaffold.sample_values import random_source
from specrun.scaffold.triton_usage import TritonUsage, functions_in, read_triton_kernel

_FLAT_LENGTH, _FLAT_TILE = 1000, 256
_SIDE, _TILE = 64, 32
_LENGTH = re.compile(
    r"[mnk]|(n|num)_\w+|.*(size|len|length|rows|cols|columns|width|height|dim|elements|numel)"
)
# By convention, `stride_ak` is that of `a` along `k`. These are the last axes of a matrix product's operands.
_LAST_STRIDE = re.compile(r"stride_?(ak|bn|cn)|.*col\w*stride|.*stride_?(col\w*|d|1)")
_NUMBERS = {r".*eps(ilon)?": 1e-5, r"p|.*prob\w*": 0.5, r".*(offset|start)": 0, r".*seed|num_stages": 2}


def choose_triton_kernel(source: ModuleSource, name: str | None) -> str:
    """The named kernel, or the only one that no other kernel calls."""
    known = kernels_in(source)
    if not known:
        fix = "A kernel is a function marked `@triton.jit`."
        raise mistake(f"`{source.origin.file}` has no kernel", None, fix)
    bodies = (
        node for key, function in functions_in(source).items() if key in known for node in ast.walk(function)
    )
    called = {ast.unparse(node.func) for node in bodies if isinstance(node, ast.Call)}
    return name or only_kernel(tuple(each for each in known if each not in called), source.origin.file)


def draft_for_triton(source: ModuleSource, name: str, draft: Draft) -> None:
    kernel, usage = read_triton_kernel(source, name)
    if not usage.written & set(kernel.parameters):
        fix = "A test needs something to compare, so choose a kernel that stores through a pointer."
        raise mistake(f"`{name}` seems to have no output", kernel.position, fix)
    draft.add("modules", DraftEntry("main", module_entry(source, draft)))
    drafter = _TritonDrafter(kernel, usage, draft)
    arguments = tuple(
        drafter.argument(each)
        for each in kernel.parameters
        if each not in {*kernel.supplied, *kernel.defaults}
    )
    below = (drafter.grid(), DraftEntry("args", below=arguments))
    draft.add("launches", DraftEntry("kernel", name, below=below, is_item=True))


class _TritonDrafter:
    """Adds the buffers for a Triton kernel's parameters to a draft, and guesses its numbers and its grid."""

    def __init__(self, kernel: KernelDescription, usage: TritonUsage, draft: Draft) -> None:
        self._kernel, self._usage, self._draft = kernel, usage, draft
        self._lengths = {each for names in usage.bounds.values() for each in names}
        # For each axis of the grid, the constexpr that one program covers, or None if it covers one row.
        self._tiles = [
            next((each for each in usage.tiles.get(axis, ()) if self._is_tile(each)), None)
            for axis in range(max(usage.tiles, default=0) + 1)
        ]
        has_strides = any("stride" in each.lower() for each in kernel.parameters)
        self._is_flat = len(self._tiles) == 1 and bool(self._tiles[0]) and not has_strides
        self._n = draft.new_name("n")
        guess = "every length has this value." + ("" if self._is_flat else " The buffers are square.")
        draft.add("params", DraftEntry(self._n, _FLAT_LENGTH if self._is_flat else _SIDE, guess=guess))

    def _is_tile(self, name: str) -> bool:
        if name not in self._kernel.constexprs or re.search("group|stride", name.lower()):
            return False
        is_factor = any(name in names for names in self._usage.tiles.values())
        return bool(re.search("block|tile", name.lower())) or (is_factor and not self._is_length(name))

    def _is_length(self, name: str) -> bool:
        return name in self._lengths or bool(_LENGTH.fullmatch(name.lower()))

    def grid(self) -> DraftEntry:
        sides = [f"cdiv({self._n}, {tile})" if tile else self._n for tile in self._tiles]
        # A grid of one axis may number the tiles of two.
        tiles = list(dict.fromkeys(filter(self._is_tile, self._usage.tiles.get(0, ()))))
        if len(sides) == 1 and len(tiles) > 1 and not self._is_flat:
            sides = [" * ".join(f"cdiv({self._n}, {tile})" for tile in tiles[:2])]
        guess = "this many programs cover the data. Copy the grid from the kernel's launcher."
        return DraftEntry("grid", sides if len(sides) > 1 else sides[0], guess=guess)

    def argument(self, name: str) -> DraftEntry:
        if direction := self._usage.direction(name):
            return DraftEntry(name, self._buffer(name, direction))
        value = self._number(name, name.lower())
        return DraftEntry(name, value, guess="" if value == self._n else f"`{name}` is {str(value).lower()}.")

    def _number(self, name: str, lower: str) -> object:
        if "stride" in lower:
            return 1 if _LAST_STRIDE.fullmatch(lower) else self._n
        if (
            number := next((v for form, v in _NUMBERS.items() if re.fullmatch(form, lower)), None)
        ) is not None:
            return number
        if self._is_tile(name):
            return _FLAT_TILE if self._is_flat else _TILE if all(self._tiles) else _SIDE
        if "group" in lower:
            return 2
        if self._is_length(name):
            return self._n
        return False if name in self._kernel.constexprs else 2.0

    def _buffer(self, parameter: str, direction: str) -> str:
        name = self._draft.new_name(parameter)
        value: dict[str, object] = {"type": "f32", "shape": self._n if self._is_flat else [self._n, self._n]}
        value |= {} if direction == "output" else random_source(SCALARS["f32"])
        guess = f"`{name}` has this type and shape. Triton compiles the kernel for the type that it is given."
        self._draft.add("buffers", DraftEntry(name, value, guess=guess))
        if direction != "input":
            self._draft.expect_golden(name)
        return name
