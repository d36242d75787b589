"""Try the trivial kernels on an expectation whose expected values do not depend on results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Literal

import numpy as np

from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import CHUNK, ChunkedArray, ConstantArray, HostArray
from specrun.checks.outputs.snapshot import Snapshot
from specrun.checks.weakness import trivial_kernels as trivial
from specrun.checks.weakness.trivial_kernels import ProbeResult
from specrun.data.poison import poison
from specrun.data.recipes import FillRecipe
from specrun.formula.evaluation.sources import moved_name
from specrun.formula.parsing.nodes import Attribute, Call, Node, Slice, walk
from specrun.plan.expected import Expectation, ExpectedData, ExpectedFormula, Golden, Unchanged
from specrun.values import decode

# One field's expected values, and the rule that they are compared by.
Field = tuple[ChunkedArray, ComparisonRule]
# A trivial kernel, what it leaves in each field, and whether the check would be asking for just that.
_Output = tuple[str, Sequence[ChunkedArray], bool]
_Match = Literal["fails", "equal", "tolerated"]

# Nearly always, these first values already fail.
_FIRST_VALUES = 64


def probe_known_values(check: Expectation, fields: Sequence[Field], snapshot: Snapshot) -> ProbeResult:
    if isinstance(check.expected, Unchanged) and not check.any_order:
        return ProbeResult(None)
    passing = set()
    outputs = list(_outputs(check, fields, snapshot))
    for kernel, arrays, is_stated in _without_clear_failures(check, outputs, fields[0]):
        match = _match(check, arrays, fields)
        if match == "tolerated" and (check.tolerance.is_given or check.allowance.amount):
            return ProbeResult(weakness=f"is so loose that it would also pass if the kernel {kernel}")
        if match != "fails" and kernel == trivial.NOTHING and not check.any_order:
            return ProbeResult(None)
        if match != "fails" and not is_stated:
            passing.add(kernel)
    return ProbeResult(frozenset(passing))


def _without_clear_failures(check: Expectation, outputs: list[_Output], field: Field) -> list[_Output]:
    """Try the first values of all the outputs at once, which is the only cost that most checks have."""
    if check.allowance.amount or check.any_order or not outputs:
        return outputs
    expected, rule = field
    count = min(expected.size, _FIRST_VALUES)
    rows = np.array([arrays[0].read_range(0, count) for _, arrays, _ in outputs])
    return list(compress(outputs, ~rule.clearly_fails(rows, expected.read_range(0, count))))


def _outputs(check: Expectation, fields: Sequence[Field], snapshot: Snapshot) -> Iterator[_Output]:
    view, item, source = check.target, snapshot.items_by_name[check.target.name], check.expected
    scope, expected = snapshot.scope_now(check.names), [array for array, _ in fields]
    is_literal = isinstance(source, ExpectedData) or (
        isinstance(source, ExpectedFormula)
        and source.formula.reads.isdisjoint([*snapshot.items_by_name, *scope.lets])
    )
    if isinstance(source, Golden):
        # With no input, zeros cannot be the result of badly chosen data.
        is_literal = not any(other.initial for other in snapshot.items_by_name.values() if other is not item)
    if item.initial:
        yield trivial.NOTHING, snapshot.initial_arrays(item.name, view, scope), False
    if not (
        isinstance(source, ExpectedData)
        and isinstance(source.recipe, FillRecipe)
        and not any(source.recipe.element)
    ):
        yield trivial.ZEROS, [_repeated(array, bytes(array.scalar.size)) for array in expected], is_literal
    if all(array.scalar.is_float for array in expected):
        yield trivial.NANS, [_repeated(array, poison(array.scalar)) for array in expected], False
    is_copy = is_literal or isinstance(source, Golden)
    if isinstance(source, ExpectedFormula) and moved_name(source.formula.root, scope.lets):
        is_copy |= not source.formula.uses_index and not any(map(_rearranges, walk(source.formula.root)))
    if not is_copy or check.any_order or check.tolerance.is_given:
        for other in trivial.sources_for(item, snapshot):
            if view.is_whole or other.shape == item.shape:
                arrays = snapshot.initial_arrays(other.name, view, scope)
                yield trivial.copied(other.name), arrays, is_copy and not check.any_order


def _repeated(like: ChunkedArray, element: bytes) -> ChunkedArray:
    return ConstantArray(like.scalar, like.shape, np.frombuffer(element, like.scalar.storage))


def _rearranges(node: Node) -> bool:
    match node:
        case Attribute(name="T") | Call(name="transpose" | "flip" | "roll"):
            return True
    return isinstance(node, Slice) and node.step is not None


def _match(check: Expectation, got: Sequence[ChunkedArray], fields: Sequence[Field]) -> _Match:
    spare, is_equal = check.allowance.of(sum(array.size for array in got)), True
    for values, (expected, rule) in zip(got, fields, strict=True):
        if check.any_order and len(got) == len(values.shape) == 1 and values.size <= CHUNK:
            values = _in_order_of(values, expected)
        for start, stop in _ranges(values.size):
            ours, theirs = values.read_range(start, stop), expected.read_range(start, stop)
            if (spare := spare - int(rule.wrong(ours, theirs, start).sum())) < 0:
                return "fails"
            numbers = decode(rule.scalar, ours), decode(rule.scalar, theirs)
            is_equal = is_equal and np.array_equal(*numbers, equal_nan=rule.scalar.is_float)
    return "equal" if is_equal else "tolerated"


def _ranges(size: int) -> Iterator[tuple[int, int]]:
    yield 0, min(size, _FIRST_VALUES)
    yield from ((start, min(start + CHUNK, size)) for start in range(_FIRST_VALUES, size, CHUNK))


def _in_order_of(values: ChunkedArray, expected: ChunkedArray) -> ChunkedArray:
    """The values, rearranged so that they rise and fall with the expected ones."""
    ours, theirs = (np.argsort(decode(side.scalar, side.whole()), axis=None) for side in (values, expected))
    moved = np.empty(values.size, values.scalar.storage)
    moved[theirs] = values.at(ours)
    return HostArray(values.scalar, moved)
