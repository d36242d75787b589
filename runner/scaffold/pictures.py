"""Binds a kernel's parameters to a picture, and to a picture of the right result if there is one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

from specrun.data.images import ImageFile, read_image
from specrun.dtypes import DType, Scalar, base_type
from specrun.file_versions import version_of
from specrun.kernels.module import Kernel
from specrun.ptx.analysis.parameter_usage import KernelUsage
from specrun.results import Position, mistake
from specrun.scaffold.draft import Draft, DraftEntry, sentence
from specrun.scaffold.file_data import FileBinding, FileData
from specrun.scaffold.roles import ParameterRole, is_integer
from specrun.scaffold.sheets.columns import reading
from specrun.scaffold.sizes import Sizes, block_for, launch_entries, linear_sizes

_WIDTH = re.compile(r"w|nx|.*(width|cols|columns)|.*_?w", re.IGNORECASE)
_HEIGHT = re.compile(r"h|ny|.*(height|rows)|.*_h", re.IGNORECASE)
_CHANNELS = re.compile(r"c|nc|.*(channels?|components)", re.IGNORECASE)
_PITCH = re.compile(r".*(pitch|stride|step)", re.IGNORECASE)
_GREY = re.compile(r"gr[ae]y|luma|lumin|mask|mono", re.IGNORECASE)


def open_picture(path: Path) -> ImageFile:
    with reading(path):
        return read_image(version_of(path, Position(str(path))))


def bind_pictures(
    kernel: Kernel,
    usage: KernelUsage,
    args: list[ParameterRole],
    names: Mapping[str, str],
    picture: Path,
    answers: Path | None,
    draft: Draft,
) -> FileData:
    """The picture goes to the first input, and the answers are those of the first output."""
    readers = [arg for role in ("input", "image", "both") for arg in args if arg.role == role]
    writers = [arg for arg in args if arg.role in ("output", "both")]
    if not readers:
        title = f"`{kernel.name}` has no input that could take a picture"
        raise mistake(title, kernel.position, "Leave out `--from`, or choose another kernel.")
    reader, image = readers[0], open_picture(picture)
    takes_channels = any(is_integer(arg.type) and _CHANNELS.fullmatch(arg.name) for arg in args)
    given, channels = picture_input(
        reader.name, reader.type, picture, draft, takes_channels or reader.role == "image"
    )
    if readers[1:]:
        given = replace(given, guess=f"the picture is `{reader.name}`. {given.guess}".strip())
    height, width = draft.new_name("height"), draft.new_name("width")
    for axis, side in enumerate((height, width)):
        draft.add("let", DraftEntry(side, f"{names[reader.name]}.shape[{axis}]"))
    expected: dict[str, FileBinding] = {}
    result_channels = 1 if writers and _GREY.search(f"{writers[0].name} {kernel.name}") else channels
    sides: list[object] = [height, width]
    if answers and writers:
        result = open_picture(answers)
        result_channels = (
            1
            if result.is_grey and (channels > 1) != image.is_grey
            else channels
            if result.is_grey
            else result.channels
        )
        binding = picture_answers(writers[0].type, answers, draft, "scale" in given.keys)
        if result.pixels.shape[:2] != image.pixels.shape[:2]:
            sides = [*result.pixels.shape[:2]]
            resized = f"the kernel changes the picture's size, since `{result.name}` has another."
            binding = replace(binding, guess=f"{resized} {sentence(binding.guess)}")
        expected[writers[0].name] = binding
    has_axis = result_channels > 1 and bool(writers) and not writers[0].type.storage.shape
    shape = sides + [result_channels] * has_axis
    pixels = f"{height} * {width}"
    per_value = channels > 1 and channels == result_channels and not reader.type.storage.shape
    is_flat = not any(is_integer(arg.type) and re.search(r"pixel", arg.name, re.IGNORECASE) for arg in args)
    has_sides = any(is_integer(arg.type) and _HEIGHT.fullmatch(arg.name) for arg in args)
    count = (
        f"{pixels} * {channels}" if per_value and is_flat and not has_sides and not takes_channels else pixels
    )
    row = width if channels == 1 or reader.type.storage.shape else f"{width} * {channels}"
    lengths: dict[str, str | int] = {}
    for arg in (arg for arg in args if is_integer(arg.type) and arg.role in ("length", "setting")):
        axes = arg.use.bounds_axes if len(usage.axes) > 1 else set()
        by_name = ((_CHANNELS, channels), (_PITCH, row), (_HEIGHT, height), (_WIDTH, width))
        value = next((value for pattern, value in by_name if pattern.fullmatch(arg.name)), None)
        if value is None and arg.role == "length":
            value = width if axes == {"x"} else height if axes == {"y"} else count
        if value is not None:
            lengths[arg.name] = value
    sizes = _sizes(kernel, usage, count, [width, height], prod(image.pixels.shape[:2]), bool(lengths))
    guesses = {
        name: f"`{name}` is `{value}` for the picture." for name, value in lengths.items() if name != value
    }
    sizes = replace(sizes, lengths=lengths, guesses=guesses, shape=shape)
    return FileData("the picture", sizes, {reader.name: given}, expected)


def picture_input(
    name: str, dtype: DType, path: Path, draft: Draft, keeps_channels: bool = False
) -> tuple[FileBinding, int]:
    """The binding of an input to a picture, and how many values it has for each pixel."""
    image = open_picture(path)
    keys: dict[str, object] = {"file": draft.path_to(path)}
    channels, guesses = prod(dtype.storage.shape), []
    if channels == 1 and image.channels > 1 and image.is_grey and not keeps_channels:
        keys["channels"] = 1
        guesses.append(
            f"`{image.name}` is grey although it is saved in colour, so `{name}` has one value a pixel."
        )
    elif channels == 1 and image.channels > 1:
        channels = image.channels
        guesses.append(f"`{name}` has {channels} values for each pixel, starting with red.")
    with reading(path):
        image.with_channels(channels)
    if _is_float(dtype) and image.pixels.dtype.kind == "u":
        keys["scale"] = f"1 / {2 ** (8 * image.pixels.itemsize) - 1}"
        guesses.append(f"`{name}` runs from 0 for black to 1 for white. If not, remove `scale`.")
    return FileBinding(keys, " ".join(guesses)), channels


def picture_answers(dtype: DType, path: Path, draft: Draft, is_scaled: bool) -> FileBinding:
    image = open_picture(path)
    if image.is_lossy:
        title = f"`{image.name}` is a JPEG, whose pixels are too inexact to be the right answer"
        raise mistake(title, None, "Have the right result saved as a PNG file.")
    keys: dict[str, object] = {"file": draft.path_to(path)}
    if not _is_float(dtype) or image.pixels.dtype.kind != "u":
        return FileBinding(
            keys, "every pixel must be exactly right. To allow one grey level, add `within: 1`."
        )
    level = f"1 / {2 ** (8 * image.pixels.itemsize) - 1}" if is_scaled else 1
    keys |= ({"scale": level} if is_scaled else {}) | {"atol": level}
    return FileBinding(keys, "a pixel may be off by one grey level, since the picture's values are rounded.")


def _is_float(dtype: DType) -> bool:
    scalar = base_type(dtype)
    return isinstance(scalar, Scalar) and scalar.is_float


def _sizes(
    kernel: Kernel, usage: KernelUsage, count: str, sides: list[str], pixels: int, has_length: bool
) -> Sizes:
    if len(usage.axes) == 1:
        return linear_sizes(kernel, usage, count, pixels, has_length)
    block = block_for(kernel, usage, 2)
    launch = launch_entries(kernel, usage, sides, block, "there is one thread for each pixel.")
    return Sizes({}, count, f"cdiv({sides[0]}, {block[0]}) * cdiv({sides[1]}, {block[1]})", launch)
