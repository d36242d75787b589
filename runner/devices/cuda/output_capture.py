"""Catch what the driver writes for a kernel: `printf` on descriptor 1, a failed `assert` on descriptor 2."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None)


@contextmanager
def captured(descriptor: int, texts: list[str]) -> Iterator[None]:
    """Append to `texts` what is written to a descriptor meanwhile, also when the body raises."""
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
