"""Write a first spec to a new file, and say what to do next."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from specrun.kernels.module import ModuleSource
from specrun.kernels.names import split_name
from specrun.results import Problem, mistake
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.draft import Draft
from specrun.scaffold.from_kernel import draft_for_kernel
from specrun.scaffold.from_triton import choose_triton_kernel, draft_for_triton
from specrun.scaffold.kernel_lookup import choose_kernel
from specrun.scaffold.overrides import DraftOverrides
from specrun.scaffold.variations import add_variations
from specrun.spec.guesses import guesses_in


@dataclass(frozen=True)
class InitRequest:
    """The arguments of `specrun init`."""

    source: ModuleSource | None
    kernel: str | None
    template: str | None
    files: DataFiles | None
    formula: str | None
    output: Path | None
    overrides: DraftOverrides = field(default_factory=DraftOverrides)


def write_first_spec(request: InitRequest) -> str:
    """Write the spec, and return advice to print. If the output is `-`, return the spec instead."""
    _check(request)
    folder = request.output.parent if request.output else Path()
    is_triton = request.source is not None and request.source.language == "triton"
    if request.source and is_triton:
        name = choose_triton_kernel(request.source, request.kernel)
        draft = Draft(f"A test of the Triton kernel `{name}`. Run it with `--allow-python`.", folder)
        draft_for_triton(request.source, name, request.files, draft)
        text = _text_of(draft)
    elif request.source:
        chosen = choose_kernel(request.source, request.kernel)
        name = split_name(chosen.kernel.name)[0].rpartition("::")[2]
        draft = Draft(f"A test of the kernel `{chosen.kernel.name}`.", folder)
        draft_for_kernel(chosen, request.files, draft)
        text = _text_of(draft)
    else:
        name = request.template or ""
        draft = Draft(f"A test of the template `{name}`.", folder)
        text = _template_text(name, request.files, request.formula, draft)
    text = request.overrides.applied_to(text)
    if str(request.output) == "-":
        return text.rstrip()
    path = request.output or Path(re.sub(r"\W", "", name).lstrip("_") + ".yaml")
    _create(path, text)
    return _advice(path, text, draft, " --allow-python" if is_triton else "")


def _check(request: InitRequest) -> None:
    if bool(request.source) == bool(request.template):
        fix = "Write `specrun init kernel.cu`, or `specrun init --template map`."
        raise mistake("give either a kernel's file or a template", None, fix)
    if request.formula and not (request.template and request.files):
        raise mistake(
            "`--formula` is for a template with a sheet", None, "Add `--template map --from SHEET`."
        )
    if request.output and str(request.output) != "-" and os.path.lexists(request.output):
        raise _exists(request.output)


def _template_text(name: str, files: DataFiles | None, formula: str | None, draft: Draft) -> str:
    from specrun.scaffold.from_template import draft_for_template, example_text

    if not files:
        return example_text(name)
    draft_for_template(name, files, formula, draft)
    return _text_of(draft)


def _text_of(draft: Draft) -> str:
    # The draft's files are read through its folder, which may be new. `_create` reports one that cannot be.
    with suppress(OSError):
        draft.folder.mkdir(parents=True, exist_ok=True)
    add_variations(draft)
    return draft.text()


def _exists(path: Path) -> Problem:
    fix = "Choose another name with `-o NAME.yaml`, or remove the old one yourself."
    return mistake(f"`{path}` already exists, and specrun never overwrites a file", None, fix)


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if os.path.lexists(path):
            raise _exists(path) from None
        title = f"`{path}` cannot be written: {str(error.strerror).lower()}"
        raise mistake(title, None, "Choose another place with `-o`.") from None


def _advice(path: Path, text: str, draft: Draft, flags: str) -> str:
    lines, command = [f"Wrote {path}."], f"specrun apply {shlex.quote(str(path))}{flags}"
    if guesses := [each.text for each in guesses_in(text)]:
        lines += ["", "It marks these guesses, for you to check:"]
        lines += [f"  - {guess}" for guess in guesses]
    if draft.has_goldens:
        lines += [
            "",
            f"Record what the kernel gives now:  {command} --update",
            f"Then test against that record:     {command}",
        ]
    else:
        lines += ["", f"Run it with:  {command}"]
    return "\n".join(lines)
