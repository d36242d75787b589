"""Calls NVRTC, as its wheel installs it. Through ctypes it loads in a tenth of the time of cuda-bindings."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from specrun.results import mistake

_LIBRARY = "lib/libnvrtc.so.13"


@dataclass(frozen=True)
class Program:
    """A source text, and the headers that are handed over with it by name."""

    name: str
    text: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    """`symbols` maps each name expression to its symbol. `cubin` is empty for a `compute_` architecture."""

    succeeded: bool
    log: str
    ptx: str = ""
    cubin: bytes = b""
    symbols: Mapping[str, str] = field(default_factory=dict)


@cache
def toolkit() -> Path:
    """The folder that NVIDIA's wheels share."""
    package = find_spec("nvidia")
    for folder in package.submodule_search_locations or () if package else ():
        if Path(folder, "cu13", _LIBRARY).is_file():
            return Path(folder, "cu13")
    mend = "Install specrun again with pip, which brings the package `nvidia-cuda-nvrtc`."
    raise mistake("the CUDA compiler is not installed", None, mend, kind="unsupported")


def identity() -> str:
    """Tells one compiler from another without loading it."""
    return f"{toolkit()} {(toolkit() / _LIBRARY).stat().st_size}"


@cache
def _include_folders() -> tuple[Path, ...]:
    return toolkit() / "include", toolkit() / "include" / "cccl"


@cache
def toolkit_has(header: str) -> bool:
    is_plain_name = len(header) < 200 and not header.startswith(("/", "."))
    return is_plain_name and any((folder / header).is_file() for folder in _include_folders())


@cache
def _library() -> ctypes.CDLL:
    # NVRTC opens its builtins by their bare name, which succeeds only once they are loaded.
    for builtins in toolkit().glob("lib/libnvrtc-builtins.so.13.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(toolkit() / _LIBRARY))


@cache
def architectures() -> tuple[int, ...]:
    """Those that this NVRTC compiles for, as numbers such as 90."""
    count = ctypes.c_int()
    _library().nvrtcGetNumSupportedArchs(ctypes.byref(count))
    numbers = (ctypes.c_int * count.value)()
    _library().nvrtcGetSupportedArchs(numbers)
    return tuple(numbers)


def run(program: Program, options: Sequence[str], expressions: Sequence[str] = ()) -> Output:
    library, handle = _library(), ctypes.c_void_p()
    headers = _strings(list(program.headers.values())), _strings(list(program.headers))
    library.nvrtcCreateProgram(
        ctypes.byref(handle), _encode(program.text), _encode(program.name), len(program.headers), *headers
    )
    try:
        for expression in expressions:
            library.nvrtcAddNameExpression(handle, _encode(expression))
        # NVRTC's own cache would start the driver, and write below the home folder.
        options = [
            "--no-cache",
            *(f"-I{path}" for path in _include_folders()),
            *options,
        ]
        failed = library.nvrtcCompileProgram(handle, len(options), _strings(options))
        log = _text(_fetch(handle, "ProgramLog"))
        if failed:
            return Output(False, log)
        symbols = {expression: _lowered(handle, expression) for expression in expressions}
        return Output(True, log, _text(_fetch(handle, "PTX")), _fetch(handle, "CUBIN"), symbols)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(handle))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _text(content: bytes) -> str:
    return content.rstrip(b"\0").decode("utf-8", "replace")


def _strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*map(_encode, texts))


def _fetch(handle: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(_library(), f"nvrtcGet{what}Size")(handle, ctypes.byref(size))
    content = ctypes.create_string_buffer(size.value)
    if size.value:
        getattr(_library(), f"nvrtcGet{what}")(handle, content)
    return content.raw


def _lowered(handle: ctypes.c_void_p, expression: str) -> str:
    symbol = ctypes.c_char_p()
    _library().nvrtcGetLoweredName(handle, _encode(expression), ctypes.byref(symbol))
    return _text(symbol.value or b"")
