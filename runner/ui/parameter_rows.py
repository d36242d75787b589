"""What each parameter of a new test gets, in words, and how the page lets the user change that."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from specrun.kernels.module import ModuleSource
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.scaffold.from_template import built_in_description
from specrun.scaffold.from_triton import choose_triton_kernel
from specrun.scaffold.kernel_lookup import choose_kernel
from specrun.scaffold.overrides import settable
from specrun.scaffold.roles import roles_of
from specrun.scaffold.triton_usage import read_triton_kernel
from specrun.spec.document.yaml_text import YamlText, flow_yaml
from specrun.ui.case_pages import Json

# These settings of a template follow from the data, or have a field of their own.
_CHOSEN_ELSEWHERE = ("input", "inputs", "output", "formula")


def kernel_rows(source: ModuleSource, name: str | None) -> list[Json]:
    """A row for each parameter, and two for one that is both an input and an output."""
    roles: dict[str, str]
    if source.language == "triton":
        kernel, usage = read_triton_kernel(source, choose_triton_kernel(source, name))
        given = (each for each in kernel.parameters if each not in {*kernel.supplied, *kernel.defaults})
        roles = {each: usage.direction(each) or "setting" for each in given}
    else:
        chosen = choose_kernel(source, name)
        roles = {
            arg.name: arg.role for arg in roles_of(chosen.kernel, usage_of(chosen.ptx, chosen.kernel.symbol))
        }
    return [
        parameter_row(parameter, each)
        for parameter, role in roles.items()
        for each in (("input", "output") if role == "both" else (role,))
    ]


def template_rows(template: str, text: str) -> list[Json]:
    """A template has no parameters, so the rows are the buffers and settings of its draft."""
    spec = yaml.load(text, yaml.CBaseLoader)
    outputs, declared = spec.get("expect", {}), built_in_description(template).settings
    return [
        *(parameter_row(name, "input") for name in spec.get("buffers", {}) if name not in outputs),
        *(parameter_row("result", "output") | {"buffer": name} for name in outputs),
        *(
            parameter_row(name, "option") | {"choices": declared[name].choices}
            for name in settable(YamlText(text))
            if name in declared and declared[name].kind not in _CHOSEN_ELSEWHERE
        ),
    ]


def parameter_row(name: str, role: str) -> Json:
    return {"name": name, "side": "answers" if role == "output" else "inputs", "role": role}


def with_values(rows: list[Json], text: str) -> list[Json]:
    """Add what each row gets in a draft. `sets` is the name by which `init --set` changes a number."""
    spec, numbers = yaml.load(text, yaml.CBaseLoader), settable(YamlText(text))
    args = spec.get("launches", [{}])[0].get("args", {})
    given = (args if isinstance(args, dict) else {}) | spec["modules"]["main"].get("with", {})
    found = []
    for row in rows:
        name = row.get("buffer", row["name"])
        value = (
            name
            if row["role"] in ("input", "output") and name in spec.get("buffers", ())
            else given.get(name, name)
        )
        key = value if isinstance(value, str) and value in spec.get("params", ()) else name
        is_number = row["role"] in ("setting", "length", "option") and key in numbers
        found.append(row | _described(value, row["side"], spec) | {"sets": key if is_number else None})
    # A size that the kernel does not take, such as a number of rows, can be set too.
    taken = {row["sets"] for row in found}
    return found + [
        parameter_row(name, "option") | _described(name, "inputs", spec) | {"sets": name}
        for name in spec.get("params", ())
        if name in numbers and name not in taken
    ]


def _described(value: Any, side: str, spec: Json) -> Json:
    """The `column`, if the value is one, and the same in words."""
    sections = ("expect",) if side == "answers" else ("buffers", "params", "let")
    if isinstance(value, str):
        value = next((spec[each][value] for each in sections if value in spec.get(each, {})), value)
    if value == "golden":
        return {"gets": "whatever you accept in the golden review", "column": "golden"}
    if isinstance(value, str) and (counted := re.fullmatch(r"len\((\w+)\)", value)):
        return {"gets": f"the number of values in `{counted[1]}`"}
    if isinstance(value, str) and (side_of := re.fullmatch(r"(\w+)\.shape\[([01])\]", value)):
        return {"gets": f"the {('height', 'width')[int(side_of[2])]} of `{side_of[1]}`"}
    if not isinstance(value, dict):
        return {"gets": _as_typed(value)}
    if isinstance(column := value.get("column"), str):
        column = f"{value['sheet']}!{column}" if "sheet" in value else column
        return {"gets": f"the column `{column}`", "column": column}
    if "cell" in value:
        return {"gets": f"the cell beside `{value['cell']}`"}
    if "file" in value and not column:
        return {"gets": f"the picture `{Path(value['file']).name}`"}
    if image := value.get("texture") or value.get("surface"):
        return _described(spec.get("arrays", {}).get(image, image), side, spec)
    if "random" in value or "fields" in value:
        return {"gets": "made-up numbers"}
    if "format" in value and not value.keys() & {"values", "fill"}:
        return {"gets": "an empty picture, for the kernel to fill"}
    written = next((value[key] for key in ("values", "fill", "column") if key in value), value)
    return {"gets": _as_typed(written)}


def _as_typed(value: object) -> str:
    """The draft is read with every number as text, which must not be shown in quotes."""
    return "`{}`".format(flow_yaml(value).replace('"', ""))
