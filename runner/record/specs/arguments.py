"""Decode a launch's parameter bytes into the values of a spec's `args`, with placeholders for pointers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specrun.dtypes import SCALARS, TENSOR_MAP, DType, Scalar, Struct, VectorType, c_array, lay_out, leaves
from specrun.kernels.module import HandleType, Parameter, PointerType
from specrun.plan.accessors import accessor_of
from specrun.plan.arguments import may_be_tensor_map
from specrun.record.captures import POINTER_SIZE, CapturedLaunch, Unrecordable, words_of
from specrun.record.specs.buffers import are_likely_floats
from specrun.record.specs.pointers import PointerUse, TensorMapUse, region_at
from specrun.scaffold.draft import Draft
from specrun.scaffold.sample_values import type_name
from specrun.values import decode


@dataclass(frozen=True)
class RecordedArgument:
    """An entry of `args`. `value` is plain data, with a `PointerUse` wherever it refers to memory."""

    name: str | None
    value: Any
    about: str = ""
    guess: str = ""


def pointers_in(value: Any) -> Iterator[PointerUse]:
    if isinstance(value, PointerUse):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from pointers_in(item)


def is_whole_map(launch: CapturedLaunch, index: int, parameter: Parameter) -> bool:
    """Whether a parameter is a tensor map, or a CuTe atom of one, which nvcc and NVRTC pad differently."""
    is_encoded = any((each.parameter, each.offset) == (index, 0) for each in launch.tensor_maps)
    return is_encoded and may_be_tensor_map(parameter)


def plain_number(number: Any) -> Any:
    """A number as YAML or a formula can write it."""
    if isinstance(number, complex):
        return str(number).strip("()")
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


class ArgumentDecoder:
    """Decodes the parameters of one launch. `doubts` collects what could explain a failed replay.

    `is_checked` means that the module knows the parameters' types, so that numbers need not name theirs.
    """

    def __init__(self, launch: CapturedLaunch, draft: Draft, is_checked: bool) -> None:
        self._launch, self._draft, self._is_checked = launch, draft, is_checked
        self._maps = {(each.parameter, each.offset): each for each in launch.tensor_maps}
        self.doubts: list[str] = []

    def argument(self, index: int, parameter: Parameter) -> RecordedArgument:
        name, dtype, guess = parameter.name or f"arg{index + 1}", parameter.type, ""
        if is_whole_map(self._launch, index, parameter):
            dtype = TENSOR_MAP
        elif dtype is None or (not self._is_checked and self._is_address(index, parameter)):
            dtype = self._guessed_type(index, name)
            guess = "this is a float." if isinstance(dtype, Scalar) and dtype.is_float else ""
        value = self._value(dtype, (index, 0), name, parameter.is_hidden)
        if accessor_of(dtype) and value["data_"]:
            sizes, strides = value["sizes_"], value["strides_"]
            value["data_"] = replace(value["data_"], shape=tuple(sizes), strides=tuple(strides))
        is_bare = isinstance(dtype, Scalar) and (dtype.kind == "ptr" or (self._is_checked and parameter.type))
        if not (is_bare or dtype == TENSOR_MAP):
            # A spec can use the name of the kernel's own struct without describing it.
            is_theirs = isinstance(dtype, Struct) and dtype is parameter.type and dtype.name
            value = {dtype.name if is_theirs else type_name(dtype, self._draft): value}
        about = "" if self._is_checked and parameter.name else f"{parameter.spelling} {parameter.name or ''}"
        return RecordedArgument(parameter.name, value, about.strip(), guess)

    def _is_address(self, index: int, parameter: Parameter) -> bool:
        """Whether a 64-bit integer has an address in it."""
        is_integer = isinstance(parameter.type, Scalar) and parameter.type.kind in ("int", "uint")
        return is_integer and any(map(self._points, words_of(self._launch.parameters[index]).values()))

    def _points(self, word: int) -> bool:
        return region_at(self._launch, word) is not None or word in self._launch.host_addresses

    def _guessed_type(self, index: int, name: str) -> DType:
        """A type with the parameter's pointers and tensor maps in their places, and raw words around them."""
        content = self._launch.parameters[index]
        pointers: dict[int, DType] = {
            offset: SCALARS["ptr"] for offset, word in words_of(content).items() if self._points(word)
        }
        if len(content) in (1, 2, 4, POINTER_SIZE):
            return pointers.get(0) or _guessed_scalar(content)
        maps: dict[int, DType] = {
            offset: TENSOR_MAP for parameter, offset in self._maps if parameter == index
        }
        outside = {
            at: each for at, each in pointers.items() if not any(0 <= at - m < TENSOR_MAP.size for m in maps)
        }
        # CUDA 12 and 13 align a map differently. One that cannot be a field is kept as a pointer and words.
        for members in (outside | maps, pointers):
            if struct := _struct_with(name.capitalize(), members, len(content)):
                return struct
        raise Unrecordable(f"its parameter {index + 1} is a struct with a layout that a spec cannot have")

    def _value(self, dtype: DType, place: tuple[int, int], name: str, is_scratch: bool = False) -> Any:
        index, offset = place
        content = self._launch.parameters[index][offset : offset + dtype.size]
        if dtype == TENSOR_MAP:
            if place not in self._maps:
                raise Unrecordable(f"`{name}` is a tensor map that `cuTensorMapEncodeTiled` did not make")
            return TensorMapUse.of(self._maps[place], name.removesuffix("_map").removesuffix("_desc"))
        if isinstance(dtype, Struct):
            names = _buffer_names(dtype, name)
            return {
                each.name: self._value(each.type, (index, offset + each.offset), names[each.name])
                for each in dtype.fields
            }
        if isinstance(dtype, VectorType):
            items = np.empty(math.prod(dtype.shape), object)
            for at in range(items.size):
                items[at] = self._value(
                    dtype.element, (index, offset + at * dtype.element.size), f"{name}{at}"
                )
            return items.reshape(dtype.shape).tolist()
        if isinstance(dtype, HandleType):
            raise Unrecordable(f"`{name}` is a {dtype.of} object, which `record` does not capture")
        word = int.from_bytes(content, "little")
        if dtype.kind == "ptr":
            return self._pointer(word, dtype, place, name, is_scratch)
        if dtype.size == POINTER_SIZE and not dtype.is_float and self._points(word):
            self.doubts.append(f"`{name}` is an integer with an address in it, so try it without `--source`")
        number = decode(dtype, np.frombuffer(content, dtype.storage))
        # NumPy prints the fewest digits that give the same bits.
        return plain_number(float(str(np.float32(number[0]))) if dtype.name == "f32" else number.tolist()[0])

    def _pointer(
        self, address: int, dtype: Scalar, place: tuple[int, int], name: str, is_scratch: bool
    ) -> PointerUse | None:
        if address in self._launch.host_addresses:
            raise Unrecordable(f"`{name}` points to host memory")
        if region_at(self._launch, address) is None:
            if address:
                self.doubts.append(f"`{name}` points to host memory or freed memory, and was written as null")
            return None
        pointee, const = (dtype.pointee, dtype.const) if isinstance(dtype, PointerType) else (None, False)
        return PointerUse(address, name, place, pointee, const, is_scratch)


