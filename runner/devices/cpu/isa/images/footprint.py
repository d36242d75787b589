"""Which texels a fetch touches, and with what weights. The fixed-point rules are those measured on sm_90."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import F64, I1, I32, I64, Value
from specrun.devices.cpu.isa.arithmetic.packed import greatest, least
from specrun.devices.cpu.isa.images.descriptors import AddressMode, ImageDescriptor, ImageGeometry

# A weight has 8 fractional bits.
WHOLE = 256
TAP_BYTES = 32
# Measured: a deeper 3D array has its normalized coordinates cut one bit more finely.
_SHALLOW = 2300


@dataclass(frozen=True)
class Tap:
    """One texel that a fetch reads, kept in scratch memory.

    Its address is zero if there is nothing to load.
    """

    start: Value

    @staticmethod
    def of(taps: Value, number: Value | int) -> Tap:
        return Tap(taps.at(number * TAP_BYTES))

    @property
    def address(self) -> Value:
        return self.start.load(I64)

    @property
    def weight(self) -> Value:
        return self.start.at(8).load(I32)

    @property
    def is_live(self) -> Value:
        """Whether its weight was above zero before rounding."""
        return self.start.at(12).load(I32).ne(0)

    @property
    def texel(self) -> Value:
        return self.start.at(16)

    def set(self, address: Value, weight: Value, is_live: Value) -> None:
        self.start.store(address)
        self.start.at(8).store(weight)
        self.start.at(12).store(is_live.resize(I32))
        for half in (0, 8):
            self.texel.at(half).store(address.like(0))


@dataclass(frozen=True)
class _Axis:
    """The two texels around a coordinate (-1 for the border), and the weight of the second."""

    indices: tuple[Value, Value]
    fraction: Value


def tap_count(geometry: ImageGeometry, is_whole: bool) -> int:
    """The largest number of texels that a fetch reads. They are ordered by x, then y, then z."""
    return 1 if is_whole else 8 if geometry == ImageGeometry.VOLUME else 4


@shared
def locate_whole(low: Value, high: Value, taps: Value, layer: Value, x: Value, y: Value, z: Value) -> Value:
    """Find the one texel at integer coordinates, which ignore the texture's settings and read zero outside
    it.
    """
    image = ImageDescriptor(low, high)
    is_inside = (
        (layer < image["layers"]) & (x < image["width"]) & (y < image["height"]) & (z < image["depth"])
    )
    Tap(taps).set(is_inside.select(_address(image, layer, x, y, z), 0), x.like(WHOLE), is_inside)
    return x.like(1)


@shared
def locate(
    low: Value, high: Value, taps: Value, layer: Value, *place: Value, geometry: ImageGeometry, gathers: bool
) -> Value:
    """Find the texels of a fetch, and return their count. `place` has three coordinates and three offsets."""
    image, code = ImageDescriptor(low, high), low.code
    layer = least(layer, image["layers"] - 1)
    blends = code.constant(I1, 1) if gathers else image["is_linear"]
    axes = _axes(image, place, blends, geometry, gathers)
    first = [axis.indices[0] for axis in axes]
    with code.when(~blends):
        _set_tap(Tap(taps), image, layer, first, layer.like(WHOLE), ~blends)
    with code.when(blends):
        weights = _weights(*(axis.fraction for axis in axes))
        for number, sides in enumerate(list(product((0, 1), repeat=3))[: tap_count(geometry, False)]):
            is_live = blends
            for axis, side in zip(axes, reversed(sides), strict=True):
                is_live = is_live & axis.fraction.ne(0) if side and not gathers else is_live
            indices = [axis.indices[side] for axis, side in zip(axes, reversed(sides), strict=True)]
            _set_tap(Tap.of(taps, number), image, layer, indices, weights[number], is_live)
    return blends.select(layer.like(tap_count(geometry, False)), 1)


def _set_tap(
    tap: Tap, image: ImageDescriptor, layer: Value, indices: list[Value], weight: Value, is_live: Value
) -> None:
    x, y, z = indices
    is_loaded = is_live & (x | y | z).sge(0)
    tap.set(is_loaded.select(_address(image, layer, x, y, z), 0), weight, is_live)


def _address(image: ImageDescriptor, layer: Value, x: Value, y: Value, z: Value) -> Value:
    return image.row_address(layer, z, y) + x.resize(I64) * image.texel_bytes.resize(I64)


def _axes(
    image: ImageDescriptor, place: tuple[Value, ...], blends: Value, geometry: ImageGeometry, gathers: bool
) -> list[_Axis]:
    # The hardware fetches from a 1D array as from a 2D one at y = 0, half of the way into the border.
    count = {ImageGeometry.LINES: 1, ImageGeometry.VOLUME: 3}.get(geometry, 2)
    lengths = [image["width"], image["height"], image["depth"]]
    axes = []
    for axis, bits in enumerate(_precisions(*lengths)[:count]):
        spot = _fixed_point(image, place[axis], lengths[axis], bits, blends) + place[3 + axis] * WHOLE
        if not gathers:
            clamped = least(greatest(spot, 0, signed=True), (lengths[axis] - 1) * WHOLE)
            spot = image["edge"].eq(AddressMode.CLAMP).select(clamped, spot)
        below, above = (_resolve(image, spot.sar(8) + side, lengths[axis]) for side in (0, 1))
        axes.append(_Axis((below, above), spot & WHOLE - 1))
    zero = lengths[0].like(0)
    return axes + [_Axis((zero, zero), zero)] * (3 - count)


def _precisions(width: Value, height: Value, depth: Value) -> list[Value]:
    """The number of fractional bits that each normalized coordinate is truncated to before it is scaled."""
    longest, is_deep = greatest(width, height), depth > _SHALLOW
    across = (is_deep | (longest > 8192)).resize(I64) + (longest > 65536).resize(I64) + 21
    return [across, across, is_deep.resize(I64) + 21]


def _fixed_point(
    image: ImageDescriptor, coordinate: Value, length: Value, bits: Value, blends: Value
) -> Value:
    """A coordinate in 256ths of a texel, from the centre of the first."""
    is_zero = ~(coordinate.intrinsic("fabs") >= 2.0**-126)
    number = is_zero.select(0, coordinate).cast("fpext", F64)
    number = number.intrinsic("maxnum", -(2.0**26)).intrinsic("minnum", 2.0**26)
    one = 1 << bits
    cut = (number * one.cast("sitofp", F64)).intrinsic("floor").cast("fptosi", I64)
    is_normalized = image["is_normalized"]
    reach = is_normalized.select(one << 4, one << 20)
    held = least(greatest(cut, -reach, signed=True), reach, signed=True)
    cut = (image["edge"] >= AddressMode.WRAP).select(cut & (one << 1) - 1, held)
    texels = cut * is_normalized.select(length, 1).resize(I64)
    nearest = (texels.sar(bits - 9) + 1).sar(1) - WHOLE // 2
    return blends.select(nearest, texels.sar(bits) * WHOLE).resize(I32)


def _resolve(image: ImageDescriptor, index: Value, length: Value) -> Value:
    edge, period = image["edge"], length * 2
    turned = (index + period * 8) % period
    repeated = (turned < length).select(
        turned, edge.eq(AddressMode.WRAP).select(turned - length, period - 1 - turned)
    )
    clamped = least(greatest(index, 0, signed=True), length - 1)
    outside = edge.eq(AddressMode.CLAMP).select(clamped, edge.eq(AddressMode.BORDER).select(-1, repeated))
    return (index < length).select(index, outside)


def _weights(x: Value, y: Value, z: Value) -> list[Value]:
    """The filter weights. The total is split along z, then x, then y, and each split is rounded to 8 bits."""
    weights = []
    for plane in (WHOLE - z, z):
        right = plane * x + 128 >> 8
        left = plane - right
        far_left, far_right = left * y + 127 >> 8, right * y + 128 >> 8
        weights += [left - far_left, right - far_right, far_left, far_right]
    return weights
