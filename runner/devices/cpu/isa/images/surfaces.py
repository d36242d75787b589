"""`suld`, `sust` and `sured`. In their `.b` forms x counts bytes, and in their `.p` forms texels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import F32, I32, I64, I128, Value, integer
from specrun.devices.cpu.isa.arithmetic.formats import HALF, SINGLE, narrow, to_double
from specrun.devices.cpu.isa.arithmetic.packed import greatest, least
from specrun.devices.cpu.isa.images.descriptors import ChannelKind, ImageDescriptor
from specrun.devices.cpu.isa.images.operands import (
    ANY_GEOMETRY,
    ImageOperand,
    fault_in,
    move_bytes,
    place_at,
    require,
)
from specrun.devices.cpu.isa.instructions import memory
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.ptx.syntax import TYPE_BITS

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

_MODE = "trap|clamp|zero"
_OUTSIDE = "the access is outside the surface"
_MISALIGNED = "the access to the surface is not at a multiple of its size"
_COUNTS_BYTES = " (x counts bytes, as in `x * sizeof(T)`)"


@contextmanager
def _reach(op: Op, place: ImageOperand, size: Value) -> Iterator[Value]:
    """Yield the address of a surface access, and skip an access that the `.zero` mode drops."""
    image, (x, y, z), layer = place.image, place.coordinates, place.layer
    require(op, image, place.geometry)
    if op.has("p"):
        x = least(greatest(x, -1, signed=True), image["width"], signed=True) * size
    last_x = (image["width"] * image.texel_bytes - size) & -size
    lasts = (last_x, image["height"] - 1, image["depth"] - 1, image["layers"] - 1)
    is_misaligned = (x & size - 1).ne(0)
    if op.has("clamp"):
        x, y, z = (
            least(greatest(at, 0, signed=True), last) for at, last in zip((x, y, z), lasts, strict=False)
        )
        layer = least(layer, lasts[3])
    is_inside = last_x.sge(0) & (x < last_x + size) & (y <= lasts[1]) & (z <= lasts[2]) & (layer <= lasts[3])
    if op.has("trap"):
        fault_in(op, image, ~is_inside, "out_of_bounds", _OUTSIDE + ("" if op.has("p") else _COUNTS_BYTES))
    fault_in(op, image, is_misaligned, "misaligned", _MISALIGNED + _COUNTS_BYTES)
    with op.code.when(is_inside):
        yield image.row_address(layer, z, y) + x.resize(I64)


def _move(op: Op, place: ImageOperand, host: Value, size: Value) -> None:
    with _reach(op, place, size) as address:
        # Rows are not padded here as on a GPU, so an access wider than a texel may lie at any address.
        unit = least(least(size, place.image.texel_bytes), 4)
        move_bytes(op, address, host, size, unit, is_store=op.opcode == "sust")


def _scratch(op: Op) -> Value:
    host = op.code.reserve(20)
    host.store(op.code.constant(I128, 0))
    return host


def _lanes(op: Op, which: int) -> int:
    lanes = int(op.pick("v2", "v4", default="v1")[1])
    if len(op.items(which)) != lanes or lanes * TYPE_BITS[op.type] > 128:
        raise Unsupported("Its registers do not match its vector, or hold more than 16 bytes.")
    return lanes


@instruction(f"suld.b.{ANY_GEOMETRY}.ca|cg|cs|cv?.v2|v4?.b8|b16|b32|b64.{_MODE}")
def load(op: Op) -> None:
    place, host = place_at(op, 1, "surface", "s32"), _scratch(op)
    lanes, bits = _lanes(op, 0), TYPE_BITS[op.type]
    _move(op, place, host, op.code.constant(I32, lanes * bits // 8))
    op.write_vector(0, [host.at(lane * bits // 8).load(integer(bits)) for lane in range(lanes)])


@instruction(f"sust.b.{ANY_GEOMETRY}.wb|cg|cs|wt?.v2|v4?.b8|b16|b32|b64.{_MODE}")
def store(op: Op) -> None:
    place, host = place_at(op, 0, "surface", "s32"), _scratch(op)
    lanes, size = _lanes(op, 1), TYPE_BITS[op.type] // 8
    for lane, value in enumerate(op.read_vector(1)):
        host.at(lane * size).store(value)
    _move(op, place, host, op.code.constant(I32, lanes * size))


@instruction(f"sust.p.1d|2d|3d.v2|v4?.b32.{_MODE}")
def store_converted(op: Op) -> None:
    """The `sust.p` store, which converts to the surface's format. Channels with no value become zero."""
    place, host = place_at(op, 0, "surface", "s32"), _scratch(op)
    size = place.image["size"]
    for lane, value in enumerate(op.read_vector(1)[: _lanes(op, 1)]):
        host.at(size * lane).store(_converted(place.image, value))
    _move(op, place, host, place.image.texel_bytes)


def _converted(image: ImageDescriptor, value: Value) -> Value:
    """Convert a value to a channel's format.

    Integers saturate, an f16 rounds towards zero, and the upper bits are zero.
    """
    size, number = image["size"], image["number"]
    mask = value.like(-1) >> 32 - size * 8
    signed = least(greatest(value, ~(mask >> 1), signed=True), mask >> 1, signed=True) & mask
    half = narrow(to_double(value.bitcast(F32), SINGLE), HALF, "rz").resize(I32)
    as_integer = number.eq(ChannelKind.INT).select(signed, least(value, mask))
    return number.eq(ChannelKind.FLOAT).select(size.eq(2).select(half, value), as_integer)


@instruction(
    f"sured.b.add|min|max.1d|2d|3d.u32|s32|u64|s64.{_MODE}",
    f"sured.b.and|or.1d|2d|3d.b32.{_MODE}",
    f"sured.p.add|min|max|and|or.1d|2d|3d.b32.{_MODE}",
)
def update(op: Op) -> None:
    place, given = place_at(op, 0, "surface", "s32"), op.read(1)
    size = given.type.bits // 8
    with _reach(op, place, op.code.constant(I32, size)) as address:
        (old,) = access.load(op.frame, address, 0, given.type, 1, "global", memory.ordering(op))
        access.store(
            op.frame, address, 0, _updated(op, place.image, old, given), "global", memory.ordering(op)
        )


def _updated(op: Op, image: ImageDescriptor, old: Value, given: Value) -> Value:
    name = op.pick("min", "max")
    if not name:
        return old + given if op.has("add") else old & given if op.has("and") else old | given
    if op.has("b"):
        return old.intrinsic(op.type[0] + name, given)
    signed, unsigned = (old.intrinsic(sign + name, given) for sign in "su")
    return image["number"].eq(ChannelKind.INT).select(signed, unsigned)
