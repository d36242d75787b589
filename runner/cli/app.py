"""Registers the commands. Each command's module delays its slow imports until the command runs."""

from typing import Annotated

import typer

from specrun.cli.apply import apply
from specrun.cli.bench import bench
from specrun.cli.check import check
from specrun.cli.devices import devices
from specrun.cli.explain import explain
from specrun.cli.explore import explore
from specrun.cli.export import export
from specrun.cli.golden import golden
from specrun.cli.init import init
from specrun.cli.inspect import inspect
from specrun.cli.mutate import mutate
from specrun.cli.record import RECORD_CONTEXT, record
from specrun.cli.render import render
from specrun.cli.schema import schema
from specrun.cli.templates import templates
from specrun.cli.ui import ui

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"specrun {version('specrun')}")
        raise typer.Exit


@app.callback()
def specrun(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Test GPU kernels from YAML specs, on a GPU or on the CPU."""


app.command()(apply)
app.command()(check)
app.command()(ui)
app.command()(bench)
app.command()(mutate)
app.command()(explore)
app.command()(devices)
app.command()(inspect)
app.command()(init)
app.command(context_settings=RECORD_CONTEXT)(record)
app.command()(explain)
app.command()(templates)
app.command()(render)
app.command()(export)
app.command()(schema)
app.add_typer(golden, name="golden")
