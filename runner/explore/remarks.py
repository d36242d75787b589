"""The sentences that say what exploring a case has covered, left out and found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from specrun.explore.inputs.answers import Answers
from specrun.explore.inputs.space import TryInputs
from specrun.explore.search import SearchLog
from specrun.explore.tries import PlannedTry
from specrun.results import counted
from specrun.spec.models.forms import listed

NOTHING_VARIES = "Nothing varies, so the case ran as it is written. `vary` says which inputs to try."
AS_WRITTEN_ONLY = "This case is meant to fail, so it ran only as it is written."
FAILS_AS_WRITTEN = "The case fails as it is written."
ONLY_ROUNDING = "As it is written, the case fails under `apply`, but by no more than rounding explains."

_MAX_CAUSES = 3


def about_answers(answers: Answers, has_printed_lines: bool, sees_orders: bool) -> Iterator[str]:
    targets = list(dict.fromkeys(each.target.text for each in answers.missing))
    if targets:
        varying = "depend on the order of threads" if sees_orders else "differ in a second run"
        yield (
            f"There are no expected values of {listed(targets, 'and')} for new inputs, so those were checked "
            f"only for faults, unwritten values and results that {varying}."
        )
    if has_printed_lines:
        yield "`expect_printed` was checked only for the case as it is written."


def about_held(held: Mapping[str, str]) -> Iterator[str]:
    for param, buffer in held.items():
        yield f"`{param}` does not vary here, since this case gives `{buffer}` a fixed size."


def about_search(log: SearchLog) -> Iterator[str]:
    if log.is_exhausted:
        yield "No more inputs were found that `vary` and `where` allow."
    for cause, count in log.error_counts.most_common(_MAX_CAUSES):
        finding, params = log.errors[cause]
        example = f", as with {params}" if params else ""
        yield f"{counted(count, 'input')} could not be tested{example}: {finding.title}."


def about_failure(
    inputs: TryInputs, tries: int, matters: Mapping[str, bool], is_smallest: bool
) -> Iterator[str]:
    effort = "shrunk" if is_smallest else "shrunk in part"
    params = f" to {inputs.shown_params}" if inputs.shown_params else ""
    yield f"Found in try {tries:,}, and {effort}{params}."
    if important := [name for name, does in matters.items() if does]:
        verb = "matter" if important[1:] else "matters"
        yield f"{listed(important, 'and')} {verb}: some other values pass."
    if others := [name for name, does in matters.items() if not does]:
        verb = "do" if others[1:] else "does"
        yield f"{listed(others, 'and')} {verb} not seem to matter: all other values that were tried fail too."


def about_fixed_sizes(written: PlannedTry, failed: PlannedTry) -> Iterator[str]:
    """A length that varies while its buffer does not is a mistake of the spec, and looks like a kernel's."""
    before, after = written.plan.dataset.items, failed.plan.dataset.items
    if any(name not in after or item.shape != after[name].shape for name, item in before.items()):
        return
    for param, value in failed.inputs.setting.params.items():
        own = written.case.params[param]
        if value != own != 1 and (name := next((key for key in before if before[key].shape == (own,)), None)):
            advice = f"If it is the length of `{name}`, write `shape: {param}`."
            yield f"No buffer's shape follows `{param}`. {advice}"


def about_repeating(inputs: TryInputs, usual_orders: int, needs_update: bool) -> Iterator[str]:
    options = [
        *([f"--orders {inputs.orders}"] * (inputs.orders > usual_orders)),
        *(["--update"] * needs_update),
    ]
    if options:
        yield f"To see it under `apply`, give {listed(options, 'and')}."
