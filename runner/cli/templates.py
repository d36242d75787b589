"""`specrun templates`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specrun.cli.compile_options import showing_problems

if TYPE_CHECKING:
    from specrun.kernels.templates.description import SettingDeclaration, Template

_WIDTH = 100


def templates(
    name: Annotated[str | None, typer.Argument(help="A built-in template, or a .j2 file.")] = None,
) -> None:
    """List the built-in kernel templates, or show one with its settings and an example."""
    from specrun.kernels.templates.description import find_template
    from specrun.reports.text import harmless

    with showing_problems():
        lines = list(_overview() if name is None else _page(find_template(name, Path(), None)))
    print(harmless("\n".join(lines)))


def _overview() -> Iterator[str]:
    from specrun.kernels.templates.description import built_in_names, find_template

    for name in built_in_names():
        if description := find_template(name, Path(), None).description:
            yield f"{name:11}{description.about}"
            yield f"{'':11}with: {', '.join(description.settings)}"
    yield "\n`specrun templates NAME` explains the settings, and gives an example to start from."


def _page(template: Template) -> Iterator[str]:
    description = template.description
    if description is None:
        yield f"{template.name} does not describe itself, so it takes any settings."
        return
    yield f"{template.name}: {description.about}"
    if description.settings:
        yield "\nSettings, under `with`:"
    column = max(map(len, description.settings), default=0) + 4
    for key, declared in description.settings.items():
        text = f"{declared.about} {_terms(declared)}".strip()
        yield textwrap.fill(
            text, _WIDTH, initial_indent=f"  {key}".ljust(column), subsequent_indent=" " * column
        )
    if description.example:
        yield "\nExample:"
        yield textwrap.indent(description.example.rstrip(), "  ")


def _terms(declared: SettingDeclaration) -> str:
    from specrun.formula.evaluation.evaluate import as_text

    default = "required" if declared.is_required else "optional"
    if declared.default is not None:
        default = f"default: {as_text(declared.default)}"
    return f"[{'; '.join(filter(None, (' | '.join(declared.choices), declared.bounds, default)))}]"
