"""Emit checked loads and stores."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I32, I64, PTR, Type, Value
from specrun.devices.cpu.lowering.metadata import shared_window
from specrun.devices.cpu.runtime.addresses import WINDOW_SLACK
from specrun.devices.cpu.runtime.check import fast_paths, memory, rules
from specrun.devices.cpu.runtime.state import GLOBAL_ONLY, IS_ATOMIC, SITE_SHIFT, SIZE, TOLERATED, WRITES

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.frame import Frame


def space_flags(space: str) -> int:
    return GLOBAL_ONLY if space in ("global", "const") else 0


def describe(frame: Frame, size: int, space: str, flags: int = 0) -> int:
    """Pack an access's site, flags and size into the one number that the runtime takes."""
    flags |= TOLERATED * (frame.site in frame.kernel.tolerated)
    return frame.site << SITE_SHIFT | space_flags(space) | flags | size


def _has_fast_path(frame: Frame, space: str, flags: int) -> bool:
    if (space == "shared" and not frame.kernel.shared) or frame.site in frame.kernel.tolerated:
        return False
    return (
        frame.kernel.optimized and not flags & IS_ATOMIC and space in ("global", "const", "generic", "shared")
    )


def load(
    frame: Frame, base: Value, offset: int, type: Type, count: int, space: str, flags: int = 0
) -> list[Value]:
    """Emit one checked access that loads `count` consecutive values."""
    size = count * type.bits // 8
    access = describe(frame, size, space, flags)
    if not _has_fast_path(frame, space, flags):
        host = frame.call(memory.load, frame.to_generic(base + offset, space), access)
    elif space != "shared":
        host = frame.call(fast_paths.load_global, _origin(frame, base), base + offset, access)
    elif 0 <= offset < WINDOW_SLACK and not offset % size:
        return _load_shared(frame, base.resize(I32), offset, type, count, access)
    else:
        return _load_shared(frame, (base + offset).resize(I32), 0, type, count, access)
    return values_at(host.cast("inttoptr", PTR), type, count)


def _origin(frame: Frame, base: Value) -> Value:
    """Return the kernel parameter that an address was computed from, if known, or else the address."""
    source = frame.uses.origins.get(frame.bases.get(base.ref, ""))
    storage = frame.storage.get(source.base or "") if source and frame.function.is_kernel else None
    if source and storage and 0 <= source.offset <= storage.variable.size - 8 and storage.is_fixed:
        return storage.host.at(source.offset).load(I64, is_fixed=True)
    return base


def values_at(host: Value, type: Type, count: int, is_fixed: bool = False) -> list[Value]:
    return [host.at(index * type.bits // 8).load(type, is_fixed) for index in range(count)]


def _load_shared(frame: Frame, base: Value, offset: int, type: Type, count: int, access: int) -> list[Value]:
    """Emit a shared load that calls the runtime only if a word is not yet marked as verified.

    Only words inside an array are ever marked, so one comparison checks bounds, races and initialization.
    """
    code, size = frame.code, access & SIZE
    fits = frame.apply(rules.fits_window, base, shared_window(len(frame.kernel.shared)), size).ne(0)
    # An invalid address is replaced by 0, where there is no array and so no verified word.
    inside = fits.select(base, 0).resize(I64)
    verified, token = frame.verified.cast("inttoptr", PTR), frame.token.get()
    words = verified.at(inside).at(offset) if size >= 4 else verified.at(inside + offset & -4)
    marks = values_at(words, I32, max(size // 4, 1))
    differs = reduce(or_, (frame.apply(rules.is_verified, mark, token).eq(0) for mark in marks))
    # Unless these are volatile, LLVM merges them with the loads below, and spills every address.
    first = frame.window.cast("inttoptr", PTR).at(inside).at(offset)
    pointers = (first.at(index * type.bits // 8) for index in range(count))
    cells = [code.cell(type, code.emit(type, f"load volatile {type}, {at}, align 1")) for at in pointers]
    with code.when(differs, rarely=True):
        checked = fast_paths.load_shared_word if size == 4 else fast_paths.load_shared
        host = frame.call(checked, base, offset, access).cast("inttoptr", PTR)
        for cell, value in zip(cells, values_at(host, type, count), strict=True):
            cell.set(value)
    return [cell.get() for cell in cells]


def halves(bits: Value) -> tuple[Value, Value | int]:
    """Split a value of up to 128 bits into the low and high i64 that the runtime's stores take."""
    return bits.resize(I64), (bits >> 64).resize(I64) if bits.type.bits > 64 else 0


def store(frame: Frame, base: Value, offset: int, bits: Value, space: str, flags: int = 0) -> None:
    access = describe(frame, bits.type.bits // 8, space, flags | WRITES)
    if not _has_fast_path(frame, space, flags):
        frame.call(memory.store, frame.to_generic(base + offset, space), access, *halves(bits))
    elif space == "shared":
        frame.call(fast_paths.store_shared, (base + offset).resize(I32), access, *halves(bits))
    else:
        frame.call(fast_paths.store_global, _origin(frame, base), base + offset, access, *halves(bits))
