"""The compiler's input and output: sources, modules, kernels and their signatures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from specrun.dtypes import SCALARS, DType, Scalar
from specrun.encoding import decode_text
from specrun.results import Finding, Position, mistake

Language = Literal["cuda", "ptx", "binary", "triton"]


@dataclass(frozen=True)
class ModuleSource:
    """A module before compiling.

    `origin` is the position of its first line, in its own file or in the spec.
    `lines`, for a rendered template, gives the template's line for each line of `code`.
    `link` are further sources, which are compiled with this one's settings and linked with it.
    `declared` is the module's entry in the spec, where a mistake in its settings is shown.
    """

    language: Language
    code: str | bytes
    origin: Position
    lines: tuple[Position, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    include: tuple[str, ...] = ()
    arch: str | None = None
    options: tuple[str, ...] = ()
    link: tuple[ModuleSource, ...] = ()
    declared: Position | None = field(default=None, compare=False)

    def place(self, line: int, column: int = 0, length: int = 0) -> Position:
        """Map a line and column of `code` to a position in the user's files."""
        if self.lines:
            rendered_from = self.lines[min(max(line, 1), len(self.lines)) - 1]
            return Position(rendered_from.file, rendered_from.line)
        line += max(self.origin.line, 1) - 1
        return Position(self.origin.file, line, column and column + max(self.origin.column, 1) - 1, length)


def source_text(code: str | bytes, position: Position) -> str:
    """Decode source code, with `\\n` at the end of each line."""
    text = decode_text(code) if isinstance(code, bytes) else code
    if "\0" in text:
        fix = "If it is source code, save it again as plain text with the encoding UTF-8."
        raise mistake("this file is not plain text", position, fix, kind="compile")
    return text


@dataclass(frozen=True)
class PointerType(Scalar):
    """A pointer in a signature. `pointee` is None for `void*` and for a type that specrun cannot describe."""

    pointee: DType | None = None
    const: bool = False


@dataclass(frozen=True)
class HandleType(Scalar):
    """A `cudaTextureObject_t` or `cudaSurfaceObject_t` in a signature."""

    of: Literal["texture", "surface"] = "texture"


# Plain `char` is signed, but is mostly used for raw bytes, so it is kept distinct from `i8`.
CHAR = replace(SCALARS["i8"], ctype="char")


def pointer_type(pointee: DType | None, const: bool = False) -> PointerType:
    return PointerType(**vars(SCALARS["ptr"]), pointee=pointee, const=const)


def handle_type(of: Literal["texture", "surface"]) -> HandleType:
    return HandleType(**vars(SCALARS["ptr"]), of=of)


@dataclass(frozen=True)
class ParameterValue:
    """The value of a `{cpp: ...}` argument. A pointer has its offset, its buffer and an offset in that."""

    content: bytes
    pointers: tuple[tuple[int, str, int], ...] = ()


@dataclass(frozen=True)
class Parameter:
    """One kernel parameter, with as much as the module reveals about it.

    `type` is None if only the size is known, as for a cubin, a PTX `.b32` or a union. `from_ptx` means that
    the type comes from PTX: its sign is unreliable, and a 64-bit integer may be a pointer or a handle.
    `value` is set if the kernel was requested by a call that gives this argument in C++. `is_hidden` marks
    one that Triton added to those in the source.
    """

    name: str | None
    spelling: str
    offset: int
    size: int
    type: DType | None
    from_ptx: bool = False
    value: ParameterValue | None = None
    is_hidden: bool = False


@dataclass(frozen=True)
class Kernel:
    """A compiled kernel, with the resources that it uses and its launch bounds.

    `name` is as written in the source, and `symbol` is the mangled name in the module. `constants` are
    the arguments that Triton compiled in, as names and text.
    """

    name: str
    symbol: str
    parameters: tuple[Parameter, ...]
    position: Position | None = None
    static_shared: int = 0
    registers: int | None = None
    max_threads: int | None = None
    required_block: tuple[int, int, int] | None = None
    required_cluster: tuple[int, int, int] | None = None
    constants: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class ModuleVariable:
    """A `__constant__` or `__device__` variable."""

    name: str
    symbol: str
    size: int
    type: DType | None = None


@dataclass(frozen=True, eq=False)
class Module:
    """A compiled module. Modules with the same `key` are identical, so a device loads each key once.

    `image` is what the driver loads, and `ptx` is None for a binary without PTX. `kernels` are those that
    were requested, under the requested names. `hints` explains why a requested name is not a kernel.

    `ptx_origin` is the position of hand-written PTX; compiled PTX has `.file` and `.loc` instead. `files`
    were read to build the module, and `source_digest` identifies its source. `notes` and `warnings` are shown
    in the result of each case that uses it.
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
    warnings: tuple[Finding, ...] = ()
