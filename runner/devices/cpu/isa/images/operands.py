"""The `[handle, {coordinates}]` of a texture or surface instruction, and moving the bytes of one texel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I8, I16, I32, I64, Value
from specrun.devices.cpu.isa.images.descriptors import GEOMETRIES, ImageDescriptor, ImageGeometry, read_image
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.devices.cpu.runtime import exits
from specrun.devices.cpu.runtime.state import NON_COHERENT, SITE_SHIFT, ExitReason
from specrun.ptx.syntax import Address, Name
from specrun.results import FaultKind

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

ANY_GEOMETRY = "|".join(GEOMETRIES)
_AXES = {
    ImageGeometry.LINE: 1,
    ImageGeometry.LINES: 1,
    ImageGeometry.PLANE: 2,
    ImageGeometry.PLANES: 2,
    ImageGeometry.VOLUME: 3,
}
_NEEDS = {
    ImageGeometry.BUFFER: "a buffer",
    ImageGeometry.LINE: "an array with one axis",
    ImageGeometry.PLANE: "an array with two axes",
    ImageGeometry.VOLUME: "an array with three axes that is not `layered`",
    ImageGeometry.LINES: "an array with `layered: true` and the shape [layers, width]",
    ImageGeometry.PLANES: "an array with `layered: true` and the shape [layers, height, width]",
}


@dataclass(frozen=True)
class ImageOperand:
    """The image operand of an instruction. `coordinates` has x, y and z, with zero for unused axes."""

    image: ImageDescriptor
    geometry: ImageGeometry
    layer: Value
    coordinates: tuple[Value, ...]


def image_at(op: Op, which: int, kind: str) -> ImageDescriptor:
    operand = op.operand(which)
    if not isinstance(operand, Address) or operand.base is None or len(operand.rest) > 1:
        raise Unsupported(f"It needs a {kind} object, not a reference or a separate sampler.")
    return read_image(op, op.read(Name(operand.base), "u64"), kind)


def place_at(op: Op, which: int, kind: str, type: str) -> ImageOperand:
    image, geometry = image_at(op, which, kind), GEOMETRIES[op.pick(*GEOMETRIES)]
    operand, is_layered = op.operand(which), geometry in (ImageGeometry.LINES, ImageGeometry.PLANES)
    items = op.items(operand.rest[0]) if isinstance(operand, Address) and operand.rest else ()
    if len(items) < is_layered + _AXES[geometry]:
        raise Unsupported("It has too few coordinates.")
    given = [op.read(item, type) for item in items[is_layered:][: _AXES[geometry]]]
    layer = op.read(items[0], "u32") if is_layered else op.code.constant(I32, 0)
    return ImageOperand(image, geometry, layer, (*given, *[given[0].like(0)] * (3 - len(given))))


def require(op: Op, image: ImageDescriptor, *accepted: ImageGeometry) -> None:
    """Report a fault unless the image has one of these geometries. A GPU would silently return zeros."""
    is_accepted = (sum(1 << geometry for geometry in accepted) >> image["geometry"]) & 1
    kind = "surface" if op.opcode.startswith("su") else "texture"
    title = f"this access needs a {kind} over {_NEEDS[accepted[0]]}"
    fault_in(op, image, is_accepted.eq(0), "out_of_bounds", title)


def fault_in(op: Op, image: ImageDescriptor, condition: Value, kind: FaultKind, title: str) -> None:
    """As `Op.fault`, with the image's address, by which the finding names its array."""
    with op.code.when(condition, rarely=True):
        stated = op.frame.kernel.add_fault(kind, title)
        op.run(
            exits.exit_to_python, ExitReason.INSTRUCTION_FAULT, op.site << SITE_SHIFT, image.address, stated
        )


def move_bytes(op: Op, address: Value, host: Value, size: Value, unit: Value, is_store: bool) -> None:
    """Copy between an image and scratch memory, in checked pieces of 1, 2 or 4 bytes."""
    with op.code.repeat(size // unit) as piece:
        start = piece * unit
        there, here = address + start.resize(I64), host.at(start)
        for type in (I8, I16, I32):
            with op.code.when(unit.eq(type.bits // 8)):
                if is_store:
                    op.store(there, here.load(type), "global")
                else:
                    flags = NON_COHERENT * op.opcode.startswith(("tex", "tld4"))
                    here.store(access.load(op.frame, there, 0, type, 1, "global", flags)[0])
