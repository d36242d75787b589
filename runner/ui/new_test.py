"""Drafts a new test as `specrun init` does, shows what it would be, and creates it."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from specrun.execute.suite.discovery import is_spec_name
from specrun.kernels.compile import list_kernels
from specrun.kernels.module import ModuleSource
from specrun.kernels.templates.description import built_in_names
from specrun.plan.sources import TRITON_SUFFIX
from specrun.results import Problem, mistake
from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.first_spec import InitRequest, write_first_spec
from specrun.scaffold.from_template import built_in_description
from specrun.scaffold.guesses import confirm_guess
from specrun.scaffold.kernel_lookup import open_module
from specrun.scaffold.overrides import DraftOverrides
from specrun.scaffold.sheets.columns import SourceTable
from specrun.scaffold.sheets.pairing import ColumnChoices
from specrun.scaffold.tolerances import tolerance_choice
from specrun.spec.case import Case
from specrun.spec.cases import load
from specrun.spec.document.yaml_text import YamlText
from specrun.spec.guesses import guesses_in
from specrun.target import cpu_target
from specrun.ui import uploads
from specrun.ui.advice import for_a_draft
from specrun.ui.case_pages import Json, findings_page
from specrun.ui.data_previews import file_uses, picture_preview, sheet_preview
from specrun.ui.editing.checking import check_cases
from specrun.ui.folder import as_argument, files_ending_in, inside
from specrun.ui.parameter_rows import kernel_rows, parameter_row, template_rows, with_values

_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")


class NewTest(BaseModel, frozen=True):
    """What the user has chosen so far, as the options of `init`. `confirmed` lists guesses.

    `macros` is as it was typed: `NAME=VALUE` for each, separated by spaces.
    """

    name: str = ""
    file: str | None = None
    kernel: str | None = None
    macros: str = ""
    include: list[str] = []
    template: str | None = None
    formula: str | None = None
    data: str | None = None
    worksheet: str | None = None
    expected: str | None = None
    inputs: dict[str, str] = {}
    answers: dict[str, str] = {}
    values: dict[str, str] = {}
    tolerances: dict[str, str] = {}
    confirmed: list[str] = []

    @property
    def defines(self) -> list[str]:
        """A word with no `=` after another macro's value is part of that value, as in `T=unsigned int`."""
        tight = re.sub(r"\s*=\s*", "=", self.macros).strip()
        macros = re.split(r"[,\s]+(?=(?:-D)?\w+=|(?:-D)?[A-Z_][A-Z_0-9]+(?:[,\s]|$))", tight)
        return [each.removeprefix("-D") for each in macros if each]

    @property
    def spec(self) -> str:
        return f"{self.name.removesuffix('.yaml')}.yaml"

    def data_files(self) -> DataFiles | None:
        if not self.data and (self.expected or self.formula):
            needing = "the right answers need" if self.expected else "a formula needs"
            raise mistake(f"{needing} inputs", None, "Choose a sheet or a picture in step 2, or type values.")
        if not self.data:
            return None
        expected = inside(self.expected) if self.expected else None
        return DataFiles(
            inside(self.data), self.worksheet, expected, ColumnChoices(self.inputs, self.answers)
        )


def sources() -> Json:
    descriptions = {name: built_in_description(name) for name in built_in_names()}
    modules = files_ending_in((*uploads.KERNEL_SUFFIXES, TRITON_SUFFIX))
    headers = (Path(file) for file in modules if file.endswith(_HEADER_SUFFIXES))
    return {
        "kernel_files": [file for file in modules if not file.endswith(TRITON_SUFFIX) or _uses_triton(file)],
        "header_folders": sorted({str(folder) for header in headers for folder in header.parents}),
        "data_files": files_ending_in(uploads.DATA_SUFFIXES),
        "data_suffixes": uploads.DATA_SUFFIXES,
        "templates": {
            name: {
                "about": each.about,
                "has_formula": any(s.kind == "formula" for s in each.settings.values()),
            }
            for name, each in descriptions.items()
        },
    }


