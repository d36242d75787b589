"""`specrun export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options
from specrun.cli.compile_options import showing_problems

if TYPE_CHECKING:
    from specrun.execute.suite.selection import SelectedCases
    from specrun.results import CaseResult
    from specrun.spec.case import Case
    from specrun.target import Target

_MOST_LISTED = 30


def export(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A spec file.")],
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    keywords: options.Keywords = None,
    sets: options.Sets = None,
    arch: Annotated[
        str | None,
        typer.Option(metavar="SM", help="The GPU to build for. The default is the one here, or sm_90."),
    ] = None,
    precompiled: Annotated[
        bool, typer.Option("--precompiled", help="Take the kernels as specrun compiles them, not as source.")
    ] = False,
    allow_python: options.AllowPython = False,
) -> None:
    """Write one case as a CUDA program that needs only nvcc."""
    import shlex

    from specrun.execute.suite.selection import select_cases
    from specrun.export.program import export_program
    from specrun.plan.build import plan_case
    from specrun.reports.text import one_line
    from specrun.results import CaseResult

    with options.reading_options():
        choice = options.read_choice(keywords, None, None, sets)
    with showing_problems():
        case, target = _only_case(select_cases([spec], choice), keywords or []), _target(arch)
        if isinstance(case, CaseResult):
            raise _cannot_run(case)
        if isinstance(plan := plan_case(case, target, allow_python=allow_python), CaseResult):
            raise _cannot_run(plan)
        program = export_program(case, plan, target, precompiled)
        program.files.write(folder)
    for note in program.notes:
        print(f"note: {one_line(note)}")
    print(f"Exported {one_line(plan.id)}. To build and run it:\n")
    for line in (f"cd {shlex.quote(str(folder))}", program.command, "./case"):
        print(f"  {one_line(line)}")


def _only_case(chosen: SelectedCases, keywords: list[str]) -> Case | CaseResult:
    from specrun.results import mistake

    if not chosen.cases:
        raise mistake("there is no case to export", None, chosen.why_none)
    # An exact match wins, because one id may contain another, as `prefix-sum[n=1]` contains `sum[n=1]`.
    cases = [case for case in chosen.cases if [case.id] == keywords] or list(chosen.cases)
    if len(cases) > 1:
        ids = [case.id for case in cases[:_MOST_LISTED]] + ["..."] * (len(cases) > _MOST_LISTED)
        title = f"an export holds one case, and {len(cases):,} are chosen"
        raise mistake(title, None, f"Choose one with `-k`, as in -k '{ids[0]}'.", detail="\n".join(ids))
    return cases[0]


def _target(arch: str | None) -> Target:
    """This computer's GPU, or the GPU that the cpu device emulates if there is none."""
    from contextlib import suppress
    from dataclasses import replace

    from specrun.devices.cuda.probe import gpus
    from specrun.devices.protocol import DeviceMissing
    from specrun.kernels.compiler.options import parse_architecture
    from specrun.results import mistake
    from specrun.target import GPU_SEES, Target

    anywhere = Target("cuda", "a GPU", 1 << 40, GPU_SEES)
    if arch is None:
        with suppress(DeviceMissing):
            return next(iter(gpus()), anywhere)
        return anywhere
    if not (asked := parse_architecture(arch)) or asked.suffix:
        mend = "Write it like `sm_80`. One such as `sm_90a` belongs in a module's `arch`."
        raise mistake(f"`--arch` cannot be `{arch}`", None, mend)
    return replace(anywhere, compute=divmod(asked.number, 10))


def _cannot_run(result: CaseResult) -> Exception:
    from specrun.reports.text import one_line
    from specrun.results import Problem

    if result.status != "skipped":
        return Problem(*result.findings)
    typer.echo(
        one_line(f"{result.id} is skipped on a GPU, so nothing was written: {result.reason}"), err=True
    )
    return typer.Exit(3)
