"""Work out named things that refer to one another, each once, in whatever order they are asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from specrun.results import Position, Problem, mistake

T = TypeVar("T")


class LazyValues(Generic[T]):
    """A name that failed fails again in the same words, so one mistake is reported once."""

    def __init__(self) -> None:
        self.made: dict[str, T] = {}
        self._failed: dict[str, Problem] = {}
        self._trail: list[str] = []

    def get(self, name: str, position: Position, make: Callable[[], T]) -> T:
        if name in self.made:
            return self.made[name]
        if name in self._failed:
            raise self._failed[name]
        if name in self._trail:
            raise circle(self._trail[self._trail.index(name) :], position)
        self._trail.append(name)
        try:
            self.made[name] = make()
        except Problem as problem:
            self._failed[name] = problem
            raise
        except RecursionError:
            if len(self._trail) > 1:
                raise
            title = f"`{name}` depends on too long a chain of other names"
            raise mistake(title, position, "Join some of the steps.", kind="limit") from None
        finally:
            self._trail.pop()
        return self.made[name]


def circle(names: list[str], position: Position) -> Problem:
    steps = " needs ".join(f"`{name}`" for name in [*names, names[0]])
    return mistake(
        f"`{names[0]}` depends on itself",
        position,
        "Give one of them a value that does not use the others." if names[1:] else "Use another name here.",
        detail=f"This is a cycle: {steps}.",
    )
