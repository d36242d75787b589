"""Atomic file writes: after a crash or a full disk, a file has either its old or its new contents."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

UNFINISHED_SUFFIX = ".unfinished"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write to a temporary file that then replaces `path`. A `durable` file also survives a power cut."""
    draft = path.with_name(f".{os.urandom(8).hex()}{UNFINISHED_SUFFIX}")
    try:
        with draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def rewrite_text(path: Path, text: str, old: bytes) -> bytes:
    """Replace a text file whose contents are `old`, and return the new contents.

    The line endings and permissions are kept.
    """
    import shutil

    content = (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode()
    with replacing(path) as file:
        shutil.copymode(path, file.name)
        file.write(content)
    return content