def _buffer_names(struct: Struct, name: str) -> dict[str, str]:
    """Names for what the fields point to. A struct with one pointer, such as a span, gives it its own."""
    pointers = sum(scalar.kind == "ptr" for _, scalar in leaves(struct))
    has_one = pointers + sum(each.type == TENSOR_MAP for each in struct.fields) == 1
    # The fields of a guessed struct are only offsets.
    return {
        field: name if has_one else f"{name}_{field}" if re.fullmatch(r"at\d+", field) else field
        for field in (each.name for each in struct.fields)
    }


def _struct_with(name: str, members: dict[int, DType], size: int) -> Struct | None:
    """A struct of this size with these members at their offsets, if C's rules allow one."""
    word = SCALARS["u8" if size % 4 else "i32"]
    fields: list[tuple[str, DType]] = []
    end = 0
    for offset, dtype in [*sorted(members.items()), (size, word)]:
        if offset > end:
            fields.append((f"at{end}", c_array(word, ((offset - end) // word.size,))))
        fields.append((f"at{offset}", dtype))
        end = offset + dtype.size
    struct = lay_out(name, fields[:-1])
    return struct if struct.size == size else None


def _guessed_scalar(content: bytes) -> Scalar:
    bits = 8 * len(content)
    return SCALARS[f"f{bits}" if bits >= 32 and are_likely_floats(content, len(content)) else f"i{bits}"]
