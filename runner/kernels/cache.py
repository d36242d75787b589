"""The disk cache. A damaged, half-written or unreadable entry is treated as a miss.

Its size is bounded: the entries that were used longest ago are deleted first.
"""

from __future__ import annotations

import hashlib
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, get_args

from specrun.files import replacing
from specrun.resources import cache_folder
from specrun.target import parse_size

Section = Literal["modules", "cpu"]

_HEAD = struct.Struct("<II")
_KEY = re.compile(r"[0-9a-f]{40}")
_DEFAULT_SIZE = 1 << 30
# The cache is trimmed by this share of its size more than needed, and again once that much has been stored.
_SLACK = 0.1
# For each cache folder, how many more bytes this process may store before it trims the cache again.
_room: dict[Path, float] = {}
_is_storing = ContextVar("is_storing", default=True)


def digest(*parts: str | bytes) -> str:
    """Return a key that changes whenever any part does."""
    hashed = hashlib.sha256()
    for part in parts:
        content = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hashed.update(len(content).to_bytes(8, "little") + content)
    return hashed.hexdigest()[:40]


def load(section: Section, key: str) -> list[bytes] | None:
    """Return the parts that were stored under this key, or None."""
    try:
        content = (path := cache_folder() / section / key).read_bytes()
        checksum, count = _HEAD.unpack_from(content)
        if checksum != zlib.crc32(memoryview(content)[4:], zlib.crc32(key.encode())):
            return None
        sizes = struct.unpack_from(f"<{count}Q", content, _HEAD.size)
    except (OSError, struct.error):
        return None
    with suppress(OSError):
        os.utime(path)
    return [content[start:end] for start, end in pairwise(accumulate(sizes, initial=_HEAD.size + 8 * count))]


@contextmanager
def read_only_cache() -> Iterator[None]:
    """Store nothing inside this block. It is for code that is compiled only once, such as mutants."""
    before = _is_storing.set(False)
    try:
        yield
    finally:
        _is_storing.reset(before)


def store(section: Section, key: str, parts: Sequence[bytes]) -> None:
    if not _is_storing.get():
        return
    content = struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts)) + b"".join(parts)
    checksum = zlib.crc32(content, zlib.crc32(key.encode()))
    folder = cache_folder() / section
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / key, durable=False) as file:
            file.write(checksum.to_bytes(4, "little") + content)
        _make_room(cache_folder(), len(content))


def _make_room(cache: Path, stored: int) -> None:
    _room[cache] = _room.get(cache, 0) - stored
    if _room[cache] >= 0:
        return
    limit = parse_size(os.environ.get("SPECRUN_CACHE_SIZE", "")) or _DEFAULT_SIZE
    _room[cache], kept = _SLACK * limit, 0
    for _, size, path in sorted(_entries(cache), reverse=True):
        if (kept := kept + size) > (1 - _SLACK) * limit:
            Path(path).unlink(missing_ok=True)


def _entries(cache: Path) -> Iterator[tuple[int, int, str]]:
    """The time of last use, size and path of each entry. The folder may contain other people's files too."""
    for section in get_args(Section):
        with suppress(OSError), os.scandir(cache / section) as files:
            for file in (file for file in files if _KEY.fullmatch(file.name)):
                with suppress(OSError):
                    yield (status := file.stat()).st_mtime_ns, status.st_size, file.path


class FileDependencies:
    """Reads the files that a build depends on, and records their digests.

    A path where no file was found is recorded too, because a header created there later would be used.
    """

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}

    def read(self, path: str) -> bytes | None:
        self._stamps[path] = _stamp(path)
        try:
            content = Path(path).read_bytes() if self._stamps[path] and Path(path).is_file() else None
        except OSError:
            content = None
        self.digests[path] = "" if content is None else digest(content)
        return content

    def matches_digests(self, digests: Mapping[str, str]) -> bool:
        """Read these files, and return whether they still have these digests."""
        for path in digests:
            self.read(path)
        return self.digests == digests

    def is_current(self) -> bool:
        """Return whether no file has changed since it was read. This only calls `stat`."""
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
