"""The checks of a planned case, as plain values that can be sent to a worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specrun.results import Position

if TYPE_CHECKING:
    from specrun.data.recipes import Recipe
    from specrun.formula.evaluation.views import View
    from specrun.formula.parsing.formula import Formula


@dataclass(frozen=True)
class ToleranceSpec:
    """The tolerance keys that a spec gives. The element type's defaults fill in the rest.

    An `atol` that depends on data is in `atol_formula`, and `atol` is then 0. `within` is the only key that
    applies to integers. For floats it is the same as `atol`, so `atol` is set too.
    """

    rtol: float | None = None
    atol: float | None = None
    ulp: int | None = None
    decimals: int | None = None
    exact: bool = False
    atol_formula: Formula | None = None
    within: float | None = None

    @property
    def is_given(self) -> bool:
        return self.exact or (self.rtol, self.atol, self.ulp, self.decimals) != (None, None, None, None)


@dataclass(frozen=True)
class MismatchAllowance:
    """How many values may be wrong: a count, or a percentage of them."""

    amount: float = 0
    is_percentage: bool = False

    def of(self, total: int) -> int:
        # Rounded first: 29% of 100 is 28.999999999999996 in floats.
        return int(round(self.amount * total / 100, 9) if self.is_percentage else self.amount)


@dataclass(frozen=True)
class ExpectedData:
    """Expected values that are written in the spec or stored in a file."""

    recipe: Recipe


@dataclass(frozen=True)
class ExpectedFormula:
    """Expected values that a formula computes."""

    formula: Formula


@dataclass(frozen=True)
class SameAs:
    """The target must equal the final contents of another buffer or view."""

    other: View


@dataclass(frozen=True)
class Unchanged:
    """The target must equal its own initial contents."""


@dataclass(frozen=True)
class Golden:
    """The target must equal the values that were recorded for it."""


@dataclass(frozen=True)
class PythonReference:
    """Expected values that a function in the user's Python file returns."""

    file: Path
    function: str
    position: Position


ExpectedValues = ExpectedData | ExpectedFormula | SameAs | Unchanged | Golden | PythonReference


@dataclass(frozen=True)
class Expectation:
    """One entry of `expect`. `names` has the values of the enclosing loop variables.

    `is_open` is set if the number of values depends on the results, as in `kept[:count[0]]`.
    """

    target: View
    expected: ExpectedValues
    position: Position
    tolerance: ToleranceSpec = ToleranceSpec()
    any_order: bool = False
    allowance: MismatchAllowance = MismatchAllowance()
    is_open: bool = False
    names: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Assertion:
    """One entry of `assert`. `names` has the values of the enclosing loop variables."""

    formula: Formula
    names: Mapping[str, Any] = field(default_factory=dict)

    @property
    def position(self) -> Position:
        return self.formula.position


Check = Expectation | Assertion


@dataclass(frozen=True)
class ExpectedFault:
    """An `expect_fault`. `is_always_named` is false on a GPU, which cannot always identify the buffer."""

    kind: str
    position: Position
    buffer: str | None = None
    is_always_named: bool = True


@dataclass(frozen=True)
class ExpectedLines:
    """The lines of `expect_printed`."""

    lines: tuple[str, ...]
    position: Position


@dataclass(frozen=True)
class KnownFailure:
    """An `xfail` that applies to this case and device. If `kinds` is set, it covers only those findings."""

    reason: str
    position: Position
    kinds: tuple[str, ...] = ()


@dataclass(frozen=True)
class FinalChecks:
    """What is checked when a case ends. `goldens` is the case's golden folder, which may not exist yet."""

    checks: tuple[Check, ...] = ()
    fault: ExpectedFault | None = None
    printed: ExpectedLines | None = None
    xfail: KnownFailure | None = None
    goldens: Path | None = None
