"""Unrolls `repeat`, `for`, `if` and groups of launches into a flat list of iterations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specrun.dtypes import Scalar
from specrun.formula.evaluation.evaluate import evaluate, evaluate_condition, evaluate_integer, interpolate
from specrun.formula.parsing.formula import Formula
from specrun.formula.parsing.nodes import Identifier, ListLiteral
from specrun.formula.scope import Scope
from specrun.plan.sources import PreparedModule
from specrun.results import Position, Problem, Problems, mistake, suggest
from specrun.spec.models.launches import LaunchSpec
from specrun.values import TypedArray, decode

MAX_LAUNCHES = 100_000
# Iterations that `if` skips launch nothing, but evaluating each one still takes time.
_MAX_CONSIDERED = 10 * MAX_LAUNCHES


@dataclass(frozen=True)
class LoopContext:
    """The loops around a launch: its number in the list, the loop variables, and a template's settings."""

    number: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    names: tuple[tuple[str, Any], ...] = ()
    module: str | None = None
    timeout: Formula | None = None
    # How often the enclosing loops are certain to reach this point, so a huge count is refused at once.
    certain: int = 1

    @property
    def label(self) -> str:
        return ", ".join((f"launch {'.'.join(map(str, self.number))}", *self.labels))

    def over(self, scope: Scope) -> Scope:
        return scope.with_names(dict(self.names)) if self.names else scope


@dataclass(frozen=True)
class Iteration:
    """One execution of a launch entry: its kernel, or its checks if `kernel` is None."""

    launch: LaunchSpec
    context: LoopContext
    kernel: str | None


class Unroller:
    """Collects the iterations of a case, and enforces the limit on their number."""

    def __init__(self, modules: Mapping[str, PreparedModule], scope: Scope, problems: Problems) -> None:
        self.modules, self.scope, self.problems = modules, scope, problems
        self.iterations: list[Iteration] = []
        self.launched = self.considered = 0

    def unroll(self, launches: Sequence[LaunchSpec], outer: LoopContext) -> None:
        for number, launch in enumerate(launches, 1):
            try:
                for context in self._iterations(launch, replace(outer, number=(*outer.number, number))):
                    self._add(launch, context)
            except Problem as problem:
                if outer.number or problem.findings[0].kind == "limit":
                    raise
                self.problems.add(problem)

    def unroll_template(self, name: str, position: Position, context: LoopContext) -> None:
        module = self.modules[name]
        if module.launches is None:
            raise mistake(
                f"`{name}` does not bring its own launches", position, "Add the `kernel` to launch."
            )
        self.unroll(module.launches, replace(context, module=name))

    def _add(self, launch: LaunchSpec, context: LoopContext) -> None:
        if launch.module is not None and launch.module not in self.modules:
            mend = suggest(launch.module, self.modules, "modules")
            raise mistake(f"there is no module called `{launch.module}`", launch.where("module"), mend)
        if launch.launches is not None:
            self.unroll(launch.launches, context)
        elif launch.kernel is not None:
            self.launched += 1
            if max(self.launched, context.certain) > MAX_LAUNCHES:
                raise _too_many(launch.at)
            kernel = interpolate(launch.kernel, context.over(self.scope), launch.where("kernel"))
            self.iterations.append(Iteration(launch, context, kernel))
        elif launch.module is not None:
            self.unroll_template(launch.module, launch.at, replace(context, timeout=launch.timeout))
        if launch.expect or launch.assert_:
            self.iterations.append(Iteration(launch, context, None))

    def _iterations(self, launch: LaunchSpec, outer: LoopContext) -> Iterator[LoopContext]:
        for context in self._loops(list(launch.for_.items()), outer):
            scope = context.over(self.scope)
            self._consider(1, context, launch.at)
            if launch.if_ is not None:
                if not evaluate_condition(launch.if_, scope):
                    continue
                context = replace(context, certain=1)
            if launch.repeat is None:
                yield context
                continue
            times = _times(launch.repeat, scope)
            context = _multiplied(context, launch.repeat, times)
            self._consider(times, context, launch.at)
            for turn in range(1, times + 1):
                yield replace(context, labels=(*context.labels, f"pass {turn}"))

    def _consider(self, iterations: int, context: LoopContext, position: Position) -> None:
        self.considered += iterations
        if max(self.considered, context.certain) > _MAX_CONSIDERED:
            title = f"the loops of this case have more than {_MAX_CONSIDERED:,} iterations"
            mend = (
                "Those that `if` skips count too. Loop over fewer values, or move the loop into the kernel."
            )
            raise mistake(title, position, mend, kind="limit")

    def _loops(self, loops: list[tuple[str, Formula]], context: LoopContext) -> Iterator[LoopContext]:
        if not loops:
            yield context
            return
        (name, formula), *inner = loops
        seen: Counter[str] = Counter()
        values = _loop_values(name, formula, context.over(self.scope))
        context = _multiplied(context, formula, len(values))
        self._consider(len(values) if inner else 0, context, formula.position)
        for value in values:
            # Check results and goldens are stored by label, so a repeated value needs a distinct label.
            turn = f"{name}={value}"
            seen[turn] += 1
            turn += f" (turn {seen[turn]})" if seen[turn] > 1 else ""
            labels, names = (*context.labels, turn), (*context.names, (name, value))
            yield from self._loops(inner, replace(context, labels=labels, names=names))


def _multiplied(context: LoopContext, formula: Formula, count: int) -> LoopContext:
    """Enter a loop. Its count multiplies that of the outer loops, unless it depends on their variables."""
    is_constant = formula.names.isdisjoint(name for name, _ in context.names)
    return replace(context, certain=count * (context.certain if is_constant else 1))


def _times(repeat: Formula, scope: Scope) -> int:
    times = evaluate_integer(repeat, scope, "`repeat`")
    if times < 0:
        raise mistake(f"a launch cannot repeat {times} times", repeat.position, "Give 0 or more.")
    if times > MAX_LAUNCHES:
        raise _too_many(repeat.position)
    return times


def _loop_values(name: str, formula: Formula, scope: Scope) -> list[Any]:
    values = _words_in(formula, scope) or evaluate(formula, scope)
    if isinstance(values, TypedArray) and isinstance(values.type, Scalar):
        values = decode(values.type, values.array)
    if not (isinstance(values, list) or (isinstance(values, np.ndarray) and values.ndim)):
        mend = f"Write `{name}: range({formula})` to count from 0, or list the values."
        raise mistake(f"`for` needs a list of values for `{name}`", formula.position, mend)
    if len(values) > MAX_LAUNCHES:
        raise _too_many(formula.position)
    return values if isinstance(values, list) else list(values.tolist())


def _words_in(formula: Formula, scope: Scope) -> list[str]:
    """The names in a list such as `[f16, f32]`, if none has a value; they name types, kernels or buffers."""
    items = formula.root.items if isinstance(formula.root, ListLiteral) else ()
    names = [item.name for item in items if isinstance(item, Identifier) and item.name != "i"]
    words = [name for name in names if name not in scope.names or scope.describe(name)]
    return words if len(words) == len(items) else []


def _too_many(position: Position) -> Problem:
    title = f"this case has more than {MAX_LAUNCHES:,} launches"
    return mistake(title, position, "Launch fewer times, or move the loop into the kernel.", kind="limit")
