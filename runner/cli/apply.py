"""`specrun apply`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options

if TYPE_CHECKING:
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.settings import CaseFilter, RunSettings
    from specrun.execute.suite.run import SuiteRunner

_SECONDS_TO_REPORT = 3

List = Annotated[bool, typer.Option("--list", help="List the chosen cases, and run none.")]
FailFast = Annotated[bool, typer.Option("-x", "--exitfirst", help="Stop at the first failure or error.")]
Update = Annotated[bool, typer.Option("--update", help="Record goldens that are missing, stale or failing.")]
UpdateMissing = Annotated[
    bool, typer.Option("--update-missing", help="Record only the goldens that are new.")
]
Pending = Annotated[
    Path | None,
    typer.Option(
        "--pending", metavar="DIR", file_okay=False, help="Keep new goldens here, for `golden review`."
    ),
]
Xlsx = Annotated[
    Path | None,
    typer.Option("--xlsx", metavar="FILE", help="Write every checked value as an Excel workbook."),
]
Save = Annotated[
    Path | None,
    typer.Option(
        "--save", metavar="DIR", file_okay=False, help="Write each case's data here, as .npy files."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]
Sanitize = Annotated[bool, typer.Option("--sanitize", help="On a GPU, run under compute-sanitizer.")]
FailOnSkip = Annotated[bool, typer.Option("--fail-on-skip", help="Count a skipped case as failed.")]
Orders = Annotated[
    str | None,
    typer.Option(
        "--orders", metavar="N", help="On the cpu device, try N other orders of threads; 3 if not given."
    ),
]
Watch = Annotated[bool, typer.Option("--watch", help="Run again when a spec, source or data file is saved.")]


def apply(
    paths: options.Paths,
    device: options.Device = None,
    keywords: options.Keywords = None,
    ids: options.Ids = None,
    tags: options.Tags = None,
    shard: options.Shard = None,
    list_only: List = False,
    fail_fast: FailFast = False,
    sets: options.Sets = None,
    update: Update = False,
    update_missing: UpdateMissing = False,
    pending: Pending = None,
    json: options.Json = None,
    junit: options.Junit = None,
    html: options.Html = None,
    xlsx: Xlsx = None,
    coverage: options.Coverage = None,
    save: Save = None,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    sanitize: Sanitize = False,
    fail_on_skip: FailOnSkip = False,
    allow_python: options.AllowPython = False,
    strict: options.Strict = False,
    orders: Orders = None,
    watch: Watch = False,
    verbose: options.Verbose = False,
) -> None:
    """Run specs, and report which cases pass.

    The exit code is 2 for a mistake in a spec or on the command line, 1 if a case failed, 3 if the device
    is missing or every case was skipped, and otherwise 0.
    """
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.settings import (
        BadOption,
        RunSettings,
        read_device,
        read_jobs,
        read_memory_limit,
        read_orders,
    )

    with options.reading_options():
        outputs = ReportFiles(json, junit, html, xlsx, coverage)
        if list_only and (json or junit or html or xlsx or coverage):
            raise BadOption("--list runs nothing, so it has no report. Leave out one or the other.")
        if update + update_missing + bool(pending) > 1:
            raise BadOption("Give only one of --update, --update-missing and --pending.")
        settings = RunSettings(
            case_filter=options.read_choice(keywords, tags, shard, sets, ids),
            device=read_device(device),
            jobs=read_jobs(jobs),
            scheduler=scheduler,
            fail_fast=fail_fast,
            record="all" if update else "missing" if update_missing else None,
            pending=pending,
            save=save,
            memory_limit=read_memory_limit(memory_limit),
            sanitize=sanitize,
            fail_on_skip=fail_on_skip,
            allow_python=allow_python,
            strict=strict,
            orders=read_orders(orders),
        )
    if list_only:
        raise typer.Exit(list_cases(paths, settings.case_filter))
    stop_on_signals()
    if watch:
        from specrun.cli.watch import watch_and_run

        raise typer.Exit(watch_and_run(paths, settings, outputs, verbose))
    raise typer.Exit(run_once(paths, settings, outputs, verbose, outputs.runner_type))


def run_once(
    paths: list[str],
    settings: RunSettings,
    outputs: ReportFiles,
    verbose: bool,
    runner_type: Callable[..., SuiteRunner],
    more_options: Sequence[str] = (),
) -> int:
    """Run, report, and return the exit code. `more_options` are added to the rerun commands."""
    from specrun.execute.settings import rerun_options
    from specrun.execute.suite import run
    from specrun.execute.workers import process
    from specrun.reports.terminal import Terminal

    rerun = [*rerun_options(settings), *more_options]
    terminal = Terminal(outputs.stream, rerun, verbose=verbose)
    with outputs.collecting_values(settings) as collecting:
        result = run.apply(paths, collecting, terminal, runner_type=runner_type)
        process.retire_warm_workers()
        terminal.run_ended(result)
        return outputs.write(result, rerun)


def list_cases(paths: list[str], choice: CaseFilter) -> int:
    from specrun.execute.suite.selection import select_cases
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import harmless, one_line, wants_colour
    from specrun.results import CaseResult

    chosen = select_cases(paths, choice)
    renderer = FindingRenderer(wants_colour(sys.stderr))
    for case in chosen.cases:
        if isinstance(case, CaseResult):
            print(renderer.case(case), end="\n\n", file=sys.stderr)
        else:
            print(one_line(case.id))
    if chosen.why_none:
        print(f"error: {harmless(chosen.why_none)}", file=sys.stderr)
    return 2 if chosen.broken or not chosen.cases else 0


def stop_on_signals() -> None:
    """Treat SIGTERM like Ctrl-C.

    CI systems often send it twice, so repeats are ignored while reports are written.
    """
    import signal
    import time

    ignore_until = 0.0

    def interrupt(number: int, frame: object) -> None:
        nonlocal ignore_until
        if time.monotonic() > ignore_until:
            ignore_until = time.monotonic() + _SECONDS_TO_REPORT
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
