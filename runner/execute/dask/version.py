"""Identify the code of this installation, which a Dask worker must share with its client."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from pathlib import Path

from specrun.kernels.cache import digest

_PACKAGE = Path(__file__).resolve().parents[2]


@cache
def code_version(package: Path = _PACKAGE) -> str:
    """The version with a digest of the source files, since two checkouts of one version may differ."""
    files = sorted(file for file in package.rglob("*") if file.suffix in (".py", ".cu"))
    # A wheel has the built-in templates inside the package, and a checkout does not.
    own = (file for file in files if file.relative_to(package).parts[0] != "templates")
    parts = (part for file in own for part in (file.relative_to(package).as_posix(), file.read_bytes()))
    return f"{version('specrun')} (code {digest(*parts)[:12]})"
