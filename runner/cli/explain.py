"""`specrun explain`."""

from contextlib import suppress

import typer

from specrun.cli import options


def explain(
    paths: options.Paths,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    sets: options.Sets = None,
    allow_python: options.AllowPython = False,
) -> None:
    """Say in plain sentences what each case will do. It launches nothing."""
    import sys

    from specrun.execute.suite.selection import select_cases
    from specrun.explain.case import explain_case
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import harmless, wants_colour

    with options.reading_options():
        choice = options.read_choice(keywords, tags, None, sets)
    chosen = select_cases(paths, choice)
    if not chosen.cases:
        typer.echo(f"error: {harmless(chosen.why_none)}", err=True)
        raise typer.Exit(2)
    renderer, code = FindingRenderer(wants_colour(sys.stdout)), 0
    with suppress(BrokenPipeError):
        for number, told in enumerate(explain_case(case, allow_python) for case in chosen.cases):
            if not isinstance(told, str):
                code = 2
            print("\n" * bool(number) + (harmless(told) if isinstance(told, str) else renderer.case(told)))
    raise typer.Exit(code)
