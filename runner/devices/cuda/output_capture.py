"""Capture what the driver writes for a kernel: `printf` on stdout, and a failed `assert` on stderr."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None)


@contextmanager
def captured(descriptor: int, texts: list[str]) -> Iterator[None]:
    """Redirect a file descriptor during the block, and append its output to `texts`, even on an exception."""
    _libc.fflush(None)
    with tempfile.TemporaryFile() as file:
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            _libc.fflush(None)
            os.dup2(original, descriptor)
            os.close(original)
            file.seek(0)
            texts.append(file.read().decode(errors="replace"))
