"""Take the PTX and the machine code out of a module image that a program loaded."""

from __future__ import annotations

from dataclasses import dataclass, replace

from specrun.kernels.builders.binary import is_binary, members_for
from specrun.kernels.builders.ptx_source import machine_code
from specrun.kernels.reflection import cubin
from specrun.record.captures import Unrecordable
from specrun.results import Position, Problem
from specrun.target import cpu_target


@dataclass(frozen=True)
class ModuleImage:
    """The code in an image that suits one GPU, and the initial contents of its variables by symbol."""

    ptx: str | None
    cubin: bytes | None
    variables: dict[str, bytes]


def read_image(image: bytes, compute: tuple[int, int]) -> ModuleImage:
    target = replace(cpu_target(), kind="cuda", compute=compute)
    try:
        ptx, native = members_for(image, target) if is_binary(image) else (image.decode("utf-8"), None)
        compiled = native or (ptx and machine_code(ptx, Position("PTX"), target))
        variables = cubin.initial_values(compiled) if compiled else {}
        return ModuleImage(ptx or (cubin.embedded_ptx(native) if native else None), native, variables)
    except (ValueError, Problem) as reason:
        raise Unrecordable(f"its module cannot be read: {reason}") from None