@dataclass(frozen=True)
class SpecDrafter:
    """Previews and creates tests. Without `allow_python`, a Triton kernel is refused."""

    allow_python: bool

    def preview(self, test: NewTest) -> Json:
        """As much as can be shown. `kernel_problem` or `problem` says why no spec can be drafted."""
        answer: Json = {"kernels": [], "parameters": [], "sheets": [], "pictures": [], "columns": []}
        try:
            if source := self._source(test):
                answer["kernels"] = kernels = list_kernels(source, cpu_target())
                test = test.model_copy(update={"kernel": test.kernel or next(iter(kernels), None)})
                answer["parameters"] = kernel_rows(source, test.kernel)
            elif test.template and test.data:
                answer["parameters"] = [parameter_row("result", "output")]
        except Problem as problem:
            answer["kernel_problem"] = _problem_page(problem)
        test = test.model_copy(update={"name": test.name or _free_name(test)})
        answer |= {"kernel": test.kernel, "name": test.name}
        try:
            files = test.data_files()
            tables = files.tables() if files and not files.is_picture else ()
            answer |= _picture_previews(files) if files and files.is_picture else _sheet_previews(tables)
            if "kernel_problem" in answer or not (test.file or test.template):
                return answer
            text = self._draft(test)
        except Problem as problem:
            return answer | {"problem": _problem_page(problem)}
        spec = YamlText(text)
        rows = template_rows(test.template, text) if test.template else answer["parameters"]
        outputs = section.children() if (section := spec.find((0, "expect"))) else ()
        cases = load(test.spec, {}, text)
        checked = check_cases(cases, test.spec, text, self.allow_python)
        case = next((each for each in cases if isinstance(each, Case)), None)
        uses = file_uses(case) if case else {}
        return answer | {
            "sheets": [sheet_preview(each, uses.get((each.path, each.sheet), ())) for each in tables],
            "mistakes": [
                each | {key: for_a_draft(each[key]) for key in ("title", "detail", "mend")}
                for each in checked["mistakes"]
            ],
            "explanations": list(map(for_a_draft, checked["explanations"])),
            "command": _command(test),
            "parameters": with_values(rows, text),
            "guesses": [{"text": each.text, "shown": for_a_draft(each.text)} for each in guesses_in(text)],
            "tolerances": {each.path[-1]: tolerance_choice(spec, each.path) for each in outputs},
        }

    def create(self, test: NewTest) -> str:
        """Write the spec and the uploaded files that it uses, and return its path."""
        if not re.fullmatch(r"\w[\w .-]{0,99}", test.name) or not is_spec_name(test.spec):
            fix = "Use letters, digits, spaces and hyphens, and begin with a letter or a digit."
            title = f"`{test.name}` cannot be the name of a test" if test.name else "the test needs a name"
            raise mistake(title, None, fix)
        if os.path.lexists(test.spec):
            title = f"`{test.spec}` already exists, and specrun never overwrites a file"
            raise mistake(title, None, "Choose another name.")
        self._draft(test)  # so that a mistake leaves no file behind
        files = {
            key: uploads.keep(file) for key in ("file", "data", "expected") if (file := getattr(test, key))
        }
        text = self._draft(test.model_copy(update=files))
        for guess in test.confirmed:
            text = confirm_guess(text, guess)
        with Path(test.spec).open("x", encoding="utf-8") as file:
            file.write(text)
        return test.spec

    def _source(self, test: NewTest) -> ModuleSource | None:
        if not test.file:
            return None
        return open_module(
            inside(test.file), test.defines, list(map(inside, test.include)), None, self.allow_python
        )

    def _draft(self, test: NewTest) -> str:
        files, overrides = test.data_files(), DraftOverrides(test.values, test.tolerances)
        request = InitRequest(
            self._source(test), test.kernel, test.template, files, test.formula or None, Path("-"), overrides
        )
        return write_first_spec(request) + "\n"


def _uses_triton(file: str) -> bool:
    try:
        return Path(file).is_file() and b"triton.jit" in Path(file).read_bytes()
    except OSError:
        return False


def _problem_page(problem: Problem) -> Json:
    page = findings_page(
        replace(each, title=for_a_draft(each.title), mend=for_a_draft(each.mend)) for each in problem.findings
    )
    return page | {"excerpts": [each | {"place": for_a_draft(each["place"])} for each in page["excerpts"]]}


def _free_name(test: NewTest) -> str:
    """The name of the kernel or the template, with a number if a spec already has it."""
    if not (
        name := re.sub(r"[<(].*", "", test.kernel or test.template or "").rpartition("::")[2].lstrip("_")
    ):
        return ""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if not os.path.lexists(f"{each}.yaml"))


def _command(test: NewTest) -> str:
    file, data, expected = (
        each and uploads.final_path(each) for each in (test.file, test.data, test.expected)
    )
    pairs = {
        "--input": test.inputs,
        "--answer": test.answers,
        "--set": test.values,
        "--tolerance": test.tolerances,
    }
    options = [
        ("--template", test.template),
        *(("-D", macro) for macro in test.defines),
        *(("-I", folder) for folder in test.include),
        ("--from", data),
        ("--expect", data and expected),
        ("--formula", data and test.formula),
        ("--sheet", test.worksheet),
        *((option, f"{name}={value}") for option, given in pairs.items() for name, value in given.items()),
        ("-o", test.spec),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    flags = ["--allow-python"] if file and file.endswith(TRITON_SUFFIX) else []
    return shlex.join(
        ["specrun", "init", *filter(None, (file and as_argument(file), test.kernel)), *words, *flags]
    )


def _picture_previews(files: DataFiles) -> Json:
    return {"pictures": [picture_preview(path) for path in (files.inputs, files.answers) if path]}


def _sheet_previews(tables: Sequence[SourceTable]) -> Json:
    columns = [column for table in tables for column in table.columns]
    names = [f"{each.source.sheet}!{each.name}" if each.source.sheet else each.name for each in columns]
    return {"sheets": list(map(sheet_preview, tables)), "columns": list(dict.fromkeys(names))}
