"""Draft a spec for a Triton kernel.

Every length gets the same value, so the buffers are square wherever the kernel works on rows or tiles.
A sheet can be used only for a kernel that works element by element.
"""

from __future__ import annotations

import ast
import re
from typing import cast

from specrun.dtypes import SCALARS
from specrun.kernels.module import ModuleSource, Parameter
from specrun.kernels.triton.messages import KernelDescription
from specrun.kernels.triton.outline import kernels_in
from specrun.ptx.analysis.parameter_usage import ParameterUse
from specrun.results import mistake
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.draft import Draft, DraftEntry
from specrun.scaffold.file_data import FileBinding
from specrun.scaffold.kernel_lookup import module_entry, only_kernel
from specrun.scaffold.roles import ParameterRole, Role
from specrun.scaffold.sample_values import random_source
from specrun.scaffold.sheets.bindings import SheetBinder
from specrun.scaffold.sheets.for_kernel import bind_setting
from specrun.scaffold.sheets.pairing import ColumnPairing, pair_columns
from specrun.scaffold.sizes import LONGEST_TO_TRY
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


def draft_for_triton(source: ModuleSource, name: str, files: DataFiles | None, draft: Draft) -> None:
    kernel, usage = read_triton_kernel(source, name)
    if not usage.written & set(kernel.parameters):
        fix = "A test needs something to compare, so choose a kernel that stores through a pointer."
        raise mistake(f"`{name}` seems to have no output", kernel.position, fix)
    draft.add("modules", DraftEntry("main", module_entry(source, draft)))
    drafter = _TritonDrafter(kernel, usage, files, draft)
    arguments = tuple(map(drafter.argument, drafter.parameters))
    below = (drafter.grid(), DraftEntry("args", below=arguments))
    draft.add("launches", DraftEntry("kernel", name, below=below, is_item=True))


class _TritonDrafter:
    """Adds the buffers for a Triton kernel's parameters to a draft, and guesses its numbers and its grid."""

    def __init__(
        self, kernel: KernelDescription, usage: TritonUsage, files: DataFiles | None, draft: Draft
    ) -> None:
        self._kernel, self._usage, self._draft = kernel, usage, draft
        self.parameters = [
            each for each in kernel.parameters if each not in {*kernel.supplied, *kernel.defaults}
        ]
        self._lengths = {each for names in usage.bounds.values() for each in names}
        # For each axis of the grid, the constexpr that one program covers, or None if it covers one row.
        self._tiles = [
            next((each for each in usage.tiles.get(axis, ()) if self._is_tile(each)), None)
            for axis in range(max(usage.tiles, default=0) + 1)
        ]
        has_strides = any("stride" in each.lower() for each in kernel.parameters)
        self._is_flat = len(self._tiles) == 1 and bool(self._tiles[0]) and not has_strides
        self._n = draft.new_name("n")
        self._names = {each: draft.new_name(each) for each in self.parameters if usage.direction(each)}
        self._roles = {each: self._role(each) for each in self.parameters if not self._is_tile(each)}
        self._pairing, self._binder = ColumnPairing(), SheetBinder(draft)
        if files:
            self._read_sheet(files)
            return
        guess = "every length has this value." + ("" if self._is_flat else " The buffers are square.")
        draft.add("params", DraftEntry(self._n, _FLAT_LENGTH if self._is_flat else _SIDE, guess=guess))
        if self._is_flat and self._lengths:
            draft.variable_sizes[self._n] = 1, LONGEST_TO_TRY

    def _role(self, name: str) -> ParameterRole:
        role = self._usage.direction(name) or ("length" if self._is_length(name) else "setting")
        dtype = SCALARS["i32" if role == "length" else "f32"]
        return ParameterRole(name, cast(Role, role), dtype, Parameter(name, "", 0, 0, dtype), ParameterUse())

    def _read_sheet(self, files: DataFiles) -> None:
        if files.is_picture or not self._is_flat:
            title = (
                "a Triton kernel can take a sheet only if it works element by element, and takes no picture"
            )
            raise mistake(title, None, "Leave out `--from`, and then give each buffer a `file` in the spec.")
        self._pairing = pair_columns(list(self._roles.values()), files.tables(), files.choices)
        if not (first := next((each for each in self._names if each in self._pairing.given), None)):
            raise mistake(
                "no column of the sheet fits an input of the kernel", None, "Name the columns after them."
            )
        guess = "every length is the number of rows in the sheet."
        self._draft.add("let", DraftEntry(self._n, f"len({self._names[first]})", guess=guess))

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
        role = self._roles.get(name)
        if role and (given := bind_setting(role, self._pairing, self._binder)):
            param = self._draft.new_name(name)
            self._draft.add("params", DraftEntry(param, given.keys, guess=given.guess))
            return DraftEntry(name, param)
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
        name, dtype = self._names[parameter], SCALARS["f32"]
        shape = self._n if self._is_flat else [self._n, self._n]
        given = FileBinding({"shape": shape} | ({} if direction == "output" else random_source(dtype)))
        if columns := self._pairing.given.get(parameter):
            given = self._binder.column(parameter, dtype, columns)
        guess = f"`{name}` has this type and shape. Triton compiles the kernel for the type that it is given."
        value = {"type": "f32", **given.keys}
        self._draft.add("buffers", DraftEntry(name, value, guess=f"{guess} {given.guess}".strip()))
        if columns := self._pairing.answers.get(parameter):
            answers = self._binder.answers(parameter, dtype, columns)
            self._draft.add("expect", DraftEntry(name, answers.keys, guess=answers.guess))
        elif direction != "input":
            self._draft.expect_golden(name)
        return name
