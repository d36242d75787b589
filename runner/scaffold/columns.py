"""Pair a kernel's parameters with a sheet's columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from specrun.dtypes import Scalar, Struct, VectorType
from specrun.results import mistake
from specrun.scaffold.roles import ParameterRole
from specrun.scaffold.sheet import ColumnMatch, DraftSheet


@dataclass
class ColumnPairing:
    """For each parameter, the columns with its initial values (`given`) and its expected ones (`answers`)."""

    given: dict[str, list[ColumnMatch]] = field(default_factory=dict)
    answers: dict[str, list[ColumnMatch]] = field(default_factory=dict)


def pair_columns(args: list[ParameterRole], sheet: DraftSheet) -> ColumnPairing:
    """Pair columns by the surest rules first, so that a weak match cannot take another's column."""
    pairing = ColumnPairing()
    inputs, both, outputs = (
        [arg for arg in args if arg.role == role] for role in ("input", "both", "output")
    )
    numbers = [arg for arg in args if arg.role in ("setting", "length") and isinstance(arg.type, Scalar)]
    _pair(inputs + both + numbers, sheet.take_named, pairing.given)
    _pair(outputs + both, sheet.take_answer, pairing.answers)
    _pair(outputs, sheet.take_named, pairing.answers)
    _pair(inputs, sheet.take_similar, pairing.given)
    _pair(outputs, sheet.take_similar, pairing.answers)
    _pair_the_rest(inputs, both, outputs, sheet, pairing)
    if lacking := [arg.name for arg in inputs if arg.name not in pairing.given]:
        names = ", ".join(f"`{name}`" for name in lacking)
        title = f"`{sheet.path}` has no column for the kernel's input {names}"
        fix = f"Write `{lacking[0]}` at the top of the column with its values."
        raise mistake(title, None, fix, detail=f"Its columns are {sheet.listed()}.")
    return pairing


def _pair(
    args: list[ParameterRole], take: Callable[[str], ColumnMatch | None], into: dict[str, list[ColumnMatch]]
) -> None:
    for arg in args:
        if arg.name not in into:
            matches = [take(name) for name in _column_names(arg)]
            if all(matches):
                into[arg.name] = list(filter(None, matches))


def _column_names(arg: ParameterRole) -> list[str]:
    """Return a parameter's column names: one for each field or component, as in `position x`."""
    if isinstance(arg.type, Struct):
        return [field.name for field in arg.type.fields]
    if isinstance(arg.type, VectorType) and arg.type.shape[0] <= 4:
        return [f"{arg.name} {component}" for component in "xyzw"[: arg.type.shape[0]]]
    return [arg.name]


def _pair_the_rest(
    inputs: list[ParameterRole],
    both: list[ParameterRole],
    outputs: list[ParameterRole],
    sheet: DraftSheet,
    pairing: ColumnPairing,
) -> None:
    open_inputs = [arg.name for arg in inputs if arg.name not in pairing.given]
    open_starts = [arg.name for arg in both if arg.name not in pairing.given]
    open_outputs = [arg.name for arg in outputs + both if arg.name not in pairing.answers]
    if len(sheet.remaining()) == len(open_inputs + open_starts + open_outputs):
        open_inputs += open_starts
    given, answers = sheet.take_rest(open_inputs, open_outputs)
    pairing.given |= {name: [match] for name, match in given.items()}
    pairing.answers |= {name: [match] for name, match in answers.items()}
    for name in (arg.name for arg in both):
        # If there are other inputs but no answers yet, the column with its name must be the answers.
        if name in pairing.given and inputs and not pairing.answers:
            pairing.answers[name] = pairing.given.pop(name)
