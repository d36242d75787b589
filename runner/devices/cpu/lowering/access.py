"""Emit checked loads and stores."""

from __future__ import annotations

from typing import TYPE_CHECKING

from specrun.devices.cpu.addresses import WINDOW_SLACK
from specrun.devices.cpu.artefacts import shared_window
from specrun.devices.cpu.ir import I32, I64, PTR, Value
from specrun.devices.cpu.runtime import memory, shortcuts
from specrun.devices.cpu.runtime.state import GLOBAL_ONLY, IS_ATOMIC, SITE_SHIFT, WRITES

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.frame import Frame


def describe(frame: Frame, size: int, space: str, flags: int = 0) -> int:
    return frame.site << SITE_SHIFT | (GLOBAL_ONLY if space in ("global", "const") else 0) | flags | size


def _has_shortcut(frame: Frame, space: str, flags: int) -> bool:
    return frame.kernel.tuned and not flags & IS_ATOMIC and space in ("global", "const", "generic", "shared")


def load(frame: Frame, base: Value, offset: int, size: int, space: str, flags: int = 0) -> Value:
    """A host pointer to the bytes, to be read before the next access."""
    access = describe(frame, size, space, flags)
    if not _has_shortcut(frame, space, flags):
        host = frame.call(memory.load, frame.to_generic(base + offset, space), access)
    elif space != "shared":
        host = frame.call(shortcuts.load_global, base + offset, access)
    elif 0 <= offset < WINDOW_SLACK and not offset % size:
        return _load_shared(frame, base.resize(I32), offset, size, access)
    else:
        return _load_shared(frame, (base + offset).resize(I32), 0, size, access)
    return host.cast("inttoptr", PTR)


def _load_shared(frame: Frame, base: Value, offset: int, size: int, access: int) -> Value:
    """Only words inside an array are ever quiet, so one comparison checks bounds, races and unset bytes."""
    code, wide = frame.code, base.resize(I64)
    host = code.cell(PTR, frame.window.cast("inttoptr", PTR).at(wide).at(offset))
    inside, slow, done = code.label(), code.label(), code.label()
    stray_bits = -shared_window(len(frame.kernel.shared)) | size - 1
    code.branch((base & stray_bits).ne(0), slow, inside, rarely=True)
    code.start(inside)
    quiet = frame.quiet.cast("inttoptr", PTR)
    words = quiet.at(wide).at(offset) if size >= 4 else quiet.at(wide + offset & -4)
    token = frame.token.get()
    differs = words.load(I32).ne(token)
    for place in range(4, size, 4):
        differs |= words.at(place).load(I32).ne(token)
    code.branch(differs, slow, done, rarely=True)
    code.start(slow)
    host.set(frame.call(shortcuts.load_shared, base + offset, access).cast("inttoptr", PTR))
    code.jump(done)
    code.start(done)
    return host.get()


def halves(bits: Value) -> tuple[Value, Value | int]:
    return bits.resize(I64), (bits >> 64).resize(I64) if bits.type.bits > 64 else 0


def store(frame: Frame, base: Value, offset: int, bits: Value, space: str, flags: int = 0) -> None:
    access = describe(frame, bits.type.bits // 8, space, flags | WRITES)
    if not _has_shortcut(frame, space, flags):
        frame.call(memory.store, frame.to_generic(base + offset, space), access, *halves(bits))
    elif space == "shared":
        frame.call(shortcuts.store_shared, (base + offset).resize(I32), access, *halves(bits))
    else:
        frame.call(shortcuts.store_global, base + offset, access, *halves(bits))
