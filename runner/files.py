"""Write a file so that a reader, a kill or a full disk finds the old one or the new, whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

UNFINISHED_SUFFIX = ".unfinished"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A `durable` file also survives a power cut, which a cache need not."""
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
