"""`specrun init`."""

from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import compile_options


def init(
    file: Annotated[Path | None, typer.Argument(help="The file with the kernel.", show_default=False)] = None,
    kernel: compile_options.Kernel = None,
    sheet: Annotated[
        Path | None,
        typer.Option("--from", metavar="SHEET", help="A .csv, .tsv or .xlsx of inputs and right answers."),
    ] = None,
    page: Annotated[
        str | None, typer.Option("--sheet", metavar="NAME", help="Which sheet of a workbook.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="A built-in template, in place of a file.")
    ] = None,
    formula: Annotated[
        str | None, typer.Option(help="With --from, the formula for the template map.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="SPEC", help="Where to write it, or - to print it."),
    ] = None,
    defines: compile_options.Defines = None,
    include: compile_options.Include = None,
    arch: compile_options.Arch = None,
) -> None:
    """Write a first spec for a kernel or a template. It never overwrites a file."""
    from specrun.reports.text import harmless
    from specrun.scaffold.first_spec import InitRequest, write_first_spec
    from specrun.scaffold.kernel_lookup import open_module

    with compile_options.showing_problems():
        source = open_module(file, defines or [], include or [], arch) if file else None
        print(harmless(write_first_spec(InitRequest(source, kernel, template, sheet, page, formula, output))))
