"""Sentences that describe a launch: its threads, and the argument for each of the kernel's parameters."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from specrun.data.buffers import Pointer, Reference
from specrun.data.dataset import Dataset
from specrun.dtypes import TENSOR_MAP, DType, Struct
from specrun.explain.data import describe_reference, format_element, format_shape, join_words
from specrun.kernels.module import Parameter, PointerType
from specrun.plan.model import Dim3, Launch
from specrun.results import counted
from specrun.target import DEFAULT_STACK, format_size


def describe_launch(launch: Launch, dataset: Dataset) -> str:
    threads = counted(prod(launch.grid) * prod(launch.block), "thread")
    blocks = (
        counted(prod(launch.grid), "block") if launch.grid[1:] == (1, 1) else f"{_sides(launch.grid)} blocks"
    )
    sentences = [
        f"The kernel `{launch.kernel.name}` runs on {threads}, in {blocks} of {_sides(launch.block)}."
    ]
    if arguments := list(_arguments(launch, dataset)):
        sentences.append(f"It is given {join_words(arguments)}.")
    if constants := [f"`{name}` = {text}" for name, text in launch.kernel.constants]:
        sentences.append(f"It is compiled for {join_words(constants)}.")
    if launch.shared:
        sentences.append(f"Each block has {format_size(launch.shared)} of dynamic shared memory.")
    if launch.stack != DEFAULT_STACK:
        sentences.append(f"Each thread has {format_size(launch.stack)} of stack.")
    if launch.cluster:
        sentences.append(f"The blocks form clusters of {_sides(launch.cluster)} blocks.")
    if launch.cooperative:
        sentences.append("All blocks run at once, so that they can wait for each other.")
    return " ".join(sentences)


def _sides(dims: Dim3) -> str:
    return format_shape(dims if dims[2] > 1 else dims[:2] if dims[1] > 1 else dims[:1])


def _arguments(launch: Launch, dataset: Dataset) -> Iterator[str]:
    targets = {relocation.offset: relocation.target for relocation in launch.relocations}
    for parameter in (each for each in launch.kernel.parameters if not each.is_hidden):
        given = _given(parameter, launch.parameters, targets, dataset)
        is_obvious = not parameter.name or parameter.from_ptx or given == f"`{parameter.name}`"
        yield given if is_obvious else f"`{parameter.name}` = {given}"


def _given(parameter: Parameter, block: bytes, targets: dict[int, Reference], dataset: Dataset) -> str:
    if parameter.type is None and parameter.offset not in targets:
        return f"the bits 0x{block[parameter.offset : parameter.offset + parameter.size][::-1].hex()}"
    return _part(parameter.type, parameter.offset, block, targets, dataset)


def _part(
    dtype: DType | None, offset: int, block: bytes, targets: dict[int, Reference], dataset: Dataset
) -> str:
    if isinstance(dtype, Struct) and dtype != TENSOR_MAP:
        fields = (
            f"{field.name}: {_part(field.type, offset + field.offset, block, targets, dataset)}"
            for field in dtype.fields
        )
        return f"{{{', '.join(fields)}}}"
    if dtype is None or offset in targets:
        return _target(targets[offset], dataset)
    return "null" if isinstance(dtype, PointerType) else format_element(dtype, block[offset:])


def _target(target: Reference, dataset: Dataset) -> str:
    if isinstance(target, Pointer) and target.buffer in dataset.scratch:
        return "a scratch buffer"
    if isinstance(target, Pointer) and target.offset:
        element, rest = divmod(target.offset, dataset.buffers[target.buffer].type.size)
        if not rest:
            return f"`{target.buffer}` from element {element:,}"
    return describe_reference(target)
