"""The instruction table. Each entry lists the forms that it covers, and has a function that emits their IR.

A form is an opcode and its modifiers, with `|` between choices and `?` after an optional modifier:
`add.rn|rz|rm|rp?.ftz?.f32`. As in ptxas, only types and layouts must come in the order given. The entries are
in the `isa` package.
"""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from specrun.ptx.syntax import TYPE_BITS

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.op import Op

Emitter = Callable[["Op"], None]

# Every module of these `isa` packages is imported, so a new file of entries needs no registration.
_PACKAGES = ("instructions", "arithmetic", "matrix", "images")
# The forms of `wgmma` have N for its number of columns, as in `m64nNk16`.
_WARPGROUP_COLUMNS = re.compile(r"(?<=^m64n)\d+")
_ORDERED = {*TYPE_BITS, "row", "col"}


class Unsupported(Exception):
    """The cpu device cannot run the instruction being lowered. The text, if any, says why."""


@dataclass(frozen=True)
class ModifierSlot:
    """One position in a form, which takes one of `choices`."""

    choices: tuple[str, ...]
    optional: bool


@dataclass(frozen=True)
class InstructionForm:
    """An opcode with a pattern of modifiers, and the function that emits its IR."""

    opcode: str
    slots: tuple[ModifierSlot, ...]
    emit: Emitter

    def accepts(self, modifiers: tuple[str, ...]) -> bool:
        return self._fills(modifiers, frozenset(), 0)

    def _fills(self, modifiers: tuple[str, ...], filled: frozenset[int], ordered_from: int) -> bool:
        if not modifiers:
            return all(slot.optional or index in filled for index, slot in enumerate(self.slots))
        is_ordered = modifiers[0] in _ORDERED
        return any(
            self._fills(modifiers[1:], filled | {index}, index if is_ordered else ordered_from)
            for index in range(ordered_from if is_ordered else 0, len(self.slots))
            if index not in filled and modifiers[0] in self.slots[index].choices
        )


_FORMS: dict[str, list[InstructionForm]] = {}


def instruction(*forms: str) -> Callable[[Emitter], Emitter]:
    """Register the decorated function as the emitter of some forms.

    An opcode may have choices: `min|max.s32`.
    """

    def register(emit: Emitter) -> Emitter:
        for form in forms:
            opcodes, *words = form.split(".")
            slots = tuple(
                ModifierSlot(tuple(word.rstrip("?").split("|")), word.endswith("?")) for word in words
            )
            for opcode in opcodes.split("|"):
                _FORMS.setdefault(opcode, []).append(InstructionForm(opcode, slots, emit))
        return emit

    return register


@cache
def all_forms() -> dict[str, list[InstructionForm]]:
    """The whole table, by opcode."""
    for name in _PACKAGES:
        package = importlib.import_module(f"specrun.devices.cpu.isa.{name}")
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")
    return _FORMS


@cache
def find(opcode: str, modifiers: tuple[str, ...]) -> InstructionForm | None:
    modifiers = tuple(_WARPGROUP_COLUMNS.sub("N", word) for word in modifiers)
    return next((form for form in all_forms().get(opcode, ()) if form.accepts(modifiers)), None)
