"""What specrun asks of the process that runs Triton, and what it gets back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from specrun.data.buffers import TensorMap
from specrun.kernels.module import ModuleSource
from specrun.results import Position
from specrun.target import Target

# The names of element types in Triton's signatures, and in PyTorch, whose names Triton's launcher reads.
TYPE_NAMES = {
    "bool": ("u1", "bool"),
    **{f"i{bits}": (f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (f"u{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": (f"fp{bits}", f"float{bits}") for bits in (16, 32, 64)},
    "bf16": ("bf16", "bfloat16"),
    "f8e4m3": ("fp8e4nv", "float8_e4m3fn"),
    "f8e5m2": ("fp8e5", "float8_e5m2"),
}


@dataclass(frozen=True)
class TensorValue:
    """A buffer or a view as an argument. `offset` is in bytes, and `strides` are in elements."""

    buffer: str
    offset: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class DescriptorValue:
    """A `tensor_map` argument, which Triton calls a `TensorDescriptor`."""

    tensor: TensorValue
    box: tuple[int, ...]
    padding: str


@dataclass(frozen=True)
class WordValue:
    """A word without quotes. It is a function of the kernel's file, an element type, or else text."""

    text: str


TritonValue: TypeAlias = (
    "bool | int | float | str | TensorValue | DescriptorValue | WordValue | tuple[TritonValue, ...] | None"
)


@dataclass(frozen=True)
class TritonArgument:
    """One entry of `args`. Its `name` is empty if they are a list."""

    name: str
    value: TritonValue
    position: Position


@dataclass(frozen=True)
class TritonRequest:
    """A launch to compile or, without `arguments`, a kernel to describe.

    `known_names` are the spec's params and buffers, of which a word may be a misspelling.
    """

    source: ModuleSource
    kernel: str
    target: Target
    capability: int
    position: Position
    arguments: tuple[TritonArgument, ...] | None = None
    known_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class KernelDescription:
    """A kernel's Python signature, with the text of each default, and what its decorators supply."""

    position: Position
    parameters: tuple[str, ...]
    constexprs: tuple[str, ...]
    defaults: dict[str, str]
    configs: tuple[dict[str, object], ...]
    heuristics: tuple[str, ...]

    @property
    def supplied(self) -> set[str]:
        return {*self.heuristics, *(name for config in self.configs for name in config)}


@dataclass(frozen=True)
class TritonBinary:
    """The output of Triton's compiler. `scratch` is the global memory that each block needs."""

    symbol: str
    ptx: str
    cubin: bytes
    warps: int
    blocks_per_program: int
    shared: int
    scratch: int
    is_cooperative: bool
    # The box and the swizzle, in bytes, that the compiler chose for each tensor descriptor.
    tiles: tuple[tuple[tuple[int, ...], int], ...]


@dataclass(frozen=True)
class PassedValue:
    """A value that the compiled kernel receives, with its type as in Triton's signature."""

    name: str
    type: str
    value: TritonValue | TensorMap


@dataclass(frozen=True)
class Specialization:
    """A kernel as compiled for one launch and one autotune config.

    `constants` were compiled in. `given` are the numbers in `args`, and `supplied` those that decorators and
    defaults added. `zeroed` are the buffers that the config's `pre_hook` sets to zero.
    """

    binary: TritonBinary
    passed: tuple[PassedValue, ...]
    constants: dict[str, str]
    given: dict[str, bool | int | float]
    supplied: dict[str, bool | int | float]
    config: str = ""
    zeroed: tuple[str, ...] = ()


@dataclass(frozen=True)
class TritonAnswer:
    """The answer to a request. `files` are the user's Python files that were loaded."""

    description: KernelDescription
    files: tuple[str, ...]
    specializations: tuple[Specialization, ...] = ()
    notes: tuple[str, ...] = ()
