"""`specrun ui`."""

from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import options


def ui(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="The folder with the specs and kernels.")
    ] = Path(),
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="N", show_default=False, help="The default is a free port."),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    device: options.Device = None,
    pending: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, metavar="DIR", help="Also review this folder of `apply --pending`."
        ),
    ] = None,
    allow_read: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="Let specs name files in here too."),
    ] = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Define, run and review the tests of a folder in a browser."""
    from specrun.execute.settings import read_device
    from specrun.ui.server import ServerOptions, serve

    with options.reading_options():
        readable = tuple(each.resolve() for each in allow_read or ())
        serve(
            ServerOptions(folder, port, not no_browser, read_device(device), pending, readable, allow_python)
        )
