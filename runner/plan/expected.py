"""What must hold for a case to pass, as plain values that a worker can be sent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specrun.results import Position

if TYPE_CHECKING:
    from specrun.data.recipes import Recipe
    from specrun.formula.syntax import Formula
    from specrun.formula.views import View


@dataclass(frozen=True)
class ToleranceSpec:
    """How near a float must be, as far as the spec says. The type's defaults fill in the rest."""

    rtol: float | None = None
    atol: float | None = None
    ulp: int | None = None
    decimals: int | None = None
    exact: bool = False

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
    """Data written in the spec or kept in a file."""

    recipe: Recipe


@dataclass(frozen=True)
class ExpectedFormula:
    formula: Formula


@dataclass(frozen=True)
class SameAs:
    other: View


@dataclass(frozen=True)
class Unchanged:
    pass


@dataclass(frozen=True)
class Golden:
    pass


@dataclass(frozen=True)
class PythonReference:
    file: Path
    function: str
    position: Position


Wanted = ExpectedData | ExpectedFormula | SameAs | Unchanged | Golden | PythonReference


@dataclass(frozen=True)
class Expectation:
    """One entry of `expect`. `names` holds the loop names around it.

    It `is_open` if results decide how many values it covers, as in `kept[:count[0]]`.
    """

    target: View
    wanted: Wanted
    position: Position
    leeway: ToleranceSpec = ToleranceSpec()
    any_order: bool = False
    allowance: MismatchAllowance = MismatchAllowance()
    is_open: bool = False
    names: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Assertion:
    formula: Formula
    names: Mapping[str, Any] = field(default_factory=dict)


Check = Expectation | Assertion


@dataclass(frozen=True)
class ExpectedFault:
    """A GPU cannot always tell the buffer, which `is_always_named` says."""

    kind: str
    position: Position
    buffer: str | None = None
    is_always_named: bool = True


@dataclass(frozen=True)
class ExpectedLines:
    lines: tuple[str, ...]
    position: Position


@dataclass(frozen=True)
class KnownFailure:
    """An `xfail` that applies here. With `kinds`, it covers only those."""

    reason: str
    position: Position
    kinds: tuple[str, ...] = ()


@dataclass(frozen=True)
class FinalChecks:
    """What is judged when a case ends. `goldens` is its own folder, if it needs one, made or not."""

    checks: tuple[Check, ...] = ()
    fault: ExpectedFault | None = None
    printed: ExpectedLines | None = None
    xfail: KnownFailure | None = None
    goldens: Path | None = None
