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
from specrun.kernels.templates import lines
from specrun.kernels.templates.facts import BufferFacts, TypeFacts, type_facts
from specrun.kernels.templates.settings import TemplateSettings
from specrun.results import Position, mistake


@dataclass(frozen=True)
class Translation:
    """A formula's `Program`, with the buffers that its inputs lie in."""

    inputs: tuple[BufferFacts, ...]
    steps: tuple[Step, ...]
    result: str
    has_wide_integers: bool


class Calls:
    """`formulas` holds the formula settings, which stay on this side of the sandbox."""

    def __init__(self, settings: TemplateSettings, formulas: dict[str, Formula]) -> None:
        self._settings, self._formulas = settings, formulas
        self._parts, self._scope = settings.parts, settings.scope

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
        """The template line being rendered. For a built-in template, the spec's line that names it."""
        frame = None if self._settings.template.is_built_in else inspect.currentframe()
        while frame:
            if template := frame.f_globals.get("__jinja_template__"):
                return Position(template.filename, template.get_corresponding_lineno(frame.f_lineno))
            frame = frame.f_back
        return self._parts.position

    def launch(self, kernel: str, **keys: object) -> str:
        """Add a launch, with the keys that one has in a spec."""
        self._parts.add_launch({"kernel": kernel, **keys}, self._here())
        return ""

    def scratch(self, name: str, type: str | TypeFacts, shape: int | Iterable[int]) -> BufferFacts:
        """Add a buffer for the template's own use. It starts unwritten."""
        lengths = tuple(shape) if isinstance(shape, Iterable) else (shape,)
        if not all(isinstance(length, int) and length >= 0 for length in lengths):
            title = f"the shape of the scratch buffer `{name}` must be whole numbers from 0 up"
            raise mistake(title, self._here(), "`/` gives a fraction: use `//` or `cdiv`.")
        dtype = named_type(self.type(type).name, self._scope.structs, self._here())
        return self._parts.add_scratch(str(name), dtype, lengths, self._here())

    def refuse(self, setting: str, title: str, mend: str = "") -> str:
        """Stop, with an error at the spec's value for a setting."""
        for array, copy in (self._parts.read | self._parts.written).items():
            title, mend = (str(text).replace(copy.name, array.name) for text in (title, mend))
        raise mistake(str(title), self._settings.where(setting), str(mend))

    def blame(self, setting: str, caller: Callable[[], str]) -> str:
        """Report compile errors and faults in a `call` block's lines at the spec's value for a setting."""
        return lines.moved(caller(), self._settings.where(setting))

    def translate(self, setting: str, to: BufferFacts, thread: bool = False) -> Translation:
        """The steps that work out one element of `to` from a formula setting."""
        if setting not in self._formulas or not isinstance(to, BufferFacts) or to.scalar.name not in SCALARS:
            mend = 'Write `translate("formula", to)`, with settings of the kinds `formula` and `output`.'
            raise mistake(
                "`translate` needs a formula setting's name and a buffer of numbers", self._here(), mend
            )
        name = next((array.name for array, copy in self._parts.written.items() if copy == to), to.name)
        destination = Destination(name, SCALARS[to.scalar.name], to.axes)
        program = translate(self._formulas[setting], self._scope, destination, has_thread=thread)
        parts = self._parts
        inputs = tuple(
            parts.linear(each) if isinstance(each, str) else parts.add_table(each) for each in program.inputs
        )
        return Translation(inputs, program.steps, program.result, program.has_wide_integers)

    def type(self, name: str | TypeFacts) -> TypeFacts:
        """The facts of a type, by any of its spellings."""
        if isinstance(name, TypeFacts):
            return name
        return type_facts(named_type(str(name), self._scope.structs, self._here()))

    @staticmethod
    def cdiv(dividend: int, divisor: int) -> int:
        return -(-dividend // divisor)

    @staticmethod
    def product(lengths: Iterable[int]) -> int:
        return prod(int(length) for length in lengths)
