"""`specrun check`."""

import typer

from specrun.cli import options


def check(
    paths: options.Paths,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    shard: options.Shard = None,
    sets: options.Sets = None,
    json: options.Json = None,
    junit: options.Junit = None,
    memory_limit: options.MemoryLimit = None,
    allow_python: options.AllowPython = False,
    strict: options.Strict = False,
    verbose: options.Verbose = False,
) -> None:
    """Find mistakes in specs, with no GPU and no launch.

    It reads the specs, compiles their kernels, binds the arguments and checks the shapes of the data.
    """
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.settings import RunSettings, read_memory_limit, rerun_options
    from specrun.execute.suite.check import check
    from specrun.reports.terminal import Terminal

    with options.reading_options():
        outputs = ReportFiles(json, junit)
        settings = RunSettings(
            case_filter=options.read_choice(keywords, tags, shard, sets),
            memory_limit=read_memory_limit(memory_limit),
            allow_python=allow_python,
            strict=strict,
        )
    terminal = Terminal(outputs.stream, rerun_options(settings), verbose=verbose, checking=True)
    result = check(paths, settings, terminal)
    terminal.run_ended(result)
    raise typer.Exit(outputs.write(result, rerun_options(settings)))
