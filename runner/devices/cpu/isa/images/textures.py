"""`tex` and `tld4`, and the queries `txq` and `suq`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import F32, I1, I32, Value
from specrun.devices.cpu.isa.arithmetic.formats import HALF, SINGLE, narrow, to_double
from specrun.devices.cpu.isa.arithmetic.packed import join, least
from specrun.devices.cpu.isa.images.descriptors import ImageGeometry
from specrun.devices.cpu.isa.images.filtering import fetched, gathered
from specrun.devices.cpu.isa.images.footprint import TAP_BYTES, Tap, locate, locate_whole, tap_count
from specrun.devices.cpu.isa.images.operands import (
    ANY_GEOMETRY,
    ImageOperand,
    image_at,
    move_bytes,
    place_at,
    require,
)
from specrun.devices.cpu.lowering.table import instruction

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

# The hardware holds all of these as layers of planes, and fetches from each in any of these ways.
_PLANAR = (ImageGeometry.LINE, ImageGeometry.PLANE, ImageGeometry.PLANES)


@instruction(
    f"tex.base|level|grad?.{ANY_GEOMETRY}.v4.u32|s32|f16|f32.s32|f32",
    f"tex.base|level|grad?.{ANY_GEOMETRY}.v2.f16x2.s32|f32",
)
def fetch(op: Op) -> None:
    place = place_at(op, 1, "texture", op.type)
    # An array has one level of detail, so neither a level nor gradients change the result.
    offsets_at = 2 + op.has("level") + 2 * op.has("grad")
    for unused in range(2, offsets_at):
        op.operand(unused)
    taps, count = _load_taps(op, place, offsets_at)
    most = tap_count(place.geometry, op.type == "s32")
    _give(op, fetched(place.image.low, place.image.high, taps, count, most))


@instruction("tld4.r|g|b|a.2d|a2d.v4.u32|s32|f32.f32")
def gather(op: Op) -> None:
    place = place_at(op, 1, "texture", "f32")
    taps, count = _load_taps(op, place, 2)
    channel = count.like("rgba".index(op.pick(*"rgba")))
    _give(op, gathered(place.image.low, place.image.high, taps, channel))


def _load_taps(op: Op, place: ImageOperand, offsets_at: int) -> tuple[Value, Value]:
    image, geometry, is_whole = place.image, place.geometry, op.type == "s32"
    if is_whole and geometry == ImageGeometry.LINE:
        require(op, image, ImageGeometry.BUFFER)
    else:
        require(
            op, image, geometry, *(other for other in _PLANAR if geometry in _PLANAR and other != geometry)
        )
    given = op.read_vector(offsets_at, "s32")[:3] if op.count > offsets_at else []
    offsets = [(offset << 28).sar(28) for offset in given] + [op.code.constant(I32, 0)] * (3 - len(given))
    # Four bytes are read for a channel of any size, so the last tap needs a little room after it.
    taps = op.code.reserve(tap_count(geometry, is_whole) * TAP_BYTES + 4)
    start = (image.low, image.high, taps, place.layer)
    if is_whole:
        count = locate_whole(
            *start, *(at + offset for at, offset in zip(place.coordinates, offsets, strict=True))
        )
    else:
        count = locate(*start, *place.coordinates, *offsets, geometry=geometry, gathers=op.opcode == "tld4")
    size = image.texel_bytes
    with op.code.repeat(count) as number:
        tap = Tap.of(taps, number)
        address = tap.address
        with op.code.when(address.ne(0)):
            move_bytes(op, address, tap.texel, size, least(size, 4), is_store=False)
    return taps, count


def _give(op: Op, channels: tuple[Value, ...]) -> None:
    results = list(channels)
    if op.has("f16", "f16x2"):
        results = [narrow(to_double(channel.bitcast(F32), SINGLE), HALF) for channel in channels]
    op.write_vector(0, [join(results[:2]), join(results[2:])] if op.has("v2") else results)
    # The predicate tells whether a sparse array's texels are resident, and no array here is sparse.
    op.write_second(0, op.code.constant(I1, 1))


@instruction("txq.level?.width|height|depth.b32", "suq.width|height|depth.b32")
def query(op: Op) -> None:
    image = image_at(op, 1, "texture" if op.opcode == "txq" else "surface")
    geometry, size = image["geometry"], image[op.pick("width", "height", "depth")]
    # The layers count as the axis after the last.
    if op.has("height"):
        size = geometry.eq(ImageGeometry.LINES).select(image["layers"], size)
        size = geometry.eq(ImageGeometry.LINE).select(0, size) if op.opcode == "suq" else size
    elif op.has("depth"):
        layers = geometry.eq(ImageGeometry.PLANES).select(image["layers"], 0)
        size = geometry.eq(ImageGeometry.VOLUME).select(size, layers)
    op.write(0, op.read(2, "s32").eq(0).select(size, 0) if op.has("level") else size)
