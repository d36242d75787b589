"""Checks CUDA arrays, textures and surfaces for settings that CUDA would reject or silently ignore."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from specrun.data.buffers import Buffer, CudaArray, Item, Surface, Texture
from specrun.data.conversion import show_shape
from specrun.dtypes import ARRAY_FORMATS, ArrayFormat, base_type
from specrun.results import Position, Problems, mistake, suggest

if TYPE_CHECKING:
    from specrun.data.contents import Declarations

# The largest shapes at compute capability 9.0, by whether layered and by the number of axes.
_LARGEST = {
    (False, 1): (131072,),
    (False, 2): (65536, 131072),
    (False, 3): (16384, 16384, 16384),
    (True, 2): (2048, 32768),
    (True, 3): (2048, 32768, 32768),
}
_LARGEST_SURFACE_1D = 32768
_LARGEST_OVER_BUFFER = 1 << 28


def check_array(array: CudaArray) -> None:
    name, shape, position = array.name, array.shape, array.position
    if array.channels * array.format.channels_each > 4:
        title = f"an f64 array has 1 or 2 channels, but `{name}` has {array.channels}"
        raise mistake(title, position, "Write `channels: 2` or use f32: each f64 takes two of CUDA's four.")
    if array.layered and len(shape) == 1:
        title = f"the layered array `{name}` has only one axis"
        raise mistake(title, position, "Write its shape as [layers, width] or [layers, height, width].")
    if (largest := _LARGEST.get((array.layered, len(shape)))) is None:
        title = f"an array has 1 to 3 axes, but `{name}` has the shape {show_shape(shape)}"
        raise mistake(title, position, "Leave the channels out of `shape`, and give them as `channels`.")
    if 0 in shape:
        title = f"CUDA has no empty arrays, but `{name}` has the shape {show_shape(shape)}"
        raise mistake(title, position, "Make every axis at least 1.")
    if any(length > most for length, most in zip(shape, largest, strict=True)):
        title = f"the shape of `{name}`, {show_shape(shape)}, is beyond CUDA's largest, {show_shape(largest)}"
        raise mistake(title, position, "Use a smaller array, or a buffer.")


def buffer_format(buffer: Buffer) -> tuple[ArrayFormat, int]:
    """The format and channels of a texture over a buffer."""
    return ARRAY_FORMATS[base_type(buffer.type).name], prod(buffer.type.storage.shape)


def check_texture(texture: Texture, dataset: Declarations, position: Position) -> None:
    item = _item(texture.source, "texture", dataset, position)
    if isinstance(item, Buffer):
        _check_over_buffer(texture, item, position)
    problems = Problems()
    for title, mend in _conflicts(texture, base_type(item.type).name):
        problems.add(mistake(title, position, mend))
    problems.stop_if_any()


def surface_of(source: str, dataset: Declarations, position: Position) -> Surface:
    item = _item(source, "surface", dataset, position)
    if isinstance(item, Buffer):
        mend = f"Move `{source}` from `buffers` to `arrays`, with `format` in place of `type`."
        raise mistake(f"a surface needs an array, but `{source}` is a buffer", position, mend)
    if len(item.shape) == 1 and item.shape[0] > _LARGEST_SURFACE_1D:
        title = f"a 1D surface has at most {_LARGEST_SURFACE_1D:,} elements, but `{source}` has more"
        raise mistake(title, position, "Give the array two axes, or use a buffer.")
    return Surface(source)


def _item(source: str, kind: str, dataset: Declarations, position: Position) -> Item:
    if source in dataset.items:
        return dataset.items[source]
    title = f"a {kind} needs the name of a whole array, and there is none called `{source}`"
    raise mistake(title, position, suggest(source, dataset.items, "arrays and buffers"))


def _conflicts(texture: Texture, format_name: str) -> list[tuple[str, str]]:
    name, found = texture.source, []
    is_small_integer = format_name in ("u8", "i8", "u16", "i16")
    if texture.address in ("wrap", "mirror") and texture.coords == "pixel":
        title = f"`address: {texture.address}` needs normalized coordinates: with pixel ones CUDA clamps"
        found.append((title, "Add `coords: normalized` and fetch at 0 to 1, or write `address: clamp`."))
    if texture.read == "normalized" and not is_small_integer:
        title = f"`read: normalized` is for 8- and 16-bit integers, but `{name}` holds {format_name}"
        found.append((title, "Remove `read: normalized`, or use u8, i8, u16 or i16."))
    elif texture.filter == "linear" and is_small_integer and texture.read == "element":
        title = f"`filter: linear` needs floats, but `{name}` is read as {format_name} integers"
        found.append((title, "Add `read: normalized` and fetch floats, or write `filter: point`."))
    elif texture.filter == "linear" and format_name in ("u32", "i32", "f64"):
        title = f"`filter: linear` cannot filter the {format_name} values of `{name}`"
        found.append((title, "Write `filter: point`, or use the format f32."))
    return found


def _check_over_buffer(texture: Texture, buffer: Buffer, position: Position) -> None:
    if buffer.layout:
        title = f"a texture cannot read `{buffer.name}`, which has `strides`, an `offset` or a 4-bit type"
        raise mistake(title, position, "Give the texture a buffer without them.")
    name = buffer.name
    to_array = f"move `{name}` from `buffers` to `arrays`"
    plain = Texture(name)
    for setting in ("filter", "address", "coords"):
        choice = getattr(texture, setting)
        # Outside a buffer a fetch gives zero, which is what `border` asks for.
        if choice not in (getattr(plain, setting), "border"):
            title = f"CUDA ignores `{setting}: {choice}` for a texture over a buffer such as `{name}`"
            raise mistake(title, position, f"Remove it, or {to_array}.")
    found = ARRAY_FORMATS.get(base_type(buffer.type).name)
    if not found or prod(buffer.type.storage.shape) not in ((1, 2) if found.channels_each > 1 else (1, 2, 4)):
        mend = f"Use one of {', '.join(ARRAY_FORMATS)}, or a vector of 2 or 4 of them (2 of f64)."
        raise mistake(f"a texture cannot hold the {buffer.type.name} values of `{name}`", position, mend)
    if buffer.symbol:
        title = f"a texture cannot lie over a module's variable such as `{name}`"
        raise mistake(title, position, f"Remove `symbol`, or {to_array}.")
    if not 0 < prod(buffer.shape) <= _LARGEST_OVER_BUFFER:
        title = f"a texture over a buffer has 1 to {_LARGEST_OVER_BUFFER:,} elements"
        raise mistake(title, position, f"Change the shape of `{name}`, which has {prod(buffer.shape):,}.")
