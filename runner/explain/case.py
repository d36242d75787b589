"""The explanation of one case: its data, its steps and its checks."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from specrun.checks.preflight import preflight
from specrun.data.random_data import RandomRecipe
from specrun.explain.checks import about_check, about_verdict
from specrun.explain.data import about_item, joined
from specrun.explain.launches import about_launch
from specrun.plan.build import plan_case
from specrun.plan.expected import Assertion, Check
from specrun.plan.model import Checkpoint, Launch, Plan
from specrun.results import FAULT_KINDS, CaseResult, Position, Problem
from specrun.spec.case import Case
from specrun.spec.matrix import shown
from specrun.spec.models.spec import CaseBody
from specrun.target import Target, format_size

_WIDTH = 100
# It loads every kind of module and sees every fault, so that no case goes unexplained for want of a device.
_ANY_DEVICE = Target("cuda", "any device", 80 << 30, FAULT_KINDS)
_DEVICES = {"cpu": "the cpu device", "cuda": "a GPU"}


def explain_case(case: Case | CaseResult) -> str | CaseResult:
    """The explanation, or the result of a case that has a mistake."""
    if isinstance(case, CaseResult):
        return case
    plan = plan_case(case, _ANY_DEVICE, allow_python=True, any_device=True)
    if isinstance(plan, CaseResult):
        return f"{case.id}\n  It is skipped: {plan.reason}." if plan.status == "skipped" else plan
    try:
        preflight(plan)
    except Problem as problem:
        return CaseResult(case.id, case.spec, "error", problem.findings)
    return _explanation(case, plan)


def _explanation(case: Case, plan: Plan) -> str:
    sections = {
        "Data": _bullets(_data(plan)),
        "Steps": [_wrapped(step, f"{number}. ") for number, step in enumerate(_steps(plan), 1)],
        "At the end": _bullets(about_verdict(plan.verdict, plan.dataset)),
        "Also": _bullets(_remarks(case.body, plan)),
    }
    lines = [case.id, *([_wrapped(case.body.description, "", "  ")] if case.body.description else [])]
    for heading, entries in sections.items():
        lines += [f"  {heading}:", *entries] if entries else []
    return "\n".join(lines)


def _data(plan: Plan) -> Iterator[str]:
    dataset = plan.dataset
    if dataset.params:
        values = (
            textwrap.shorten(shown(value), 60, placeholder="a long list") for value in dataset.params.values()
        )
        yield (
            joined([f"`{name}` is {value}" for name, value in zip(dataset.params, values, strict=True)]) + "."
        )
    yield from (f"`{name}` stands for `{formula}`." for name, formula in dataset.lets.items())
    yield from (about_item(item) for name, item in dataset.items.items() if name not in dataset.scratch)


def _steps(plan: Plan) -> Iterator[str]:
    """The passes of a loop are told as one step."""
    passes: dict[object, list[Launch | Checkpoint]] = {}
    for step in plan.steps:
        passes.setdefault(_origin(step), []).append(step)
    for first, *later in passes.values():
        yield _step(first, plan) + (_repeats(first, later) if later else "")


def _origin(step: Launch | Checkpoint) -> object:
    """What the passes of one launch in the spec have in common."""
    return (
        (step.position, step.kernel.name)
        if isinstance(step, Launch)
        else (step.label.partition(",")[0], *(_place(check) for check in step.checks))
    )


def _place(check: Check) -> Position:
    return check.formula.position if isinstance(check, Assertion) else check.position


def _repeats(first: Launch | Checkpoint, later: list[Launch | Checkpoint]) -> str:
    def settings(step: Launch | Checkpoint) -> object:
        return isinstance(step, Launch) and (step.grid, step.block, step.parameters, step.relocations)

    alike = all(settings(step) == settings(first) for step in later)
    varying = "" if alike else ", with other values after the first"
    return f" This step is taken {len(later) + 1:,} times{varying}."


def _step(step: Launch | Checkpoint, plan: Plan) -> str:
    if isinstance(step, Launch):
        return about_launch(step, plan.dataset)
    return "At this point, " + " ".join(about_check(check, plan.dataset) for check in step.checks)


def _remarks(body: CaseBody, plan: Plan) -> Iterator[str]:
    yield from (f"{note}." for note in plan.notes)
    if any(isinstance(item.initial, RandomRecipe) for item in plan.dataset.items.values()):
        yield "The random values are the same in every run."
    if len({_origin(step) for step in plan.steps}) < sum(1 for _ in groupby(plan.steps, _origin)):
        yield "The steps that are taken several times take turns, in a loop."
    if plan.allow:
        yield f"These findings are tolerated: {joined(sorted(plan.allow))}."
    if needs := list(_needs(body)):
        yield f"It is skipped unless it runs on a device with {joined(needs)}."
    if body.requires and body.requires.device:
        yield f"It runs only on {_DEVICES[body.requires.device]}."
    for mark, fate in ((body.skip, "is skipped"), (body.xfail, "is expected to fail")):
        if mark:
            where = f" on {_DEVICES[mark.device]}" if mark.device else ""
            when = f" if `{mark.if_}`" if mark.if_ else ""
            yield f"It {fate}{where}{when}: {mark.reason.rstrip('.')}."


def _needs(body: CaseBody) -> Iterator[str]:
    if body.requires and body.requires.compute:
        yield "compute capability {}.{} or later".format(*body.requires.compute)
    if body.requires and (memory := body.requires.memory):
        yield f"{format_size(int(memory.text)) if memory.text.isdecimal() else f'`{memory}` bytes'} of memory"


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [_wrapped(sentence, "- ") for sentence in sentences]


def _wrapped(text: str, marker: str, indent: str = "    ") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=indent + marker,
        subsequent_indent=indent + " " * len(marker),
        break_long_words=False,
        break_on_hyphens=False,
    )
