"""Registers the commands. Each command's module delays its slow imports until the command runs."""

from importlib import import_module
from typing import Annotated

import typer

# Each is a function, or a group of commands, in the module of the same name. The help has this order.
_COMMANDS = (
    *("apply", "check", "ui", "bench", "mutate", "explore", "devices", "inspect", "init", "record"),
    *("explain", "templates", "render", "export", "schema", "golden"),
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"specrun {version('specrun')}")
        raise typer.Exit


def specrun(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Test GPU kernels from YAML specs, on a GPU or on the CPU."""


def build_app(first_word: str = "") -> typer.Typer:
    """If the command line starts with a command's name, leave out the others: each takes a millisecond."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(specrun)
    for name in (first_word,) if first_word in _COMMANDS else _COMMANDS:
        module = import_module(f"specrun.cli.{name}")
        if isinstance(command := getattr(module, name), typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(context_settings=getattr(module, "CONTEXT_SETTINGS", None))(command)
    return app
