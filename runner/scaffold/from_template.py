"""Draft a spec for a built-in template, which needs no CUDA at all."""

from __future__ import annotations

from pathlib import Path

import yaml

from specrun.dtypes import SCALARS, Scalar
from specrun.kernels.templates.description import TemplateDescription, built_in_names, find_template
from specrun.results import mistake, suggest
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.draft import Draft, DraftEntry, comment, heading
from specrun.scaffold.pictures import picture_answers, picture_input
from specrun.scaffold.sheets.bindings import SheetBinder
from specrun.scaffold.sheets.columns import SourceColumn
from specrun.scaffold.sheets.names import AnswerRank, answer_rank, numbers_the_rows
from specrun.scaffold.sheets.pairing import ColumnMatch, find_column, listed, several_fit
from specrun.spec.document.yaml_text import flow_yaml

_FOR_PICTURES = ("map", "stencil")
# These give fewer results than they have inputs.
_SUMMARIZING = ("reduce", "histogram")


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


def draft_for_template(name: str, files: DataFiles, formula: str | None, draft: Draft) -> None:
    description = built_in_description(name)
    example = yaml.safe_load(description.example)
    settings = example["modules"]["main"]["with"]
    if files.is_picture:
        inputs, output = _add_picture(name, files, draft)
        if "weights" in settings:
            settings["weights"] = _along_rows(settings["weights"], files.inputs, draft)
    else:
        shapes = (buffer.get("shape") for buffer in example["buffers"].values())
        if "arrays" in example or any(isinstance(shape, list) for shape in shapes):
            fix = "Leave out `--from`, and then give each buffer a `file` in the spec."
            raise mistake(f"the template `{name}` does not work row by row, as a sheet does", None, fix)
        takes_several = any(each.kind in ("inputs", "formula") for each in description.settings.values())
        # An f64 can store any number in a sheet. Only a template that counts needs integers.
        counts = example["buffers"][settings["to"]].get("type") == "u32"
        inputs, output = _add_columns(files, takes_several, SCALARS["u32" if counts else "f64"], name, draft)
    entries = _settings(description, settings, inputs, output, formula)
    below = (DraftEntry("template", name, description.about), DraftEntry("with", below=entries))
    draft.add("modules", DraftEntry("main", below=below))


def _add_picture(template: str, files: DataFiles, draft: Draft) -> tuple[list[str], str]:
    """Add the buffers and the expectation, and return the names of the inputs and of the output."""
    if template not in _FOR_PICTURES:
        fix = f"Use {' or '.join(f'`{name}`' for name in _FOR_PICTURES)}, or leave out `--from`."
        raise mistake(f"the template `{template}` does not turn one picture into another", None, fix)
    source, result = draft.new_name("pixel"), draft.new_name("result")
    given, _ = picture_input(source, SCALARS["u16"], files.inputs, draft)
    about = "The picture's values, from 0 for black."
    draft.add("buffers", DraftEntry(source, {"type": "f32", **given.keys}, about, given.guess))
    draft.add("buffers", DraftEntry(result, {"like": source}, "The output."))
    if files.answers:
        answers = picture_answers(SCALARS["f32"], files.answers, draft, is_scaled=False)
        draft.add("expect", DraftEntry(result, answers.keys, guess=answers.guess))
    else:
        draft.has_goldens = True
        draft.add("expect", DraftEntry(result, "golden", "It must equal what `--update` recorded."))
    return [source], result


def _along_rows(weights: list[object], picture: Path, draft: Draft) -> list[object]:
    """A list of weights, with as many axes as the picture's values have."""
    _, channels = picture_input("pixel", SCALARS["u16"], picture, draft)
    return [[[weight] for weight in weights]] if channels > 1 else [weights]


def _add_columns(
    files: DataFiles, takes_several: bool, dtype: Scalar, template: str, draft: Draft
) -> tuple[list[str], str]:
    """As `_add_picture`, for a sheet. The buffers are named after its columns."""
    columns, answer = _data_columns(files)
    binder, inputs = SheetBinder(draft), []
    for column in columns if takes_several else columns[:1]:
        inputs.append(name := draft.new_name(column.name.lower()))
        guess = "" if takes_several or not columns[1:] else f"the input is the column {column.shown}."
        given = binder.column(name, SCALARS["f64"], [ColumnMatch(column, guess)])
        draft.add("buffers", DraftEntry(name, {"type": "f64", **given.keys}, "An input.", given.guess))
    output = draft.new_name(answer.name.lower())
    is_short = template in _SUMMARIZING and 0 < len(answer.cells) < len(columns[0].cells)
    match = ColumnMatch(answer, f"the column {answer.shown} has the right answers.")
    answers = binder.answers(output, dtype, [match], len(answer.cells) if is_short else None)
    value = {"type": dtype.name, "shape": answers.shape or f"len({inputs[0]})"}
    draft.add("buffers", DraftEntry(output, value, "The output."))
    draft.add("expect", DraftEntry(output, answers.keys, guess=answers.guess))
    return inputs, output


def _data_columns(files: DataFiles) -> tuple[list[SourceColumn], SourceColumn]:
    """The input columns and the answer column, since a template has no parameter names to go by."""
    every = [column for table in files.tables() for column in table.columns]
    usable = [
        column
        for column in every
        if (column.kind == "numbers" or answer_rank(column.name) == AnswerRank.EXPECTED)
        and column.rank != AnswerRank.OBSERVED
        and not numbers_the_rows(column.name)
    ]
    if len(usable) < 2:
        fix = "Give it a column for each input, and then one with the right answers."
        raise mistake(f"`{files.inputs}` has too few columns of numbers", None, fix)
    if len({(column.source, column.source.rank > 0) for column in usable if column.source.rank <= 0}) > 1:
        raise mistake(f"`{files.inputs}` has inputs on several sheets", None, "Choose one with `--sheet`.")
    best = max((column.rank, answer_rank(column.name)) for column in usable)
    found = (
        [each for each in usable if (each.rank, answer_rank(each.name)) == best] if best[0] else usable[-1:]
    )
    found = [find_column(text, every, True) for text in files.choices.answers.values()] or found
    if len(found) > 1:
        raise several_fit("result", found, "--answer")
    inputs = [find_column(text, every, False) for text in files.choices.inputs.values()]
    inputs = inputs or [column for column in usable if column is not found[0] and column.rank <= 0]
    if not inputs:
        fix = 'Name one, as in `--input "x=COLUMN"`.'
        raise mistake(f"none of the columns {listed(usable, 'and')} looks like an input", None, fix)
    return inputs, found[0]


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
