"""`specrun explore`."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import apply, options

if TYPE_CHECKING:
    from typing import TextIO

    from specrun.explore.entries import CaseEntry

DEFAULT_TRIES = 300

Tries = Annotated[
    str | None,
    typer.Option("--tries", metavar="N", help=f"Try N inputs for each case; {DEFAULT_TRIES} if not given."),
]
Seconds = Annotated[
    str | None,
    typer.Option("--seconds", metavar="S", help="Search for S seconds in all, in place of --tries."),
]
Seed = Annotated[str, typer.Option("--seed", metavar="N", help="Another seed tries other inputs.")]
Keep = Annotated[bool, typer.Option("--keep", help="Add each failing input to its spec, under `cases`.")]


def explore(
    paths: options.Paths,
    tries: Tries = None,
    seconds: Seconds = None,
    seed: Seed = "0",
    keep: Keep = False,
    device: options.Device = None,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    shard: options.Shard = None,
    ids: options.Ids = None,
    list_only: apply.List = False,
    fail_fast: apply.FailFast = False,
    sets: options.Sets = None,
    json: options.Json = None,
    junit: options.Junit = None,
    html: options.Html = None,
    xlsx: apply.Xlsx = None,
    coverage: options.Coverage = None,
    jobs: options.Jobs = None,
    scheduler: apply.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    sanitize: apply.Sanitize = False,
    fail_on_skip: apply.FailOnSkip = False,
    allow_python: options.AllowPython = False,
    strict: options.Strict = False,
    orders: apply.Orders = None,
    verbose: options.Verbose = False,
) -> None:
    """Search the inputs that `vary` allows for one that breaks a kernel, and shrink it.

    The exit code is 2 for a mistake in a spec or on the command line, 1 if a failing input was found, 3 if
    the device is missing or every case was skipped, and otherwise 0.
    """
    from functools import partial

    from specrun.cli.report_files import ReportFiles
    from specrun.execute import settings as reading

    with options.reading_options():
        outputs = ReportFiles(json, junit, html, xlsx, coverage)
        if tries and seconds:
            raise reading.BadOption("Give only one of --tries and --seconds.")
        budget = (math.inf, _read_seconds(seconds)) if seconds else (_read_tries(tries), math.inf)
        number = _read_seed(seed)
        settings = reading.RunSettings(
            case_filter=options.read_choice(keywords, tags, shard, sets, ids),
            device=_read_device(device, coverage),
            jobs=reading.read_jobs(jobs),
            scheduler=scheduler,
            fail_fast=fail_fast,
            memory_limit=reading.read_memory_limit(memory_limit),
            sanitize=sanitize,
            fail_on_skip=fail_on_skip,
            allow_python=allow_python,
            strict=strict,
            orders=reading.read_orders(orders),
        )
    if list_only:
        raise typer.Exit(apply.list_cases(paths, settings.case_filter))
    apply.stop_on_signals()
    from specrun.explore.run import ExploreRequest, ExploreRunner

    request = ExploreRequest(number, *budget)
    seeded = ["--seed", str(number)] if number else []
    code = apply.run_once(paths, settings, outputs, verbose, partial(ExploreRunner, request), seeded)
    # The reports quote the spec's lines, so it is changed only after they are written.
    kept = [_keep(entry, outputs.stream) for entry in request.entries] if keep else []
    raise typer.Exit(code if all(kept) else 2)


def _keep(entry: CaseEntry, stream: TextIO) -> bool:
    from specrun.reports.text import one_line
    from specrun.results import Problem

    name, spec = entry.keys["name"], one_line(str(Path(entry.spec)))
    try:
        if entry.keep():
            print(f"Added the case `{name}` to {spec}.", file=stream)
    except (OSError, Problem) as error:
        reason = error.findings[0].title if isinstance(error, Problem) else error.strerror
        typer.echo(f"error: cannot add `{name}` to {spec}: {reason}. Add it by hand.", err=True)
        return False
    return True


def _read_device(device: options.Device, coverage: options.Coverage) -> str:
    """Tries on a GPU measure no coverage, so with `--coverage`, `auto` means the cpu device."""
    from specrun.execute.settings import BadOption, read_device

    chosen = read_device(device)
    if coverage and chosen.startswith("cuda"):
        raise BadOption("`explore` measures coverage only on the cpu device. Give --device cpu.")
    return "cpu" if coverage else chosen


def _read_tries(text: str | None) -> int:
    return (
        DEFAULT_TRIES
        if text is None
        else int(_matching(text, r"0*[1-9][0-9]{0,11}", "a number of tries", "1000"))
    )


def _read_seconds(text: str) -> float:
    return float(
        _matching(text, r"(?=.*[1-9])[0-9]{0,9}\.?[0-9]{1,9}", "a number of seconds above zero", "60")
    )


def _read_seed(text: str) -> int:
    return int(_matching(text, r"-?[0-9]{1,40}", "a seed", "7"))


def _matching(text: str, pattern: str, what: str, example: str) -> str:
    from specrun.execute.settings import BadOption

    if not re.fullmatch(pattern, text.strip()):
        raise BadOption(f"`{text}` is not {what}. Write it in digits, such as {example}.")
    return text
