"""`specrun bench`."""

from pathlib import Path
from typing import Annotated

import typer

from specrun.cli import options

Save = Annotated[Path | None, typer.Option("--save", metavar="FILE", help="Keep the times as a baseline.")]
Against = Annotated[
    Path | None, typer.Option("--against", metavar="FILE", help="Fail cases slower than this baseline.")
]
Threshold = Annotated[
    str, typer.Option("--threshold", metavar="PERCENT", help="The slowdown that --against tolerates.")
]


def bench(
    paths: options.Paths,
    device: options.Device = None,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    shard: options.Shard = None,
    sets: options.Sets = None,
    save: Save = None,
    against: Against = None,
    threshold: Threshold = "5%",
    json: options.Json = None,
    junit: options.Junit = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Time, on a GPU, the cases that pass their checks."""
    from specrun.bench.baseline import read_threshold
    from specrun.bench.run import TimedRun
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.settings import RunSettings, read_device, rerun_options
    from specrun.reports.terminal import Terminal
    from specrun.reports.timings import timing_table

    with options.reading_options():
        outputs = ReportFiles(json, junit)
        choice = options.read_choice(keywords, tags, shard, sets)
        settings = RunSettings(choice, read_device(device), allow_python=allow_python)
        terminal = Terminal(outputs.stream, rerun_options(settings))
        timer = TimedRun(terminal, against, read_threshold(threshold), save)
        result = timer.run(paths, settings)
        if table := timing_table(result.cases, timer.before):
            print(f"\n{table}", file=outputs.stream)
        terminal.run_ended(result)
        code = outputs.write(result, rerun_options(settings))
        timer.finish(result)
    raise typer.Exit(code)
