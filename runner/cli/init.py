"""`specrun init`."""

from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import compile_options, options

# What each option with an `=` takes, and an example.
_PAIRS = {
    **dict.fromkeys(("--input", "--answer"), ("a parameter and a column", "y=Total")),
    "--set": ("a name and a value", "rate=0.2"),
    "--tolerance": ("an output and a word", "y=cent"),
}


def init(
    file: Annotated[Path | None, typer.Argument(help="The file with the kernel.", show_default=False)] = None,
    kernel: compile_options.Kernel = None,
    data: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="A spreadsheet of inputs and right answers, or a picture."
        ),
    ] = None,
    expected: Annotated[
        Path | None,
        typer.Option("--expect", metavar="FILE", help="Another sheet or picture, with the right answers."),
    ] = None,
    worksheet: Annotated[
        str | None, typer.Option("--sheet", metavar="NAME", help="Which sheet of a workbook.")
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=COLUMN", help="The column for a parameter.")
    ] = None,
    answers: Annotated[
        list[str] | None,
        typer.Option("--answer", metavar="NAME=COLUMN", help="The column with an output's right answers."),
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="A built-in template, in place of a file.")
    ] = None,
    formula: Annotated[
        str | None, typer.Option(help="With --from, the formula for the template map.")
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A number's real value, in place of a guess."),
    ] = None,
    tolerances: Annotated[
        list[str] | None,
        typer.Option("--tolerance", metavar="NAME=WORD", help="How close an output must be, such as y=cent."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="SPEC", help="Where to write it, or - to print it."),
    ] = None,
    defines: compile_options.Defines = None,
    include: compile_options.Include = None,
    arch: compile_options.Arch = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Write a first spec for a kernel or a template. It never overwrites a file."""
    from specrun.reports.text import harmless
    from specrun.results import mistake
    from specrun.scaffold.data_files import DataFiles
    from specrun.scaffold.first_spec import InitRequest, write_first_spec
    from specrun.scaffold.kernel_lookup import open_module
    from specrun.scaffold.overrides import DraftOverrides
    from specrun.scaffold.sheets.pairing import ColumnChoices

    with compile_options.showing_problems():
        source = open_module(file, defines or [], include or [], arch, allow_python) if file else None
        if not data and (expected or worksheet or inputs or answers):
            title = "`--expect`, `--sheet`, `--input` and `--answer` need a file of inputs"
            raise mistake(title, None, "Name it with `--from`.")
        choices = ColumnChoices(_pairs(inputs, "--input"), _pairs(answers, "--answer"))
        files = DataFiles(data, worksheet, expected, choices) if data else None
        overrides = DraftOverrides(_pairs(sets, "--set"), _pairs(tolerances, "--tolerance"))
        request = InitRequest(source, kernel, template, files, formula, output, overrides)
        print(harmless(write_first_spec(request)))


def _pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    from specrun.results import mistake

    pairs = [text.partition("=") for text in texts or ()]
    if not all(name.strip() and column.strip() for name, _, column in pairs):
        parts, example = _PAIRS[option]
        raise mistake(f"`{option}` takes {parts}", None, f'Write `{option} "{example}"`.')
    return {name.strip(): column.strip() for name, _, column in pairs}
