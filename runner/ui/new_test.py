"""Drafts a new test as `specrun init` does, shows what it would be, and creates it."""

from __future__ import annotations

import base64
import io
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from specrun.execute.suite.discovery import is_spec_name
from specrun.kernels.compile import list_kernels
from specrun.kernels.templates.description import built_in_names
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.results import Finding, Problem, mistake
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.first_spec import InitRequest, write_first_spec
from specrun.scaffold.from_template import built_in_description
from specrun.scaffold.guesses import confirm_guess
from specrun.scaffold.kernel_lookup import choose_kernel, open_module
from specrun.scaffold.roles import roles_of
from specrun.scaffold.sheets.pairing import ColumnChoices
from specrun.scaffold.tolerances import set_tolerance, tolerance_choice
from specrun.spec.document.yaml_text import YamlText, flow_yaml
from specrun.spec.guesses import guesses_in
from specrun.target import cpu_target
from specrun.ui import uploads
from specrun.ui.case_pages import Json, findings_page
from specrun.ui.folder import files_ending_in, inside
from specrun.ui.sheet_preview import sheet_preview

_FIXES = {
    "--sheet": "Choose one sheet of the workbook above, or choose the columns below.",
    "--answer": "Choose the column with the right answers below.",
    "--input": "Choose a column for each input below, or name the columns after the inputs.",
    "--expect": "Choose two sheets, or two pictures.",
    "--from": "Choose another template, or no file of inputs.",
}
_THUMBNAIL = (320, 240)


class NewTest(BaseModel, frozen=True):
    """What the user has chosen so far. `tolerances` are by output, and `confirmed` lists guesses."""

    name: str = ""
    file: str | None = None
    kernel: str | None = None
    template: str | None = None
    formula: str | None = None
    data: str | None = None
    worksheet: str | None = None
    expected: str | None = None
    inputs: dict[str, str] = {}
    answers: dict[str, str] = {}
    tolerances: dict[str, str] = {}
    confirmed: list[str] = []

    def data_files(self) -> DataFiles | None:
        if not self.data:
            return None
        expected = inside(self.expected) if self.expected else None
        return DataFiles(
            inside(self.data), self.worksheet, expected, ColumnChoices(self.inputs, self.answers)
        )


def sources() -> Json:
    descriptions = {name: built_in_description(name) for name in built_in_names()}
    return {
        "kernel_files": files_ending_in(uploads.KERNEL_SUFFIXES),
        "data_files": files_ending_in(uploads.DATA_SUFFIXES),
        "templates": {
            name: {
                "about": each.about,
                "has_formula": any(s.kind == "formula" for s in each.settings.values()),
            }
            for name, each in descriptions.items()
        },
        "max_upload": uploads.MAX_BYTES,
    }


def kernels_in(file: str) -> tuple[str, ...]:
    return list_kernels(open_module(inside(file), [], [], None), cpu_target())


def preview(test: NewTest) -> Json:
    """As much as can be shown. If no spec can be drafted, `problem` says why."""
    answer: Json = {"command": _command(test), "sheets": [], "pictures": [], "columns": [], "parameters": []}
    try:
        answer |= _data_preview(test.data_files())
        if not (test.file or test.template):
            return answer
        answer["parameters"] = _parameters(test)
        text = _draft(test)
    except Problem as problem:
        return answer | {"problem": findings_page(map(_for_the_page, problem.findings))}
    spec = yaml.load(text, yaml.CBaseLoader)
    parameters = answer["parameters"] if test.file else _template_parameters(spec)
    chosen = YamlText(_with_tolerances(text, test))
    return answer | {
        "parameters": [each | _bound_to(each, spec) for each in parameters],
        "guesses": [guess.text for guess in guesses_in(text)],
        "tolerances": {
            name: tolerance_choice(chosen, (0, "expect", name)) for name in spec.get("expect", ())
        },
    }


def create(test: NewTest) -> str:
    """Write the spec and the uploaded files that it uses, and return its path."""
    path = Path(_spec_name(test))
    if not re.fullmatch(r"\w[\w .-]{0,99}", test.name) or not is_spec_name(path.name):
        fix = "Use letters, digits, spaces and hyphens, and begin with a letter or a digit."
        raise mistake(
            f"`{test.name}` cannot be the name of a test" if test.name else "the test needs a name", None, fix
        )
    if os.path.lexists(path):
        raise mistake(
            f"`{path}` already exists, and specrun never overwrites a file", None, "Choose another name."
        )
    _draft(test)  # so that a mistake leaves no file behind
    files = {key: uploads.keep(file) for key in ("file", "data", "expected") if (file := getattr(test, key))}
    text = _with_tolerances(_draft(test.model_copy(update=files)), test)
    for guess in test.confirmed:
        text = confirm_guess(text, guess)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return str(path)


