"""Build the explanation of one case from sentences about its data, its steps and its checks."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from specrun.checks.preflight import preflight
from specrun.data.random_data import RandomRecipe
from specrun.explain.checks import describe_check, describe_final_checks
from specrun.explain.data import describe_item, join_words
from specrun.explain.launches import describe_launch
from specrun.plan.build import plan_case
from specrun.plan.model import Checkpoint, Launch, Plan
from specrun.results import FAULT_KINDS, CaseResult, Problem
from specrun.spec.case import Case
from specrun.spec.matrix import shown
from specrun.spec.models.spec import CaseBody
from specrun.target import Target, format_size

_WIDTH = 100
# An imaginary device that loads every kind of module and detects every fault, so every case can be planned.
_ANY_DEVICE = Target("cuda", "any device", 80 << 30, FAULT_KINDS)
_DEVICES = {"cpu": "the cpu device", "cuda": "a GPU"}


def explain_case(case: Case | CaseResult, allow_python: bool = False) -> str | CaseResult:
    """Return the explanation, or the case's result if its spec has an error."""
    if isinstance(case, CaseResult):
        return case
    plan = plan_case(case, _ANY_DEVICE, allow_python=allow_python, any_device=True, will_run=False)
    if isinstance(plan, CaseResult):
        return f"{case.id}\n  The case is skipped: {plan.reason}." if plan.status == "skipped" else plan
    try:
        preflight(plan)
    except Problem as problem:
        return CaseResult(case.id, case.spec, "error", problem.findings)
    return _explanation(case, plan)


def _explanation(case: Case, plan: Plan) -> str:
    sections = {
        "Data": _bullets(_data(plan)),
        "Steps": [_wrapped(step, f"{number}. ") for number, step in enumerate(_steps(plan), 1)],
        "At the end": _bullets(describe_final_checks(plan.verdict, plan.dataset)),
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
            join_words([f"`{name}` is {value}" for name, value in zip(dataset.params, values, strict=True)])
            + "."
        )
    yield from (f"`{name}` stands for `{formula}`." for name, formula in dataset.lets.items())
    yield from (describe_item(item) for name, item in dataset.items.items() if name not in dataset.scratch)


def _steps(plan: Plan) -> Iterator[str]:
    """One sentence or more for each step. All the iterations of a loop are described as one step."""
    iterations: dict[object, list[Launch | Checkpoint]] = {}
    for step in plan.steps:
        iterations.setdefault(_origin(step), []).append(step)
    for first, *later in iterations.values():
        yield _step(first, plan) + (_repeats(first, later) if later else "")


def _origin(step: Launch | Checkpoint) -> object:
    """A key that is the same for every iteration of one launch or checkpoint in the spec."""
    return (
        (step.position, step.kernel.name)
        if isinstance(step, Launch)
        else (step.label.partition(",")[0], *(check.position for check in step.checks))
    )


def _repeats(first: Launch | Checkpoint, later: list[Launch | Checkpoint]) -> str:
    def settings(step: Launch | Checkpoint) -> object:
        return isinstance(step, Launch) and (step.grid, step.block, step.parameters, step.relocations)

    alike = all(settings(step) == settings(first) for step in later)
    varying = "" if alike else ", and its values change from one time to the next"
    return f" This step runs {len(later) + 1:,} times{varying}."


def _step(step: Launch | Checkpoint, plan: Plan) -> str:
    if isinstance(step, Launch):
        return describe_launch(step, plan.dataset)
    return "The results so far are checked. " + " ".join(
        describe_check(check, plan.dataset) for check in step.checks
    )


def _remarks(body: CaseBody, plan: Plan) -> Iterator[str]:
    yield from (f"{note}." for note in plan.notes)
    if plan.config:
        yield f"In the steps above, {plan.config}."
    if any(isinstance(item.initial, RandomRecipe) for item in plan.dataset.items.values()):
        yield "The random values are the same in every run."
    if len({_origin(step) for step in plan.steps}) < sum(1 for _ in groupby(plan.steps, _origin)):
        yield "The repeated steps form a loop: they run one after another, and then start again."
    if plan.allow:
        yield f"These kinds of finding do not fail the case: {join_words(sorted(plan.allow))}."
    for each in plan.allowed_lines:
        where = f"line {each.line}" + (f" of {each.file}" if each.file else "")
        yield f"A finding of the kind {each.kind} at {where} does not fail the case."
    if needs := list(_needs(body)):
        yield f"The case is skipped unless it runs on a device with {join_words(needs)}."
    if body.requires and body.requires.device:
        yield f"The case runs only on {_DEVICES[body.requires.device]}."
    for mark, outcome in ((body.skip, "is skipped"), (body.xfail, "is expected to fail")):
        if mark:
            where = f" on {_DEVICES[mark.device]}" if mark.device else ""
            when = f" if `{mark.if_}`" if mark.if_ else ""
            yield f"The case {outcome}{where}{when}: {mark.reason.rstrip('.')}."


def _needs(body: CaseBody) -> Iterator[str]:
    if body.requires and body.requires.compute:
        yield "compute capability {}.{} or later".format(*body.requires.compute)
    if body.requires and (memory := body.requires.memory):
        yield f"{format_size(int(memory.text)) if memory.text.isdecimal() else f'`{memory}` bytes'} of memory"


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [_wrapped(sentence, "- ") for sentence in sentences]


def _wrapped(text: str, bullet: str, indent: str = "    ") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=indent + bullet,
        subsequent_indent=indent + " " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
