"""Ends a `golden` command with a message if a golden folder cannot be read or written."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from specrun.checks.goldens.manifest import DamagedGolden
from specrun.cli.compile_options import showing_problems
from specrun.reports.text import one_line


@contextmanager
def reporting_golden_errors() -> Iterator[None]:
    try:
        with showing_problems():
            yield
    except (OSError, DamagedGolden) as error:
        reason = (
            f"`{error.filename}`: {error.strerror}"
            if isinstance(error, OSError)
            else f"{error}. {error.mend}"
        )
        typer.echo(f"error: {one_line(reason)}", err=True)
        raise typer.Exit(2) from None
