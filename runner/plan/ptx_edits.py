"""Apply text edits to the PTX of a plan's modules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from specrun.kernels.cache import digest
from specrun.kernels.module import Module
from specrun.plan.model import Binding, Launch, Plan


class Edit(NamedTuple):
    """Replaces the PTX from offset `start` up to `end` with `text`."""

    start: int
    end: int
    text: str


# The edits for each module, by its key.
Edits = Mapping[str, Sequence[Edit]]


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for edit in sorted(set(edits)):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


def with_ptx(module: Module, ptx: str) -> Module:
    """A copy of a module with other PTX. Its binary image is dropped, since only a GPU would load that."""
    return replace(module, key=digest(module.key, ptx), ptx=ptx, image=b"")


def modules_of(plan: Plan) -> dict[str, Module]:
    users: list[Launch | Binding] = [*plan.launches, *plan.bindings.values()]
    return {user.module.key: user.module for user in users}


def with_launches(plan: Plan, change: Callable[[Launch], Launch]) -> Plan:
    return replace(
        plan, steps=tuple(change(each) if isinstance(each, Launch) else each for each in plan.steps)
    )


def with_modules(plan: Plan, change: Callable[[Module], Module]) -> Plan:
    new = {key: change(module) for key, module in modules_of(plan).items()}
    bindings = {name: replace(each, module=new[each.module.key]) for name, each in plan.bindings.items()}
    plan = with_launches(plan, lambda launch: replace(launch, module=new[launch.module.key]))
    return replace(plan, bindings=bindings)


def with_edits(plan: Plan, edits: Edits) -> Plan:
    def change(module: Module) -> Module:
        return (
            with_ptx(module, edited(module.ptx or "", edits[module.key])) if module.key in edits else module
        )

    return with_modules(plan, change)
