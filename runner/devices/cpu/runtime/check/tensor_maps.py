"""The cpu device's layout of a tensor map, and the walk over the 16-byte chunks of one of its boxes.

A map is 32 words. Each list has the innermost axis first, and the codes are those of `tensormap.replace`.
"""

from __future__ import annotations

import struct

from specrun.data.buffers import TensorMap
from specrun.devices.cpu.codegen.native import (
    I64Array,
    NativeStruct,
    U8Array,
    U16Array,
    U32Array,
    inlined,
    native,
)
from specrun.devices.cpu.codegen.primitives import has_bit, lshr, udiv, ult, urem
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT, SHARED, swizzled
from specrun.devices.cpu.runtime.check import in_flight, proxies
from specrun.devices.cpu.runtime.check.memory import load
from specrun.devices.cpu.runtime.exits import misuse
from specrun.devices.cpu.runtime.state import IS_ASYNC, SITE_SHIFT, Misuse, Thread

CHUNK = 16
MAGIC = 0x7E4502A9
# The index of each field's first word. An address or a stride takes two.
ADDRESS, MARK, RANK, TYPE, INTERLEAVE, SWIZZLE, FILL = 0, 2, 3, 4, 5, 6, 7
SHAPE, BOX, ELEMENT_STRIDES, STRIDES = 8, 13, 18, 24

