"""What goes into the compiler, and what comes out: sources, modules, kernels and their signatures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from specrun.dtypes import SCALARS, DType, Scalar
from specrun.results import Position, mistake


@dataclass(frozen=True)
class ModuleSource:
    """A module before compiling.

    `origin` is where its first line lies: line 1 of its own file, or a line of the spec that holds it.
    `lines`, for a rendered template, gives the template's line for each line of `code`.
    `declared` is the module's entry in the spec, where a mistake in its settings is shown.
    """

    language: Literal["cuda", "ptx", "binary"]
    code: str | bytes
    origin: Position
    lines: tuple[Position, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    include: tuple[str, ...] = ()
    arch: str | None = None
    options: tuple[str, ...] = ()
    declared: Position | None = field(default=None, compare=False)

    def place(self, line: int, column: int = 0, length: int = 0) -> Position:
        """Where a line and column of `code` lie in the user's files."""
        if self.lines:
            rendered_from = self.lines[min(max(line, 1), len(self.lines)) - 1]
            return Position(rendered_from.file, rendered_from.line)
        line += max(self.origin.line, 1) - 1
        return Position(self.origin.file, line, column and column + max(self.origin.column, 1) - 1, length)


def source_text(code: str | bytes, position: Position) -> str:
    """Source code with plain line ends. Bytes that are not UTF-8 reach the compiler as they are."""
    text = code.decode("utf-8", "surrogateescape") if isinstance(code, bytes) else code
    if "\0" in text:
        mend = "If it is source code, save it again as UTF-8, not as UTF-16 or `Unicode`."
        raise mistake("this file is not plain text", position, mend, kind="compile")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class PointerType(Scalar):
    """A pointer in a signature. `pointee` is None for `void*` and for a type that specrun cannot describe."""

    pointee: DType | None = None
    const: bool = False


@dataclass(frozen=True)
class HandleType(Scalar):
    """A `cudaTextureObject_t` or `cudaSurfaceObject_t` in a signature."""

    of: Literal["texture", "surface"] = "texture"


# Plain `char` is signed, but code that has it mostly means bytes.
CHAR = replace(SCALARS["i8"], ctype="char")


def pointer_type(pointee: DType | None, const: bool = False) -> PointerType:
    return PointerType(**vars(SCALARS["ptr"]), pointee=pointee, const=const)


def handle_type(of: Literal["texture", "surface"]) -> HandleType:
    return HandleType(**vars(SCALARS["ptr"]), of=of)


@dataclass(frozen=True)
class Parameter:
    """One kernel parameter, as far as the module tells.

    `type` is None where only the size is known: a cubin, a PTX `.b32`, a union. `from_ptx` marks a type that
    tells no sign, and whose 64-bit integers may be pointers or handles.
    """

    name: str | None
    spelling: str
    offset: int
    size: int
    type: DType | None
    from_ptx: bool = False


@dataclass(frozen=True)
class Kernel:
    """`name` is as in the source and `symbol` as in the module. The rest are limits from its build."""

    name: str
    symbol: str
    parameters: tuple[Parameter, ...]
    position: Position | None = None
    static_shared: int = 0
    registers: int | None = None
    max_threads: int | None = None
    required_block: tuple[int, int, int] | None = None
    required_cluster: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class ModuleVariable:
    """A `__constant__` or `__device__` variable."""

    name: str
    symbol: str
    size: int
    type: DType | None = None


@dataclass(frozen=True, eq=False)
class Module:
    """Compiled code. Modules with the same `key` are the same, so a device loads each key once.

    `kernels` holds those asked for, under the names they were asked by, and `image` is what the driver loads.
    `ptx` is None for a binary. `ptx_origin` is where hand-written PTX lies; compiled PTX names its source
    lines itself, with `.file` and `.loc`. `files` are those read to build it. `notes` are remarks for the
    result of each case that uses it, and `hints` says why a name that was asked for is no kernel.
    `source_digest` tells which source it came from.
    """

    key: str
    ptx: str | None
    image: bytes
    kernels: Mapping[str, Kernel]
    variables: Mapping[str, ModuleVariable] = field(default_factory=dict)
    ptx_origin: Position | None = None
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    hints: Mapping[str, str] = field(default_factory=dict)
    source_digest: str = ""
