"""Check a module's `with` against the settings that its template declares, and compute their values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from specrun.dtypes import Struct, base_type, named_type
from specrun.formula.evaluation.evaluate import (
    as_text,
    evaluate,
    evaluate_condition,
    evaluate_integer,
    evaluate_numbers,
    interpolate,
    report_errors,
)
from specrun.formula.library import operands
from specrun.formula.parsing.formula import Formula, parse
from specrun.formula.scope import Scope
from specrun.kernels.templates import source_map
from specrun.kernels.templates.description import SettingDeclaration, Template, read_file
from specrun.kernels.templates.resources import TemplateResources
from specrun.kernels.templates.variables import (
    BufferInfo,
    FileInfo,
    NumbersInfo,
    TypeInfo,
    buffer_info,
    type_info,
)
from specrun.results import Position, Problem, Problems, mistake, suggest
from specrun.spec.document.nodes import PositionedDict, PositionedList
from specrun.spec.document.scalars import scalar_value
from specrun.spec.models.forms import listed
from specrun.spec.models.modules import ModuleSpec

MAX_NUMBERS = 65_536

_PLACEHOLDER = re.compile(r"\s*\{\{([^{}]*)\}\}\s*")
_IDENTIFIER = re.compile(r"(?:::)?[^\W\d]\w*(?:::[^\W\d]\w*)*(?:\s*<[\w\s,:<>.+-]*>)?")


@dataclass(frozen=True)
class _SettingValue:
    """One setting as the spec wrote it, with its position."""

    key: str
    value: Any
    at: Position

    def wrong(self, expected: str, fix: str) -> Problem:
        is_single = not isinstance(self.value, list | dict)
        shown = f"`{operands.show(as_text(self.value))}`" if is_single else "several values"
        return mistake(f"`{self.key}` takes {expected}, not {shown}", self.at, fix)


class TemplateSettings:
    """Reads one module's settings, with a method for each `kind`.

    `folders` collects the folders of `file` settings, which are searched for headers.
    """

    def __init__(
        self, template: Template, module: ModuleSpec, scope: Scope, resources: TemplateResources
    ) -> None:
        self.template, self.module, self.scope, self.resources = template, module, scope, resources
        self.given = module.with_
        self.folders: list[str] = []

    def where(self, key: str) -> Position:
        return self.given.where(key) if key in self.given else self.module.where("template")

    def values(self) -> dict[str, Any]:
        description = self.template.description
        if description is None:
            return {
                key: self._any(_SettingValue(key, value, self.where(key)))
                for key, value in self.given.items()
            }
        values, problems = {}, Problems()
        unknown = [key for key in self.given if key not in description.settings]
        for key in unknown:
            title = f"the template `{self.template.name}` has no setting `{key}`"
            problems.add(
                mistake(title, self.given.where_key(key), suggest(key, description.settings, "settings"))
            )
        for key, declared in description.settings.items():
            # A misspelt setting may be the very one that seems to be missing.
            if key in self.given or not (unknown and declared.is_required):
                with problems.gather():
                    values[key] = self._value(key, declared)
        problems.stop_if_any()
        return values

    def _value(self, key: str, declared: SettingDeclaration) -> Any:
        if key not in self.given and declared.is_required:
            title = f"the template `{self.template.name}` needs `{key}`"
            fix = f"Add it under `with`. `specrun templates {self.template.name}` shows every setting."
            raise mistake(title, self.module.where("with"), fix, detail=declared.about)
        if key not in self.given and declared.optional:
            return None
        given = _SettingValue(key, self.given.get(key, declared.default), self.where(key))
        if declared.kind == "choice":
            return self._choice(given, declared.choices)
        value = _READERS[declared.kind](self, given)
        if declared.kind in ("whole", "number"):
            _check_bounds(replace(given, value=value), declared)
        return value

    def _word(self, given: _SettingValue, expected: str, is_known: Callable[[str], bool]) -> str:
        """Return text with `{{ }}` filled in. A word that is not known may name a param that contains one."""
        if not isinstance(given.value, str):
            raise given.wrong(expected, "Write one name.")
        word = interpolate(given.value, self.scope, given.at).strip()
        param = self.resources.dataset.params.get(word)
        return param if isinstance(param, str) and not is_known(word) else word

    def _formula(self, given: _SettingValue) -> Formula:
        return parse(self._formula_text(given), given.at)

    def _formula_text(self, given: _SettingValue) -> str:
        if isinstance(given.value, PositionedList):
            return f"[{', '.join(map(self._formula_text, _items(given)))}]"
        if given.value is None or isinstance(given.value, dict):
            raise given.wrong(
                "a number or a formula", "If the formula has a comma or a colon, put it in quotes."
            )
        is_text = isinstance(given.value, str)
        return interpolate(given.value, self.scope, given.at) if is_text else str(given.value).lower()

    def _item_name(self, given: _SettingValue) -> str:
        items = self.resources.dataset.items
        name = self._word(given, "the name of a buffer", items.__contains__)
        if name not in items:
            is_part = re.split(r"[\[.]", name)[0] in items
            fix = "Name a whole buffer." if is_part else suggest(name, items, "buffers")
            raise mistake(f"there is no buffer `{name}` for `{given.key}`", given.at, fix)
        return name

    def _input(self, given: _SettingValue) -> BufferInfo:
        return self.resources.linear(self._item_name(given))

    def _output(self, given: _SettingValue) -> BufferInfo:
        return self.resources.linear(self._item_name(given), is_written=True)

    def _inputs(self, given: _SettingValue) -> list[BufferInfo | int | float]:
        """Read a list of buffers and numbers. A number is used for every element."""
        found: list[BufferInfo | int | float] = []
        for item in _items(given):
            formula = self._formula(item)
            name = formula.as_name
            is_buffer = name and isinstance(self.resources.dataset.params.get(name, ""), str)
            found.append(
                self._input(item)
                if is_buffer and name not in self.resources.dataset.lets
                else self._number(item)
            )
        return found

    def _array(self, given: _SettingValue) -> BufferInfo:
        name = self._item_name(given)
        if name not in self.resources.dataset.arrays:
            fix = f"Move `{name}` from `buffers` to `arrays`, with `format` in place of `type`."
            raise mistake(f"`{given.key}` takes an array, and `{name}` is a buffer", given.at, fix)
        return buffer_info(self.resources.dataset.arrays[name])

    def _integer(self, given: _SettingValue) -> int:
        return evaluate_integer(self._formula(given), self.scope, f"`{given.key}`")

    def _number(self, given: _SettingValue) -> int | float:
        formula = self._formula(given)
        value = evaluate_numbers(formula, self.scope)
        array = report_errors(
            formula, lambda: operands.reals(operands.require_scalar(value, f"`{given.key}`"))
        )
        number: int | float = array.item()
        if abs(number) >= 2**1023 or math.isnan(number):
            raise replace(given, value=number).wrong("a finite number", "Write a smaller one.")
        return number

    def _numbers(self, given: _SettingValue) -> NumbersInfo:
        formula = self._formula(given)
        item = self.resources.dataset.items.get(formula.as_name or "")
        if item and not isinstance(base_type(item.type), Struct):
            buffer = self.resources.linear(item.name)
            return NumbersInfo(buffer.axes, buffer.scalar.is_integer, buffer=buffer)
        value = evaluate_numbers(formula, self.scope)
        array = np.atleast_1d(report_errors(formula, lambda: operands.reals(value)))
        if array.size > MAX_NUMBERS:
            title = f"`{given.key}` takes at most {MAX_NUMBERS:,} numbers"
            raise mistake(title, given.at, "Put them in a buffer, and give its name.", kind="limit")
        is_integer = array.dtype.kind in "bi"
        array = (
            array.astype(np.int64) if is_integer else report_errors(formula, lambda: operands.floats(array))
        )
        if not np.isfinite(array).all():
            raise mistake(f"`{given.key}` takes finite numbers", given.at, "Remove each nan and inf.")
        return NumbersInfo(array.shape, is_integer, tuple(array.reshape(-1).tolist()))

    def _flag(self, given: _SettingValue) -> bool:
        if given.value in ("yes", "no", "on", "off") and given.value not in self.scope.names:
            meant = "true" if given.value in ("yes", "on") else "false"
            raise given.wrong("`true` or `false`", f"Write `{given.key}: {meant}`.")
        return evaluate_condition(self._formula(given), self.scope, strict=True)

    def _choice(self, given: _SettingValue, choices: tuple[str, ...]) -> str:
        expected = listed(choices, "or")
        is_single = isinstance(given.value, int | float)
        word = as_text(given.value) if is_single else self._word(given, expected, choices.__contains__)
        if word not in choices:
            fix = suggest(word, choices, "choices")
            raise replace(given, value=word).wrong(expected, fix if fix.startswith("Did") else "")
        return word

    def _type(self, given: _SettingValue) -> TypeInfo:
        word = self._word(given, "a type", lambda _: False)
        return type_info(named_type(word, self.scope.structs, given.at))

    def _identifier(self, given: _SettingValue) -> str:
        word = self._word(given, "a C++ name", lambda _: False)
        if len(word) > 1000 or not _IDENTIFIER.fullmatch(word):
            fix = "Write the name alone, as `leaky`, `ops::leaky` or `leaky<float>`."
            raise replace(given, value=word).wrong("a C++ name", fix)
        return word

    def _file(self, given: _SettingValue) -> FileInfo:
        name = self._word(given, "the name of a file", lambda _: False)
        if not name.isprintable():
            raise mistake(f"this name for `{given.key}` has an unprintable character", given.at)
        path = Path(given.at.file).parent / name
        text = read_file(path, given.at)
        self.folders.append(str(path.parent.resolve()))
        return FileInfo(name, source_map.mark(text + "\n", str(path)))

    def _any(self, given: _SettingValue) -> Any:
        """Return the value as written. Text that is a single `{{ formula }}` takes the formula's value."""
        if isinstance(given.value, PositionedList):
            return [self._any(item) for item in _items(given)]
        if isinstance(entries := given.value, PositionedDict):
            return {
                key: self._any(_SettingValue(key, value, entries.where(key)))
                for key, value in entries.items()
            }
        if not isinstance(given.value, str):
            return given.value
        text = interpolate(given.value, self.scope, given.at)
        if not (found := _PLACEHOLDER.fullmatch(given.value)):
            return text
        value = evaluate(parse(found[1], given.at), self.scope)
        if isinstance(value, str | list):
            return value
        is_list = text.strip().startswith("[")
        return operands.numbers(value).tolist() if is_list else scalar_value(text.strip())


def _items(given: _SettingValue) -> list[_SettingValue]:
    if not isinstance(items := given.value, PositionedList):
        return [given]
    return [_SettingValue(given.key, value, items.where(place)) for place, value in enumerate(items)]


def _check_bounds(given: _SettingValue, declared: SettingDeclaration) -> None:
    low, high = declared.min, declared.max
    if (low is not None and given.value < low) or (high is not None and given.value > high):
        raise given.wrong(f"a number {declared.bounds}", "")


_READERS: Mapping[str, Callable[[TemplateSettings, _SettingValue], Any]] = {
    "input": TemplateSettings._input,
    "output": TemplateSettings._output,
    "inputs": TemplateSettings._inputs,
    "array": TemplateSettings._array,
    "formula": TemplateSettings._formula,
    "whole": TemplateSettings._integer,
    "number": TemplateSettings._number,
    "numbers": TemplateSettings._numbers,
    "flag": TemplateSettings._flag,
    "type": TemplateSettings._type,
    "identifier": TemplateSettings._identifier,
    "file": TemplateSettings._file,
    "any": TemplateSettings._any,
}
