"""Computes the result of a texture fetch from its texels, matching sm_90 bit for bit."""

from __future__ import annotations

from functools import reduce
from operator import add

from specrun.devices.cpu.codegen.builder import shared
from specrun.devices.cpu.codegen.ir import F32, F64, I1, I16, I32, I64, Value
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, HALF, SINGLE, to_single
from specrun.devices.cpu.isa.arithmetic.packed import greatest
from specrun.devices.cpu.isa.images.descriptors import ChannelKind, ImageDescriptor
from specrun.devices.cpu.isa.images.footprint import WHOLE, Tap

_WIDENED_HALF_NAN = 0x7FFFE000


@shared
def fetched(low: Value, high: Value, taps: Value, count: Value, most: int) -> tuple[Value, ...]:
    """The four channels as 32-bit patterns. Those that the texture lacks are zero."""
    image, code = ImageDescriptor(low, high), low.code
    results = code.reserve(16)
    for half in (0, 8):
        results.at(half).store(code.constant(I64, 0))
    with code.repeat(image["channels"]) as channel:
        result, is_float = results.at(channel * 4), image["number"].eq(ChannelKind.FLOAT)
        with code.when(count.eq(1)):
            value = _element(low, Tap(taps).texel, channel)
            result.store(image["reads_floats"].select(_normalized(image, value, image["size"] * 8), value))
        if most > 1:
            with code.when(count > 1):
                row = [Tap.of(taps, number) for number in range(most)]
                values = [_element(low, tap.texel, channel) for tap in row]
                with code.when(is_float):
                    result.store(_blend_floats(image, row, values))
                with code.when(~is_float):
                    total = reduce(add, (value * tap.weight for value, tap in zip(values, row, strict=True)))
                    result.store(_blended_integer(image, total))
    return tuple(results.at(4 * channel).load(I32) for channel in range(4))


@shared
def gathered(low: Value, high: Value, taps: Value, channel: Value) -> tuple[Value, ...]:
    """One channel of four texels, anticlockwise from the one at the lesser x and greater y."""
    image, results = ImageDescriptor(low, high), []
    is_there = channel < image["channels"]
    for number in (2, 3, 1, 0):
        value = _element(low, Tap.of(taps, number).texel, is_there.select(channel, 0))
        value = image["reads_floats"].select(_blended_integer(image, value * WHOLE), value)
        results.append(is_there.select(value, 0))
    return tuple(results)


@shared
def _element(low: Value, texel: Value, channel: Value) -> Value:
    """A channel, widened to a 32-bit integer or to the bits of an f32."""
    image = ImageDescriptor(low, low)
    size, number = image["size"], image["number"]
    spare = 32 - size * 8
    top = texel.at(channel * size).load(I32) << spare
    whole = number.eq(ChannelKind.INT).select(top.sar(spare), top >> spare)
    return (number.eq(ChannelKind.FLOAT) & size.eq(2)).select(to_single(whole.resize(I16), HALF).bits, whole)


def _normalized(image: ImageDescriptor, value: Value, bits: Value) -> Value:
    unsigned = value.like(-1) >> 32 - bits
    largest = image["number"].eq(ChannelKind.INT).select(unsigned >> 1, unsigned)
    return (value.cast("sitofp", F32) / largest.cast("uitofp", F32)).intrinsic("maxnum", -1.0).bits


def _blended_integer(image: ImageDescriptor, total: Value) -> Value:
    """A weighted sum of integers is rounded to 16 bits, and only then becomes a float."""
    from_unsigned_bytes = total * 257 + 128 >> 8
    from_signed_bytes = total + (total.sar(4) + total.sar(12) + 4).sar(3)
    from_bytes = image["number"].eq(ChannelKind.INT).select(from_signed_bytes, from_unsigned_bytes)
    return _normalized(image, image["size"].eq(1).select(from_bytes, (total + 128).sar(8)), total.like(16))


def _blend_floats(image: ImageDescriptor, taps: list[Tap], patterns: list[Value]) -> Value:
    """Each plane is summed in fixed point, and the result is rounded to the texture's own format."""
    is_half, wide = image["size"].eq(2), image.address
    fraction = is_half.select(wide.like(HALF.fraction), SINGLE.fraction)
    lowest = is_half.select(wide.like(1 - HALF.bias), 1 - SINGLE.bias)
    values = [SINGLE.flush(pattern.bitcast(F32)).cast("fpext", F64) for pattern in patterns]
    starts = range(0, len(taps), 4)
    planes = [_plane(taps[at : at + 4], values[at : at + 4], fraction, lowest) for at in starts]
    top = reduce(lambda a, b: greatest(a, b, signed=True), (exponent for _, exponent in planes))
    step = (top + 3 & -4) - fraction - 15
    total = reduce(add, (_to_step(part, step, "floor") for part, _ in planes))
    step = greatest(_exponent(total), lowest, signed=True) - fraction
    half_away = _to_step(total.intrinsic("fabs") + _power(step - 1), step, "floor").intrinsic(
        "copysign", total
    )
    result = SINGLE.flush(half_away.cast("fptrunc", F32))

    # Infinities, NaNs and the sign of a zero also come from taps whose weights were rounded away.
    odd, is_negative = total.like(0), total.code.constant(I1, 1)
    for tap, value in zip(taps, values, strict=True):
        odd = odd + (value.intrinsic("fabs") < 2.0**128).select(0, value)
        is_negative = is_negative & (value.bits.eq(DOUBLE.sign) | ~tap.is_live)
    zero = is_negative.select(patterns[0].like(SINGLE.sign), 0)
    bits = odd.eq(0).select(total.eq(0).select(zero, result.bits), odd.cast("fptrunc", F32).bits)
    return DOUBLE.is_nan(odd).select(is_half.select(bits.like(_WIDENED_HALF_NAN), SINGLE.nan), bits)


def _plane(taps: list[Tap], values: list[Value], fraction: Value, lowest: Value) -> tuple[Value, Value]:
    """The weighted sum of one plane's texels and their greatest exponent. Each keeps 4 guard bits."""
    weights, top = [tap.weight for tap in taps], lowest
    values = [weight.ne(0).select(value, 0) for weight, value in zip(weights, values, strict=True)]
    for value in values:
        top = greatest(top, _exponent(value), signed=True)
    cut = (_to_step(value, top - fraction - 4, "trunc") for value in values)
    products = (value * weight.cast("sitofp", F64) for value, weight in zip(cut, weights, strict=True))
    return reduce(add, products) * (1 / WHOLE), top


def _exponent(value: Value) -> Value:
    return ((value.bits & DOUBLE.nan) >> DOUBLE.fraction) - DOUBLE.bias


def _power(exponent: Value) -> Value:
    return (exponent + DOUBLE.bias << DOUBLE.fraction).bitcast(F64)


def _to_step(value: Value, exponent: Value, rounding: str) -> Value:
    return (value * _power(-exponent)).intrinsic(rounding) * _power(exponent)
