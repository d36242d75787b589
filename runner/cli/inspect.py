"""`specrun inspect`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import modules


def inspect(
    file: Annotated[Path, typer.Argument(help="A .cu, .cuh, .ptx, .cubin or .fatbin file.")],
    kernel: modules.Kernel = None,
    defines: modules.Defines = None,
    include: modules.Include = None,
    arch: modules.Arch = None,
) -> None:
    """List a file's kernels, with the name and type of each parameter. It needs no GPU."""
    from specrun.reports.text import harmless
    from specrun.scaffold.choice import open_module
    from specrun.scaffold.listing import listing

    with modules.showing_problems():
        text = "\n".join(listing(open_module(file, defines or [], include or [], arch), kernel))
    with suppress(BrokenPipeError):
        print(harmless(text))
