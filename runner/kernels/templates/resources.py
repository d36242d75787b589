"""The scratch buffers and launches that a template adds while it renders."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from math import prod

from specrun.data.buffers import Buffer
from specrun.data.dataset import Dataset
from specrun.data.recipes import ValuesRecipe
from specrun.dtypes import QUANTIZED, DType
from specrun.kernels.templates.variables import BufferInfo, buffer_info
from specrun.results import Position, mistake
from specrun.spec.document.nodes import ListNode, MapNode, Node, ScalarNode
from specrun.spec.models.launches import LaunchSpec
from specrun.values import TypedArray

MAX_RESOURCES = 10_000


class TemplateResources:
    """Collects the scratch buffers and launches of one rendering.

    Kernels access a CUDA array through a scratch copy. `read` and `written` map each array to its copy.
    """

    def __init__(self, module: str, dataset: Dataset, position: Position) -> None:
        self.module, self.dataset, self.position = module, dataset, position
        self.scratch: dict[str, Buffer] = {}
        self.launches: list[LaunchSpec] = []
        self.read: dict[BufferInfo, BufferInfo] = {}
        self.written: dict[BufferInfo, BufferInfo] = {}

    def add_scratch(self, name: str, dtype: DType, shape: tuple[int, ...], position: Position) -> BufferInfo:
        if name in self.scratch:
            raise mistake(f"there are two scratch buffers called `{name}`", position, "Rename one of them.")
        if prod(shape) * dtype.size >= 2**63:
            raise mistake(f"the scratch buffer `{name}` is too large", position, "Shrink it.", kind="limit")
        self._check_count(position)
        self.scratch[name] = Buffer(self._unused_name(name), dtype, shape, position)
        return buffer_info(self.scratch[name])

    def add_table(self, data: TypedArray) -> BufferInfo:
        """Add a scratch buffer that is initialized with data from the host."""
        name, shape = self._unused_name(f"table_{len(self.scratch)}"), data.array.shape
        initial = ValuesRecipe(name, data.type, shape, self.position, data.array.tobytes())
        self.scratch[name] = Buffer(name, data.type, shape, self.position, initial)
        return buffer_info(self.scratch[name])

    def _unused_name(self, name: str) -> str:
        """Return a name that is valid in formulas, and that neither the spec nor another module uses."""
        preferred = f"{self.module}__{name}"
        found = re.sub(r"\W|^(?=\d)", "_", preferred)
        if found != preferred:
            found += f"_{zlib.crc32(preferred.encode()):x}"
        while found in self.dataset.items or found in self.dataset.params or found in self.dataset.lets:
            found += "_"
        return found

    def linear(self, name: str, *, is_written: bool = False) -> BufferInfo:
        """Return a buffer itself or, for a CUDA array, its scratch copy in linear memory."""
        item = self.dataset.items[name]
        if isinstance(item, Buffer):
            if item.type.name in QUANTIZED or (item.layout and not item.layout.is_dense):
                what = f"the type {item.type.name}" if item.type.name in QUANTIZED else "`strides`"
                title = f"a template cannot work on `{name}`, which has {what}"
                raise mistake(title, self.position, "Use a kernel of your own for it.", kind="unsupported")
            return buffer_info(item)
        array = buffer_info(item)
        copy = self.read.get(array) or self.written.get(array)
        copy = copy or self.add_scratch(f"copy_of_{name}", item.type, item.shape, self.position)
        (self.written if is_written else self.read)[array] = copy
        return copy

    def add_launch(self, keys: Mapping[str, object], position: Position) -> None:
        self._check_count(position)
        self.launches.append(LaunchSpec.from_node(_node({**keys, "module": self.module}, position), "launch"))

    def take_launches(self) -> list[LaunchSpec]:
        taken, self.launches = self.launches, []
        return taken

    def _check_count(self, position: Position) -> None:
        if len(self.scratch) + len(self.launches) >= MAX_RESOURCES:
            title = f"this template adds more than {MAX_RESOURCES:,} launches and scratch buffers"
            raise mistake(title, position, "Use `repeat` in a launch, or fewer steps.", kind="limit")


def _node(value: object, at: Position) -> Node:
    """Convert a template's value to the YAML node that it would be in a spec."""
    if isinstance(value, Mapping):
        entries = MapNode(at)
        for key, item in value.items():
            entries.add(str(key), _node(item, at), at, at)
        return entries
    if isinstance(value, list | tuple):
        return ListNode(at, [_node(item, at) for item in value], [at] * len(value))
    if isinstance(value, BufferInfo) and (value.lanes or value.scalar.kind in ("complex", "ptr")):
        # A template's kernel may take these as plain scalars, one component at a time.
        return _node({"cast": value.name}, at)
    if value is None or isinstance(value, int | float):
        return ScalarNode(str(value).lower(), value, at)
    return ScalarNode(str(value), str(value), at)
