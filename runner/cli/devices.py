"""`specrun devices`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from specrun.target import Target


def devices() -> None:
    """List the devices that can run specs here."""
    from specrun.devices.cuda.probe import gpus
    from specrun.devices.protocol import DeviceMissing
    from specrun.target import cpu_target

    _describe("cpu", cpu_target())
    try:
        found = gpus()
    except DeviceMissing as missing:
        print(f"cuda     not usable\n\n{missing}")
        raise typer.Exit(3) from None
    for ordinal, gpu in enumerate(found):
        _describe(f"cuda:{ordinal}", gpu)
    if not found:
        print("cuda     none found: it needs an NVIDIA GPU, and a driver of version 550 or later")
    print(f"\n`--device auto` takes {'cuda:0' if found else 'cpu'}.")


def _describe(name: str, target: Target) -> None:
    from specrun.target import format_size

    compute = ", compute capability {}.{}".format(*target.compute) if target.kind == "cuda" else ""
    print(f"{name:8} {target.name}{compute}, {format_size(target.memory)} of memory")
    print(f"{'':8} sees {', '.join(target.sees)}")
