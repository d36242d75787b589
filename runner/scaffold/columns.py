"""Pairs a kernel's parameters with a sheet's columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from specrun.dtypes import Scalar, Struct, VectorType
from specrun.results import mistake
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sheet import Match, Sheet


@dataclass
class ColumnPairing:
    """By parameter: the columns of what it holds at the start, and of what it should hold at the end."""

    given: dict[str, list[Match]] = field(default_factory=dict)
    answers: dict[str, list[Match]] = field(default_factory=dict)


def pair_columns(parts: list[ParameterRole], sheet: Sheet) -> ColumnPairing:
    """The surest matches come first, so that a weaker one cannot take another parameter's column."""
    pairing = ColumnPairing()
    inputs, both, outputs = (
        [part for part in parts if part.role == role] for role in ("input", "both", "output")
    )
    numbers = [part for part in parts if part.role in ("setting", "length") and isinstance(part.type, Scalar)]
    _pair(inputs + both + numbers, sheet.take_named, pairing.given)
    _pair(outputs + both, sheet.take_answer, pairing.answers)
    _pair(outputs, sheet.take_named, pairing.answers)
    _pair(inputs, sheet.take_similar, pairing.given)
    _pair(outputs, sheet.take_similar, pairing.answers)
    _pair_the_rest(inputs, both, outputs, sheet, pairing)
    if lacking := [part.name for part in inputs if part.name not in pairing.given]:
        names = ", ".join(f"`{name}`" for name in lacking)
        title = f"`{sheet.path}` has no column for the kernel's input {names}"
        mend = f"Write `{lacking[0]}` at the top of the column that holds it."
        raise mistake(title, None, mend, detail=f"Its columns are {sheet.listed()}.")
    return pairing


def _pair(
    parts: list[ParameterRole], take: Callable[[str], Match | None], into: dict[str, list[Match]]
) -> None:
    for part in parts:
        if part.name not in into:
            matches = [take(name) for name in _column_names(part)]
            if all(matches):
                into[part.name] = list(filter(None, matches))


def _column_names(part: ParameterRole) -> list[str]:
    """A struct has a column for each field, and a vector one for each lane, as in `position x`."""
    if isinstance(part.type, Struct):
        return [field.name for field in part.type.fields]
    if isinstance(part.type, VectorType) and part.type.shape[0] <= 4:
        return [f"{part.name} {lane}" for lane in "xyzw"[: part.type.shape[0]]]
    return [part.name]


def _pair_the_rest(
    inputs: list[ParameterRole],
    both: list[ParameterRole],
    outputs: list[ParameterRole],
    sheet: Sheet,
    pairing: ColumnPairing,
) -> None:
    open_inputs = [part.name for part in inputs if part.name not in pairing.given]
    open_starts = [part.name for part in both if part.name not in pairing.given]
    open_outputs = [part.name for part in outputs + both if part.name not in pairing.answers]
    if len(sheet.left()) == len(open_inputs + open_starts + open_outputs):
        open_inputs += open_starts
    given, answers = sheet.take_rest(open_inputs, open_outputs)
    pairing.given |= {name: [match] for name, match in given.items()}
    pairing.answers |= {name: [match] for name, match in answers.items()}
    for name in (part.name for part in both):
        # With other inputs and no other answers, the one column of its name says what it ends as.
        if name in pairing.given and inputs and not pairing.answers:
            pairing.answers[name] = pairing.given.pop(name)