# The driver's name for each type code, and the PTX type that a reduction takes it as.
TYPES = (
    *(("UINT8", "u8"), ("UINT16", "u16"), ("UINT32", "u32"), ("INT32", "s32"), ("UINT64", "u64")),
    *(("INT64", "s64"), ("FLOAT16", "f16"), ("FLOAT32", "f32"), ("FLOAT32_FTZ", "f32"), ("FLOAT64", "f64")),
    *(("BFLOAT16", "bf16"), ("TFLOAT32", "f32"), ("TFLOAT32_FTZ", "f32")),
)
_TYPE_COUNT = len(TYPES)
_SIZES = sum(int(type.lstrip("usbf")) // 8 << 4 * code for code, (_, type) in enumerate(TYPES))
_TF32 = sum(1 << code for code, (name, _) in enumerate(TYPES) if name.startswith("TFLOAT"))
_NAN_FILL = 0x7FF7
_MAP_SIZE, _MAP_ALIGNMENT, _TILE_ALIGNMENT = TensorMap.SIZE, 64, 128


def encode(tensor_map: TensorMap, buffer_address: int) -> bytes:
    def listed(numbers: tuple[int, ...], count: int) -> list[int]:
        return [*reversed(numbers), *[0] * (count - len(numbers))]

    return struct.pack(
        "<Q21I4x4Q",
        buffer_address + tensor_map.offset,
        MAGIC,
        len(tensor_map.shape) - 1,
        [name for name, _ in TYPES].index(tensor_map.driver_type),
        0,
        (tensor_map.swizzle // 32).bit_length(),
        tensor_map.fills_nan,
        *(length % (1 << 32) for length in listed(tensor_map.shape, 5)),
        *listed(tensor_map.box, 5),
        *listed(tensor_map.element_strides, 5),
        *listed(tensor_map.strides, 4),
    )


class BoxCursor(NativeStruct):
    """One copy's box. `in_tensor` and `in_tile` are the generic addresses of the selected chunk."""

    words: U32Array  # A copy of the tensor map.
    coordinates: I64Array
    buffer: U8Array  # Room for a chunk that is partly or wholly filled.
    tile: int
    element_size: int
    chunks_in_row: int
    in_tensor: int
    in_tile: int


@inlined
def _steps(words: U32Array, axis: int) -> int:
    return udiv(words[BOX + axis] + words[ELEMENT_STRIDES + axis] - 1, words[ELEMENT_STRIDES + axis])


@inlined
def _is_valid(words: U32Array) -> bool:
    """Whether a map is one that the hardware takes. A kernel can make others with `tensormap.replace`."""
    if words[MARK] != MAGIC or words[RANK] > 4 or words[TYPE] >= _TYPE_COUNT or words[SWIZZLE] > 3:
        return False
    for axis in range(words[RANK] + 1):
        if not ult(words[BOX + axis] - 1, 256) or not ult(words[ELEMENT_STRIDES + axis] - 1, 8):
            return False
        if axis and urem(words[STRIDES + 2 * axis - 2], CHUNK):
            return False
    row = words[BOX] * (lshr(_SIZES, 4 * words[TYPE]) & 15)
    return not urem(row | words[ADDRESS], CHUNK) and (not words[SWIZZLE] or row <= CHUNK << words[SWIZZLE])


@native
def open_box(thread: Thread, box: BoxCursor, address: int, axes: int, is_store: int, site: int) -> int:
    """Read the tensor map at `address`, check the copy as the hardware does, and count its chunks."""
    access, words = site << SITE_SHIFT, box.words
    if lshr(address, NUMBER_SHIFT) == LOCAL or lshr(address, NUMBER_SHIFT) == SHARED:
        misuse(thread, Misuse.TENSOR_MAP_COPIED, access, 0, 0)
    for word in range(udiv(_MAP_SIZE, 8)):
        I64Array(words.address)[word] = I64Array(load(thread, address + 8 * word, access | 8))[0]
    if urem(address, _MAP_ALIGNMENT) or not _is_valid(words):
        misuse(thread, Misuse.NOT_A_TENSOR_MAP, access, 0, 0)
    if words[INTERLEAVE]:
        misuse(thread, Misuse.INTERLEAVED, access, 0, 0)
    if words[RANK] + 1 != axes:
        misuse(thread, Misuse.OTHER_RANK, access, 0, 0)
    if urem(box.tile, _TILE_ALIGNMENT):
        misuse(thread, Misuse.TILE_MISALIGNED, access | 1, box.tile, 0)
    box.element_size = lshr(_SIZES, 4 * words[TYPE]) & 15
    if urem(box.coordinates[0] * box.element_size, CHUNK):
        misuse(thread, Misuse.BOX_MISALIGNED, access, 0, 0)
    count = box.chunks_in_row = udiv(words[BOX] * box.element_size, CHUNK)
    for axis in range(axes):
        if is_store and box.coordinates[axis] < 0:
            misuse(thread, Misuse.NEGATIVE_COORDINATE, access, 0, 0)
        count *= _steps(words, axis) if axis else 1
    return count


@inlined
def _length(words: U32Array, axis: int) -> int:
    return words[SHAPE + axis] if words[SHAPE + axis] else 1 << 32


@native
def select_chunk(box: BoxCursor, index: int) -> int:
    """Move to a chunk, and return how many of its bytes are inside the tensor.

    In the tile, a row is as long as the swizzle's width even if the box is narrower.
    """
    words, row, column = box.words, udiv(index, box.chunks_in_row), urem(index, box.chunks_in_row) * CHUNK
    width = CHUNK << words[SWIZZLE]
    pitch = width if words[SWIZZLE] else box.chunks_in_row * CHUNK
    box.in_tile = swizzled(box.tile + row * pitch + column, width, 0)
    offset = box.coordinates[0] * box.element_size + column
    inside = min(_length(words, 0) * box.element_size - offset, CHUNK) if offset >= 0 else 0
    for axis in range(1, words[RANK] + 1):
        position = box.coordinates[axis] + urem(row, _steps(words, axis)) * words[ELEMENT_STRIDES + axis]
        row = udiv(row, _steps(words, axis))
        offset += position * I64Array(words.address + 4 * STRIDES)[axis - 1]
        if not ult(position, _length(words, axis)):
            inside = 0
    box.in_tensor = I64Array(words.address)[ADDRESS] + offset
    return max(inside, 0)


@inlined
def _to_tf32(bits: int) -> int:
    """Round an f32 to the nearest tf32, as a load through a map of that type does."""
    if bits & 0x7FFFFFFF > 0x7F800000:
        return 0x7FFFE000
    return bits + 0xFFF + (lshr(bits, 13) & 1) & -0x2000


@native
def read_chunk(thread: Thread, box: BoxCursor, inside: int, site: int) -> int:
    """Read the selected chunk from the tensor, fill what is outside, and return its host address."""
    size, buffer = CHUNK if inside == CHUNK else box.element_size, box.buffer
    for half in range(udiv(CHUNK, 2)):
        U16Array(buffer.address)[half] = _NAN_FILL if box.words[FILL] else 0
    for piece in range(udiv(inside, size)):
        address, access = box.in_tensor + piece * size, site << SITE_SHIFT | IS_ASYNC | size
        data = U8Array(in_flight.read(thread, address, access))
        for byte in range(size):
            buffer[piece * size + byte] = data[byte]
        proxies.check(thread, thread, address, access)
    for word in range(udiv(inside, 4) if has_bit(_TF32, box.words[TYPE]) else 0):
        U32Array(buffer.address)[word] = _to_tf32(U32Array(buffer.address)[word])
    return buffer.address
