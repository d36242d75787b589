"""`specrun inspect`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import compile_options, options


def inspect(
    file: Annotated[Path, typer.Argument(help="A .cu, .cuh, .py, .ptx, .cubin or .fatbin file.")],
    kernel: compile_options.Kernel = None,
    defines: compile_options.Defines = None,
    include: compile_options.Include = None,
    arch: compile_options.Arch = None,
    allow_python: options.AllowPython = False,
) -> None:
    """List a file's kernels, with the name and type of each parameter. It needs no GPU."""
    from specrun.reports.text import harmless
    from specrun.scaffold.kernel_lookup import open_module
    from specrun.scaffold.listing import listing

    with compile_options.showing_problems():
        text = "\n".join(listing(open_module(file, defines or [], include or [], arch, allow_python), kernel))
    with suppress(BrokenPipeError):
        print(harmless(text))
