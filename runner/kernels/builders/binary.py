"""Build a module from a cubin or a fatbin, whose kernels are read without a GPU."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.kernels.builders.build import Build
from specrun.kernels.builders.ptx_source import build_ptx
from specrun.kernels.cache import digest
from specrun.kernels.compiler.options import Architecture, unsupported
from specrun.kernels.module import ModuleSource
from specrun.kernels.reflection import cubin
from specrun.kernels.reflection.ptx_entries import with_ptx_types
from specrun.results import mistake
from specrun.target import Target

FATBIN_MAGIC = b"\x50\xed\x55\xba"
_FATBIN_HEADER = struct.Struct("<6xHQ")
_MEMBER_HEADER = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTANDARD, _ARCHITECTURE_SPECIFIC = 0x2000, 0x8000, 0x100000
_MAX_MEMBER_SIZE = 1 << 30
_REBUILD = "Build it again for this GPU, or give the `.cu` or `.ptx` file."


@dataclass(frozen=True)
class _Member:
    """One cubin or PTX text inside a fatbin. `stored` may be compressed, from `size` bytes."""

    kind: int
    architecture: Architecture
    stored: bytes
    flags: int = 0
    size: int = 0

    def content(self) -> bytes:
        if not self.flags & (_LZ4 | _ZSTANDARD):
            return self.stored
        import cramjam

        try:
            if self.flags & _LZ4:
                return bytes(cramjam.lz4.decompress_block(self.stored, output_len=self.size))
            return bytes(cramjam.zstd.decompress(self.stored))
        except cramjam.DecompressionError:
            raise ValueError("it is cut short or damaged") from None


def build_binary(source: ModuleSource, target: Target) -> Build:
    image = source.code if isinstance(source.code, bytes) else source.code.encode()
    try:
        return _build(image, source, target)
    except ValueError as reason:
        fix = "Make it with `nvcc -cubin` or `nvcc -fatbin`, or give the `.cu` file."
        title = f"`{source.origin.file}` cannot be used: {reason}"
        raise mistake(title, source.declared or source.origin, fix, kind="compile") from None


def is_binary(image: bytes) -> bool:
    return image.startswith((cubin.MAGIC, FATBIN_MAGIC))


def members_for(image: bytes, target: Target) -> tuple[str | None, bytes | None]:
    """The newest PTX and the newest cubin in a binary that a device can run. Raises ValueError."""
    members = _newest_first(image)
    texts = [each for each in members if each.kind == _PTX and each.architecture.compiles_for(target)]
    native = [each for each in members if each.kind == _CUBIN and each.architecture.runs_natively_on(target)]
    ptx = texts[0].content().rstrip(b"\0").decode("utf-8", "replace") if texts else None
    return ptx, native[0].content() if native else None


def _newest_first(image: bytes) -> list[_Member]:
    return sorted(_members(image), key=lambda member: member.architecture.number, reverse=True)


def _build(image: bytes, source: ModuleSource, target: Target) -> Build:
    members = _newest_first(image)
    cubins = [member for member in members if member.kind == _CUBIN]
    ptx, native = members_for(image, target)
    if ptx and not native:
        build = build_ptx(ModuleSource("ptx", ptx, source.origin), target)
        return Build(digest(image), ptx, image, build.kernels, build.variables)
    if not members:
        raise ValueError("it contains no code that a GPU can load")
    # Without a GPU any cubin is good enough to check a spec's arguments.
    if not native and (target.kind == "cuda" or not cubins):
        raise unsupported(members[0].architecture, source, target, _REBUILD)
    found = cubin.read_cubin(native or cubins[0].content())
    return Build(digest(image), ptx, image, tuple(with_ptx_types(found.kernels, ptx or "")), found.variables)


def _members(image: bytes) -> Iterator[_Member]:
    if image.startswith(cubin.MAGIC):
        yield _Member(_CUBIN, cubin.read_cubin(image).architecture, image)
        return
    if not image.startswith(FATBIN_MAGIC) or len(image) < _FATBIN_HEADER.size:
        raise ValueError("it is neither a cubin nor a fatbin")
    at, length = _FATBIN_HEADER.unpack_from(image)
    end = at + length
    while at < end:
        if end > len(image) or at + _MEMBER_HEADER.size > end:
            raise ValueError("it is cut short or damaged")
        kind, header, padded, packed, number, flags, size = _MEMBER_HEADER.unpack_from(image, at)
        if header < _MEMBER_HEADER.size or at + header + padded > end or size > _MAX_MEMBER_SIZE:
            raise ValueError("it is cut short or damaged")
        if kind in (_PTX, _CUBIN):
            architecture = Architecture(number, "a" if flags & _ARCHITECTURE_SPECIFIC else "")
            yield _Member(
                kind, architecture, image[at + header : at + header + (packed or padded)], flags, size
            )
        at += header + padded
