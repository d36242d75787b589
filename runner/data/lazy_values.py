"""Evaluates named values that depend on one another, each once and in any order, and detects cycles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from specrun.results import Position, Problem, mistake

T = TypeVar("T")


class LazyValues(Generic[T]):
    """A cache of named values. An error is cached too, so that it is reported only once."""

    def __init__(self) -> None:
        self.made: dict[str, T] = {}
        self._failed: dict[str, Problem] = {}
        self._in_progress: list[str] = []

    def get(self, name: str, position: Position, make: Callable[[], T]) -> T:
        if name in self.made:
            return self.made[name]
        if name in self._failed:
            raise self._failed[name]
        if name in self._in_progress:
            raise cycle_error(self._in_progress[self._in_progress.index(name) :], position)
        self._in_progress.append(name)
        try:
            self.made[name] = make()
        except Problem as problem:
            self._failed[name] = problem
            raise
        except RecursionError:
            if len(self._in_progress) > 1:
                raise
            title = f"`{name}` depends on too long a chain of other names"
            raise mistake(title, position, "Join some of the steps.", kind="limit") from None
        finally:
            self._in_progress.pop()
        return self.made[name]


def cycle_error(names: list[str], position: Position) -> Problem:
    steps = " needs ".join(f"`{name}`" for name in [*names, names[0]])
    return mistake(
        f"`{names[0]}` depends on itself",
        position,
        "Give one of them a value that does not use the others." if names[1:] else "Use another name here.",
        detail=f"This is a cycle: {steps}.",
    )
