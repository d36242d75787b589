"""The options that several commands take."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from specrun.execute.settings import CaseFilter


def _complete_device(incomplete: str) -> list[str]:
    return [device for device in ("auto", "cuda", "cpu") if device.startswith(incomplete)]


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Spec files, or folders of them.")]
Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        autocompletion=_complete_device,
        help="auto, cuda, cuda:N or cpu. The default is SPECRUN_DEVICE, or else auto: a GPU if there is one.",
    ),
]
Keywords = Annotated[
    list[str] | None, typer.Option("-k", metavar="TEXT", help="Take the cases that have TEXT in their id.")
]
Ids = Annotated[
    list[str] | None, typer.Option("--case", metavar="ID", help="Take the case with exactly this id.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Take the cases with this tag.")]
Shard = Annotated[
    str | None, typer.Option("--shard", metavar="I/N", help="Take part I of N even parts, such as 2/8.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Replace a param or a matrix axis.")
]
Jobs = Annotated[
    str | None,
    typer.Option(
        "-j", "--jobs", metavar="N", help="Worker processes. The default suits the run and the machine."
    ),
]
MemoryLimit = Annotated[
    str | None,
    typer.Option("--memory-limit", metavar="SIZE", help="A budget for a case's device memory, such as 4GiB."),
]
AllowPython = Annotated[
    bool, typer.Option("--allow-python", help="Let Triton modules and `python` expectations run their code.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Count a case with a warning as failed.")]
Json = Annotated[
    Path | None,
    typer.Option("--json", metavar="FILE", help="Write the result as JSON; to standard output for `-`."),
]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write the result as JUnit XML.")]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write the result as a web page.")]
Coverage = Annotated[
    Path | None,
    typer.Option(
        "--coverage", metavar="FILE", help="Show the kernel code that never ran, and write it as LCOV."
    ),
]
Verbose = Annotated[bool, typer.Option("-v", "--verbose", help="Show every case, and every finding in full.")]


@contextmanager
def reading_options() -> Iterator[None]:
    """End the command with status 2 if an option makes no sense."""
    from specrun.execute.settings import BadOption
    from specrun.reports.text import harmless

    try:
        yield
    except BadOption as error:
        typer.echo(f"error: {harmless(str(error))}", err=True)
        raise typer.Exit(2) from None


def read_choice(keywords: Keywords, tags: Tags, shard: Shard, sets: Sets, ids: Ids = None) -> CaseFilter:
    from specrun.execute.settings import CaseFilter, read_sets, read_shard

    return CaseFilter(
        tuple(keywords or ()),
        tuple(tags or ()),
        read_shard(shard),
        read_sets(sets or ()),
        frozenset(ids or ()),
    )
