"""What a texture or surface handle points at on the cpu device: 32 bytes that describe the image."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from math import prod
from typing import TYPE_CHECKING

from specrun.data.buffers import CudaArray, Item, Surface, Texture
from specrun.devices.cpu.codegen.ir import I32, I64, I128, Value
from specrun.dtypes import ARRAY_FORMATS, SCALARS, base_type

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op


class ImageGeometry(IntEnum):
    """The dimensions of an image. `LINES` and `PLANES` are the layered 1D and 2D arrays."""

    BUFFER, LINE, PLANE, VOLUME, LINES, PLANES = range(6)


class ChannelKind(IntEnum):
    """The kind of number in an image's channels."""

    UINT, INT, FLOAT = range(3)


class AddressMode(IntEnum):
    """A texture's address mode, which says what a fetch beyond the edge returns."""

    CLAMP, BORDER, WRAP, MIRROR = range(4)


GEOMETRIES = {
    "1d": ImageGeometry.LINE,
    "2d": ImageGeometry.PLANE,
    "3d": ImageGeometry.VOLUME,
    "a1d": ImageGeometry.LINES,
    "a2d": ImageGeometry.PLANES,
}

_MAGIC = {"texture": 0x7E87_04E5, "surface": 0x50BF_ACE5}
# Each field's first bit and width. None crosses bit 128.
_FIELDS = {
    **{"magic": (64, 32), "geometry": (96, 4), "number": (100, 4), "size": (104, 4), "channels": (108, 4)},
    **{"edge": (112, 4), "is_linear": (116, 1), "is_normalized": (117, 1), "reads_floats": (118, 1)},
    **{"width": (128, 32), "height": (160, 32), "depth": (192, 32), "layers": (224, 32)},
}


def describe(reference: Texture | Surface, item: Item, address: int) -> bytes:
    """Build the descriptor of a texture or surface. Its first eight bytes are `address`, that of the data."""
    scalar = ARRAY_FORMATS[base_type(item.type).name].scalar
    scalar = SCALARS["i32"] if scalar.name == "f64" else scalar
    fields = {
        "magic": _MAGIC["texture" if isinstance(reference, Texture) else "surface"],
        "number": ChannelKind[scalar.kind.upper()],
        "size": scalar.size,
        "channels": item.type.size // scalar.size,
        **_extent(item),
    }
    if isinstance(reference, Texture):
        fields["edge"] = AddressMode[reference.address.upper()]
        fields["is_linear"] = reference.filter == "linear"
        fields["is_normalized"] = reference.coords == "normalized"
        fields["reads_floats"] = reference.read == "normalized"
    return sum((value << _FIELDS[name][0] for name, value in fields.items()), address).to_bytes(32, "little")


def _extent(item: Item) -> dict[str, int]:
    if not isinstance(item, CudaArray):
        return {
            "geometry": ImageGeometry.BUFFER,
            "width": prod(item.shape),
            "height": 1,
            "depth": 1,
            "layers": 1,
        }
    layers, axes = (item.shape[0], item.shape[1:]) if item.layered else (1, item.shape)
    width, height, depth = (*reversed(axes), 1, 1)[:3]
    geometry = GEOMETRIES[f"{'a' if item.layered else ''}{len(axes)}d"]
    return {"geometry": geometry, "width": width, "height": height, "depth": depth, "layers": layers}


@dataclass(frozen=True)
class ImageDescriptor:
    """A descriptor loaded into two i128 values.

    `image["width"]` is a field, as an i32, or an i1 for a flag.
    """

    low: Value
    high: Value

    def __getitem__(self, name: str) -> Value:
        start, bits = _FIELDS[name]
        field = ((self.high if start >= 128 else self.low) >> start % 128).resize(I32) & (1 << bits) - 1
        return field.ne(0) if bits == 1 else field

    @property
    def address(self) -> Value:
        return self.low.resize(I64)

    @property
    def texel_bytes(self) -> Value:
        return self["size"] * self["channels"]

    def row_address(self, layer: Value, z: Value, y: Value) -> Value:
        row = ((layer + z) * self["height"] + y).resize(I64)
        return self.address + row * (self["width"] * self.texel_bytes).resize(I64)


def read_image(op: Op, handle: Value, kind: str) -> ImageDescriptor:
    """The descriptor behind a handle, which must be a `texture` or a `surface`."""
    title = f"the handle is not a {kind} object: pass an array as `{{{kind}: NAME}}`"
    op.fault(handle.eq(0), "out_of_bounds", title)
    low = op.load(handle, I128, "global")
    op.fault(ImageDescriptor(low, low)["magic"].ne(_MAGIC[kind]), "out_of_bounds", title)
    return ImageDescriptor(low, op.load(handle + 16, I128, "global"))
