"""Compiler options and error output for the commands that take a kernel file instead of a spec."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Kernel = Annotated[
    str | None,
    typer.Argument(help='One kernel of the file, such as add or "sum<float, 256>".', show_default=False),
]
Defines = Annotated[
    list[str] | None,
    typer.Option("-D", "--define", metavar="NAME=VALUE", help="A macro that the file needs."),
]
Include = Annotated[
    list[Path] | None,
    typer.Option("-I", "--include", metavar="DIR", help="A folder of headers that it needs."),
]
Arch = Annotated[
    str | None, typer.Option(metavar="SM", help="The architecture to compile for, such as sm_90a.")
]


@contextmanager
def showing_problems() -> Iterator[None]:
    import sys

    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import wants_colour
    from specrun.results import Problem

    try:
        yield
    except Problem as problem:
        typer.echo(
            "\n\n".join(map(FindingRenderer(wants_colour(sys.stderr)).finding, problem.findings)), err=True
        )
        raise typer.Exit(2) from None
