"""Imports CuPy without its optional ml_dtypes, whose version 0.7 takes longer to import than all of CuPy."""

import sys
from importlib import import_module


class _WithoutMlDtypes:
    """An import hook that reports ml_dtypes as missing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "ml_dtypes":
            raise ModuleNotFoundError(name=name)


def import_cupy() -> None:
    """CuPy then lacks bfloat16 arrays, which a worker does not need: it treats buffers as bytes."""
    sys.meta_path.insert(0, hook := _WithoutMlDtypes())
    try:
        import_module("cupy")
    finally:
        sys.meta_path.remove(hook)
