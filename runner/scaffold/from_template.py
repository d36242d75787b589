"""Draft a spec for a built-in template, which needs no CUDA at all."""

from __future__ import annotations

from pathlib import Path

import yaml

from specrun.dtypes import SCALARS
from specrun.kernels.templates.description import TemplateDescription, built_in_names, find_template
from specrun.results import mistake, suggest
from specrun.scaffold.draft import Draft, DraftEntry, comment, flow_yaml, heading
from specrun.scaffold.sheet import DraftSheet


def built_in_description(name: str) -> TemplateDescription:
    description = find_template(name, Path(), None).description if name in built_in_names() else None
    if not description:
        raise mistake(
            f"there is no built-in template `{name}`", None, suggest(name, built_in_names(), "templates")
        )
    return description


def example_text(name: str) -> str:
    """Return the template's own example, below a comment on each of its settings."""
    description = built_in_description(name)
    lines = heading(f"A test of the template `{name}`. {description.about}", has_guesses=False)
    lines += comment(
        "The numbers are an example: put your own under `buffers`, and the right answers under `expect`."
    )
    lines += ["#", *comment("The settings under `with`:")]
    for key, declared in description.settings.items():
        choices = f" One of {', '.join(declared.choices)}." if declared.choices else ""
        lines += comment(f"{key}: {declared.about}{choices}")
    return "\n".join([*lines, "", description.example.rstrip(), ""])


def draft_for_template(name: str, sheet: DraftSheet, formula: str | None, draft: Draft) -> None:
    description = built_in_description(name)
    example = yaml.safe_load(description.example)
    shapes = (buffer.get("shape") for buffer in example["buffers"].values())
    if "arrays" in example or any(isinstance(shape, list) for shape in shapes):
        fix = "Leave out `--from`, and then give each buffer a `file` in the spec."
        raise mistake(f"the template `{name}` does not work row by row, as a sheet does", None, fix)
    columns, answer = sheet.data_columns()
    if not any(declared.kind in ("inputs", "formula") for declared in description.settings.values()):
        columns = columns[:1]
    inputs = [draft.new_name(column.lower()) for column in columns]
    output = draft.new_name(answer.lower())
    settings = _settings(description, example["modules"]["main"]["with"], inputs, output, formula)
    draft.add(
        "modules",
        DraftEntry(
            "main",
            below=(DraftEntry("template", name, description.about), DraftEntry("with", below=settings)),
        ),
    )
    # An f64 can store any number in a sheet. Only a template that counts needs integers.
    counts = example["buffers"][example["modules"]["main"]["with"]["to"]]["type"] == "u32"
    sheet.check(columns)
    for buffer, column in zip(inputs, columns, strict=True):
        draft.add("buffers", DraftEntry(buffer, {"type": "f64", **sheet.source(column, draft)}, "An input."))
    dtype = SCALARS["u32" if counts else "f64"]
    value = {"type": dtype.name, "shape": sheet.short_length(answer) or f"len({inputs[0]})"}
    draft.add(
        "buffers", DraftEntry(output, value, "The output.", f"the column `{answer}` has the right answers.")
    )
    draft.add("expect", sheet.expectation(output, [answer], dtype, draft))


def _settings(
    description: TemplateDescription,
    example: dict[str, object],
    inputs: list[str],
    output: str,
    formula: str | None,
) -> tuple[DraftEntry, ...]:
    from_the_sheet = {
        "input": inputs[0],
        "inputs": inputs,
        "output": output,
        "formula": formula or " + ".join(inputs),
    }
    entries = []
    for key, value in example.items():
        declared = description.settings[key]
        value = from_the_sheet.get(declared.kind, value)
        is_known = declared.kind in from_the_sheet and (declared.kind != "formula" or formula)
        guess = "" if is_known else f"`{key}` is {flow_yaml(value)}. Write what you mean to test."
        entries.append(DraftEntry(key, value, declared.about, guess))
    return tuple(entries)