def _for_the_page(finding: Finding) -> Finding:
    """Replace advice about an option of `init` with advice about the control that does the same."""
    fixes = (fix for option, fix in _FIXES.items() if option in finding.mend)
    return replace(finding, mend=next(fixes, finding.mend))


def _spec_name(test: NewTest) -> str:
    return f"{test.name.removesuffix('.yaml')}.yaml"


def _draft(test: NewTest) -> str:
    source = open_module(inside(test.file), [], [], None) if test.file else None
    request = InitRequest(
        source, test.kernel, test.template, test.data_files(), test.formula or None, Path("-")
    )
    return write_first_spec(request) + "\n"


def _with_tolerances(text: str, test: NewTest) -> str:
    for name, choice in test.tolerances.items():
        if YamlText(text).find((0, "expect", name)):
            text = set_tolerance(text, (0, "expect", name), choice)
    return text


def _command(test: NewTest) -> str:
    file, data, expected = (
        each and uploads.final_path(each) for each in (test.file, test.data, test.expected)
    )
    options = [
        *(
            ("--template", test.template),
            ("--from", data),
            ("--expect", expected),
            ("--formula", test.formula),
        ),
        *(("--input", f"{name}={column}") for name, column in test.inputs.items()),
        *(("--answer", f"{name}={column}") for name, column in test.answers.items()),
        ("--sheet", test.worksheet),
        ("-o", test.name and _spec_name(test)),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    return shlex.join(["specrun", "init", *filter(None, (file, test.kernel)), *words])


def _data_preview(files: DataFiles | None) -> Json:
    if files is None:
        return {}
    if files.is_picture:
        return {"pictures": [_thumbnail(path) for path in (files.inputs, files.answers) if path]}
    tables = files.tables()
    columns = [column for table in tables for column in table.columns]
    names = [f"{each.source.sheet}!{each.name}" if each.source.sheet else each.name for each in columns]
    return {"sheets": list(map(sheet_preview, tables)), "columns": list(dict.fromkeys(names))}


def _thumbnail(path: Path) -> Json:
    from PIL import Image

    from specrun.scaffold.pictures import open_picture

    pixels, png = open_picture(path).pixels, io.BytesIO()
    with Image.open(path) as image:
        image.thumbnail(_THUMBNAIL)
        image.convert("RGBA").save(png, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"name": path.name, "shape": pixels.shape, "source": source}


def _parameters(test: NewTest) -> list[Json]:
    """A row for each parameter of the kernel, and two for one that is both an input and an output."""
    if not test.file:
        return [{"name": "result", "side": "answers", "role": "output"}] if test.data else []
    chosen = choose_kernel(open_module(inside(test.file), [], [], None), test.kernel)
    rows = []
    for arg in roles_of(chosen.kernel, usage_of(chosen.ptx, chosen.kernel.symbol)):
        for role in ("input", "output") if arg.role == "both" else (arg.role,):
            rows.append({"name": arg.name, "side": "answers" if role == "output" else "inputs", "role": role})
    return rows


def _template_parameters(spec: Json) -> list[Json]:
    outputs = spec.get("expect", {})
    inputs = [name for name in spec.get("buffers", {}) if name not in outputs]
    return [{"name": name, "side": "inputs", "role": "input"} for name in inputs] + [
        {"name": "result", "buffer": name, "side": "answers", "role": "output"} for name in outputs
    ]


def _bound_to(parameter: Json, spec: Json) -> Json:
    """What a parameter gets in the draft: the `column`, if it is one, and the same in words."""
    args = spec.get("launches", [{}])[0].get("args", {})
    name = parameter.get("buffer", parameter["name"])
    value: Any = args.get(name, name) if isinstance(args, dict) else name
    sections = ("expect",) if parameter["side"] == "answers" else ("buffers", "params", "let")
    if isinstance(value, str):
        value = next((spec[each][value] for each in sections if value in spec.get(each, {})), value)
    if value == "golden":
        return {"gets": "whatever you accept in the golden review", "column": "golden"}
    if not isinstance(value, dict):
        return {"gets": _as_typed(value)}
    if isinstance(column := value.get("column"), str):
        column = f"{value['sheet']}!{column}" if "sheet" in value else column
        return {"gets": f"the column `{column}`", "column": column}
    if "cell" in value:
        return {"gets": f"the cell beside `{value['cell']}`"}
    if "file" in value and not column:
        return {"gets": f"the picture `{Path(value['file']).name}`"}
    if "random" in value or "fields" in value:
        return {"gets": "made-up numbers"}
    written = next((value[key] for key in ("values", "fill", "column") if key in value), value)
    return {"gets": _as_typed(written)}


def _as_typed(value: object) -> str:
    """The draft is read with every number as text, which must not be shown in quotes."""
    return "`{}`".format(flow_yaml(value).replace('"', ""))
