"""Launches that the C++ compiler must resolve: to deduce template arguments, or to evaluate `{cpp: ...}`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from specrun.dtypes import DType
from specrun.kernels.cache import digest
from specrun.results import Position


@dataclass(frozen=True)
class CppExpression:
    """An argument written in C++. `buffers` are the buffers that it names, with their element types."""

    text: str
    position: Position
    buffers: tuple[tuple[str, DType], ...] = ()


@dataclass(frozen=True)
class ArgumentType:
    """What deduction knows about any other argument.

    A `pointer` points to `type`, and a `value` has it. A `number` was written without a type, so `type` is
    only that of such a literal in C++.
    """

    kind: Literal["pointer", "value", "number"]
    type: DType


# None is an argument that fits many types, such as `null`, and so takes no part in deduction.
CallArgument = CppExpression | ArgumentType | None


@dataclass(frozen=True)
class KernelCall:
    """A kernel's name as the spec wrote it, and its arguments.

    If they are given by name, `names` has their names. The length of a slice has an empty one.
    """

    kernel: str
    arguments: tuple[CallArgument, ...]
    position: Position
    names: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """An identifier for this call, under which a module lists its kernel."""
        return f"__specrun_call_{digest(repr(self))[:16]}"


def describe_argument(argument: CallArgument) -> str:
    if isinstance(argument, CppExpression):
        return f"that of `{' '.join(argument.text.split())}`"
    return f"{argument.type.ctype}{'*' * (argument.kind == 'pointer')}" if argument else "any"
