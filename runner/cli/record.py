"""`specrun record`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import compile_options
from specrun.cli.apply import stop_on_signals

# Everything from the command's name on belongs to the command, even without `--`.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}


def record(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="The program to run, after `--`.")],
    folder: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="The folder for the specs.")
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option(
            "--kernel", metavar="PATTERN", help="Only kernels with this in their name. * is any text."
        ),
    ] = None,
    is_listing: Annotated[
        bool, typer.Option("--list", help="Only print the kernels and their launch counts.")
    ] = False,
    sources: Annotated[
        list[Path] | None,
        typer.Option("--source", metavar="FILE", help="Bind the specs to the kernels' .cu or Triton file."),
    ] = None,
    defines: compile_options.Defines = None,
    include: compile_options.Include = None,
    arch: compile_options.Arch = None,
    compiler_options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="TEXT", help="A compiler option for it, such as --use_fast_math."),
    ] = None,
    shapes: Annotated[int, typer.Option(min=1, metavar="N", help="The most launches of one kernel.")] = 4,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most launches in all.")] = 32,
    max_size: Annotated[str, typer.Option(metavar="SIZE", help="The most data of one launch.")] = "256MiB",
    until_fault: Annotated[
        bool, typer.Option("--until-fault", help="Copy every launch's inputs, to keep the one that faults.")
    ] = False,
) -> None:
    """Run a program on a GPU, and write its kernels' launches as specs."""
    from dataclasses import replace

    from specrun.devices.cuda.probe import usable_gpu
    from specrun.devices.protocol import DeviceMissing
    from specrun.record.capture.selection import CaptureSettings
    from specrun.record.command import list_program, record_program
    from specrun.record.specs.replay import SpecSettings
    from specrun.reports.text import one_line
    from specrun.results import mistake
    from specrun.scaffold.kernel_lookup import open_module
    from specrun.target import parse_size

    def say(line: str) -> None:
        typer.echo(one_line(line), err=True)

    with compile_options.showing_problems():
        if bool(folder) == is_listing or (is_listing and sources):
            fix = "Write `-o DIR` for specs, with or without `--source`, or `--list` to see the kernels."
            raise mistake("`record` either writes specs or lists kernels", None, fix)
        if (defines or include or arch or compiler_options) and not sources:
            raise mistake(
                "`-D`, `-I`, `--arch` and `--option` need a source", None, "Name it with `--source`."
            )
        if not (size := parse_size(max_size)):
            raise mistake(
                f"`--max-size` cannot be `{max_size}`", None, "Write a size such as 512MiB or 4GiB."
            )
        modules = [open_module(file, defines or [], include or [], arch, True) for file in sources or ()]
        for module in (module for module in modules if module.language in ("ptx", "binary")):
            fix = "Leave it out. The specs then hold the code that the program loaded."
            raise mistake(f"`--source` takes CUDA C++ or Triton, and not `{module.origin.file}`", None, fix)
        modules = [
            replace(module, options=tuple(compiler_options or ()))
            if module.language == "cuda"
            else replace(module, defines=())
            for module in modules
        ]
        settings = CaptureSettings(
            tuple(patterns or ()), shapes=shapes, limit=limit, max_size=size, until_fault=until_fault
        )
        stop_on_signals()
        try:
            target = usable_gpu(0)
            if folder:
                specs = SpecSettings(folder, modules, target)
                code = record_program(command, _own_environment(), settings, specs, say)
            else:
                code = list_program(
                    command, _own_environment(), settings, lambda line: print(one_line(line)), say
                )
        except DeviceMissing as missing:
            say(f"`record` needs a GPU. {missing.cause}")
            code = 3
    raise typer.Exit(code)


def _own_environment() -> dict[str, str]:
    """The environment that specrun was started with, without the variables that it has set for itself."""
    entries = (
        os.fsdecode(entry).partition("=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0")
    )
    return {name: value for name, equals, value in entries if name and equals}
