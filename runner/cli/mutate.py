"""`specrun mutate`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli import options

if TYPE_CHECKING:
    from typing import TextIO

    from specrun.execute.settings import RunSettings
    from specrun.reports.mutants import MutationResult

Device = Annotated[
    str, typer.Option("--device", metavar="DEVICE", help="Only cpu: mutants always run on the cpu device.")
]
MinScore = Annotated[
    str,
    typer.Option("--min-score", metavar="SHARE", help="Exit with 1 if fewer are caught, as in 0.9 or 90%."),
]

_MUST_PASS = "Nothing was mutated: the specs must pass on the cpu device first."


def mutate(
    paths: options.Paths,
    keywords: options.Keywords = None,
    tags: options.Tags = None,
    sets: options.Sets = None,
    min_score: MinScore = "0",
    json: options.Json = None,
    jobs: options.Jobs = None,
    device: Device = "cpu",
    allow_python: options.AllowPython = False,
) -> None:
    """Make small wrong changes (mutants) to the kernels, and show those that no case catches.

    The exit code is 1 if a case fails as it is or the score is below --min-score, 2 for a mistake, 3 if
    there was nothing to test, and otherwise 0.
    """
    from specrun.cli.report_files import ReportFiles
    from specrun.execute.settings import RunSettings, read_jobs
    from specrun.reports.mutants import mutants_json

    with options.reading_options():
        outputs, least = ReportFiles(json), _read_score(min_score)
        choice = options.read_choice(keywords, tags, None, sets)
        settings = RunSettings(choice, _read_device(device), read_jobs(jobs), allow_python=allow_python)
    result, code = _run(paths, settings, least, outputs.stream)
    raise typer.Exit(code if outputs.write_each(lambda _: mutants_json(result, code)) else 2)


def _run(paths: list[str], settings: RunSettings, least: float, stream: TextIO) -> tuple[MutationResult, int]:
    from specrun.devices.protocol import DeviceMissing
    from specrun.execute.settings import rerun_options
    from specrun.execute.suite.run import apply
    from specrun.reports.mutants import MutationResult, MutationTerminal
    from specrun.reports.terminal import Terminal
    from specrun.reports.text import harmless

    terminal, shown = Terminal(stream, rerun_options(settings)), MutationTerminal(stream)
    clean = apply(paths, settings, terminal)
    terminal.run_ended(clean)
    if clean.exit_code:
        shown.write(_MUST_PASS)
        return MutationResult(notes=(_MUST_PASS,)), clean.exit_code
    try:
        from specrun.mutate.run import mutate

        result = mutate(paths, settings, clean, shown)
    except KeyboardInterrupt:
        shown.write("Interrupted, so there is no score.")
        return MutationResult(notes=("Interrupted.",)), 130
    except DeviceMissing as missing:
        shown.write(f"error: {harmless(str(missing))}")
        return MutationResult(notes=(str(missing),)), 3
    shown.ended(result, least)
    return result, result.exit_code(least)


def _read_device(text: str) -> str:
    from specrun.execute.settings import BadOption, read_device

    if read_device(text).startswith("cuda"):
        raise BadOption(
            "`mutate` runs only on the cpu device, which sees the stray accesses and races that mutants "
            "cause, and comes to no harm from them. Leave out --device."
        )
    return "cpu"


def _read_score(text: str) -> float:
    from specrun.execute.settings import BadOption

    found = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(%?)\s*", text)
    if not found or (score := float(found[1]) / (100 if found[2] else 1)) > 1:
        raise BadOption(f"`{text}` is not a score. Write a share from 0 to 1, such as 0.9, or else 90%.")
    return score
