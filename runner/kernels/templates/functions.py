"""The functions that a template can call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import prod
from typing import Any

from specrun.dtypes import SCALARS, named_type
from specrun.formula.cuda.program import Step
from specrun.formula.cuda.translate import Destination, translate
from specrun.formula.parsing.formula import Formula
from specrun.kernels.templates import source_map
from specrun.kernels.templates.settings import TemplateSettings
from specrun.kernels.templates.variables import BufferInfo, TypeInfo, type_info
from specrun.results import Position, mistake


@dataclass(frozen=True)
class TranslatedFormula:
    """What `translate` returns to a template: a `CudaFormula` with a buffer for each input."""

    inputs: tuple[BufferInfo, ...]
    steps: tuple[Step, ...]
    result: str
    has_wide_integers: bool


class TemplateFunctions:
    """The functions for one rendering. Their names and arguments are public: see docs/templates.md.

    `formulas` are the parsed formula settings. The template itself sees only their text.
    """

    def __init__(self, settings: TemplateSettings, formulas: dict[str, Formula]) -> None:
        self._settings, self._formulas = settings, formulas
        self._resources, self._scope = settings.resources, settings.scope

    def by_name(self) -> dict[str, Callable[..., Any]]:
        methods = (
            self.launch,
            self.scratch,
            self.refuse,
            self.blame,
            self.translate,
            self.type,
            self.cdiv,
            self.product,
        )
        return {method.__name__: method for method in methods}

    def _here(self) -> Position:
        """Return the line being rendered or, for a built-in template, the spec's line that names it."""
        frame = None if self._settings.template.is_built_in else inspect.currentframe()
        while frame:
            if template := frame.f_globals.get("__jinja_template__"):
                return Position(template.filename, template.get_corresponding_lineno(frame.f_lineno))
            frame = frame.f_back
        return self._resources.position

    def launch(self, kernel: str, **keys: object) -> str:
        """Add a launch, with the keys that one has in a spec."""
        self._resources.add_launch({"kernel": kernel, **keys}, self._here())
        return ""

    def scratch(self, name: str, type: str | TypeInfo, shape: int | Iterable[int]) -> BufferInfo:
        """Add a buffer for the template's own use. It starts uninitialized."""
        lengths = tuple(shape) if isinstance(shape, Iterable) else (shape,)
        if not all(isinstance(length, int) and length >= 0 for length in lengths):
            title = f"the shape of the scratch buffer `{name}` must be whole numbers from 0 up"
            raise mistake(title, self._here(), "`/` gives a fraction: use `//` or `cdiv`.")
        dtype = named_type(self.type(type).name, self._scope.structs, self._here())
        return self._resources.add_scratch(str(name), dtype, lengths, self._here())

    def refuse(self, setting: str, title: str, mend: str = "") -> str:
        """Stop, with an error at the spec's value for a setting."""
        for array, copy in (self._resources.read | self._resources.written).items():
            title, mend = (str(text).replace(copy.name, array.name) for text in (title, mend))
        raise mistake(str(title), self._settings.where(setting), str(mend))

    def blame(self, setting: str, caller: Callable[[], str]) -> str:
        """Report compile errors and faults in a `call` block's lines at the spec's value for a setting."""
        return source_map.attribute_to(caller(), self._settings.where(setting))

    def translate(self, setting: str, to: BufferInfo, thread: bool = False) -> TranslatedFormula:
        """Translate a formula setting into the steps that compute one element of `to`."""
        if setting not in self._formulas or not isinstance(to, BufferInfo) or to.scalar.name not in SCALARS:
            fix = 'Write `translate("formula", to)`, with settings of the kinds `formula` and `output`.'
            raise mistake(
                "`translate` needs a formula setting's name and a buffer of numbers", self._here(), fix
            )
        name = next((array.name for array, copy in self._resources.written.items() if copy == to), to.name)
        destination = Destination(name, SCALARS[to.scalar.name], to.axes)
        program = translate(self._formulas[setting], self._scope, destination, has_thread=thread)
        resources = self._resources
        inputs = tuple(
            resources.linear(each) if isinstance(each, str) else resources.add_table(each)
            for each in program.inputs
        )
        return TranslatedFormula(inputs, program.steps, program.result, program.has_wide_integers)

    def type(self, name: str | TypeInfo) -> TypeInfo:
        """Look up a type by any of its names."""
        if isinstance(name, TypeInfo):
            return name
        return type_info(named_type(str(name), self._scope.structs, self._here()))

    @staticmethod
    def cdiv(dividend: int, divisor: int) -> int:
        return -(-dividend // divisor)

    @staticmethod
    def product(lengths: Iterable[int]) -> int:
        return prod(int(length) for length in lengths)
