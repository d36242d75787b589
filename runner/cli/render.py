"""`specrun render`."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from specrun.cli import options

if TYPE_CHECKING:
    from specrun.results import CaseResult
    from specrun.spec.case import Case


def render(
    paths: options.Paths,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    sets: options.Sets = None,
) -> None:
    """Print the source that a spec's templates generate. It compiles and launches nothing.

    A source that several cases share is printed once.
    """
    from specrun.execute.suite.selection import select_cases
    from specrun.reports.findings import FindingRenderer
    from specrun.reports.text import harmless
    from specrun.results import CaseResult

    with options.reading_options():
        choice = options.read_choice(keywords, tags, None, sets)
    chosen = select_cases(paths, choice)
    printed: set[str] = set()
    has_errors = False
    for case in chosen.cases:
        sources = case if isinstance(case, CaseResult) else _sources(case)
        if isinstance(sources, CaseResult):
            typer.echo(FindingRenderer().case(sources), err=True)
            has_errors = True
            continue
        for name, code in sources.items():
            if code not in printed:
                with suppress(BrokenPipeError):
                    print(harmless(f"// {' '.join(f'{case.id}, module {name}'.split())}.\n{code}"))
            printed.add(code)
    if not printed and not has_errors:
        why = (
            "no module here has a `template`, so there is nothing to render"
            if chosen.cases
            else chosen.why_none
        )
        typer.echo(f"error: {harmless(why)}", err=True)
    raise typer.Exit(2 if has_errors or not printed else 0)


def _sources(case: Case) -> dict[str, str] | CaseResult:
    from specrun.data.contents import Contents
    from specrun.data.declare import declare
    from specrun.kernels.templates.render import render as render_module
    from specrun.results import CaseResult, Problem
    from specrun.target import cpu_target

    try:
        dataset = declare(case)
        scope = Contents(dataset).scope()
        return {
            name: str(render_module(name, module, dataset, scope, cpu_target()).source.code)
            for name, module in case.body.modules.items()
            if module.template
        }
    except Problem as problem:
        return CaseResult(case.id, case.spec, "error", problem.findings)
