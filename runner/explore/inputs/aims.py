"""The numbers at which kernels tend to break, read from a plan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, prod

from specrun.data.domains import Domain, Number
from specrun.formula.parsing.nodes import Constant, walk
from specrun.plan.expected import Assertion, ExpectedFormula
from specrun.plan.model import Plan
from specrun.plan.naming import checkpoints_of
from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.analysis.constants import compared_constants
from specrun.ptx.parser import parse
from specrun.ptx.syntax import TYPE_BITS, PtxError

_WARP = 32
# Library code such as `sinf` or CUTLASS compares with hundreds of constants.
_MAX_CONSTANTS = 24


@dataclass(frozen=True)
class Aims:
    """`constants` are what the kernels compare with, and `tiles` the sizes in which they take their data."""

    constants: tuple[Number, ...]
    tiles: tuple[int, ...]

    @classmethod
    def of(cls, plan: Plan, in_source: Iterable[Number]) -> Aims:
        """`in_source` are the constants of the unoptimized code, in which `n % 96` still shows its 96."""
        kernels = {(launch.module.ptx, launch.kernel.symbol) for launch in plan.launches if launch.module.ptx}
        compiled = [number for ptx, symbol in sorted(kernels) for number in _constants_in(ptx, symbol)]
        found = dict.fromkeys((*in_source, *_constants_of_checks(plan), *compiled))
        constants = tuple(number for number in found if number not in (0, 1, -1))[:_MAX_CONSTANTS]
        shapes = {(launch.block, launch.grid) for launch in plan.launches}
        tiles = {size for block, grid in shapes for size in (*block, prod(block), prod(block) * prod(grid))}
        tiles |= {_WARP, *(abs(number) for number in constants if isinstance(number, int))}
        return cls(constants, tuple(sorted(tiles - {1})))

    def sizes(self, domain: Domain) -> list[Number]:
        """Whole numbers of a domain that are worth trying, the most promising first."""
        low, high, step = domain.low, domain.high, domain.step
        powers = [1 << bits for bits in range(1, int(max(high, 1)).bit_length() + 1)]
        centers = [*(round(number) for number in self.constants), *self.tiles, *powers, 0]
        centers += [tile * count for count in (2, 3, 4) for tile in self.tiles]
        near = [center + offset * step for center in centers for offset in (0, 1, -1)]
        numbers = [low, *(low + count * step for count in range(1, 4)), high, *near, high - step]
        return list(dict.fromkeys(domain.nearest(number) for number in numbers if low <= number <= high))


@lru_cache(maxsize=64)
def _constants_in(ptx: str, symbol: str) -> list[Number]:
    numbers: list[Number] = []
    with suppress(PtxError, KeyError):
        program = parse(ptx)
        for function in CallGraph(program).referenced_from([symbol]):
            numbers += (number for _, number in compared_constants(function))
            arrays = function.body.variables.values() if function.body else ()
            # The type of a shared array is not known, and most are of four bytes.
            numbers += (each.size * 8 // TYPE_BITS["f32"] for each in arrays if each.space == "shared")
    return numbers


def _constants_of_checks(plan: Plan) -> Iterator[Number]:
    """A formula has the thresholds that a kernel should compare with, even one that forgets to."""
    checks = [check for checkpoint in checkpoints_of(plan) for check in checkpoint.checks]
    owners = (check if isinstance(check, Assertion) else check.expected for check in checks)
    formulas = [each.formula for each in owners if isinstance(each, Assertion | ExpectedFormula)]
    for formula in dict.fromkeys((*formulas, *plan.dataset.lets.values())):
        for node in walk(formula.root):
            value = node.value if isinstance(node, Constant) else None
            if isinstance(value, int | float) and abs(value) < 2**1000 and isfinite(value):
                yield value + 0
