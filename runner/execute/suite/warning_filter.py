"""Decide which of a case's warnings stand, and apply `--strict` to those.

A warning about a weak check is dropped if another case of the spec proves what this one cannot: the `n: 0`
case of a matrix proves nothing, and is not meant to. The other cases are examined without a launch, whether
or not they were selected, so a case gets the same warnings under `-k`, `--shard` and pytest.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from specrun.checks.weakness.finder import weak_checks_without_launch
from specrun.data.contents import Contents
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.execute.suite.selection import load_spec
from specrun.plan.naming import checkpoints_of
from specrun.results import CaseResult, Finding, Position, with_warnings_as_failures
from specrun.spec.case import Case
from specrun.target import Target

_MAX_CASES_EXAMINED = 32
# Making more data than this just to look at it is too slow, and large cases are rarely the degenerate ones.
_MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class _CaseStrength:
    """What one case proves: anything at all, and which of its checks are not weak by themselves."""

    proves_something: bool
    sound_checks: frozenset[Position]

    def makes_up_for(self, warning: Finding) -> bool:
        return warning.position in self.sound_checks if warning.buffer else self.proves_something


class WarningFilter:
    """Examines the cases of a spec only when one of them has a warning, and only as far as needed."""

    def __init__(self, settings: RunSettings, target: Target) -> None:
        self._settings, self._target = settings, target
        self._cases: dict[str, list[Case]] = {}
        self._strengths: dict[tuple[str, str], _CaseStrength] = {}

    def settled(self, result: CaseResult) -> CaseResult:
        kept = (
            warning
            for warning in result.warnings
            if warning.kind != "weak_check"
            or not any(other.makes_up_for(warning) for other in self._others(result))
        )
        result = replace(result, warnings=tuple(kept))
        return with_warnings_as_failures(result) if self._settings.strict else result

    def _others(self, result: CaseResult) -> Iterator[_CaseStrength]:
        if result.spec not in self._cases:
            cases = [
                case for case in load_spec(result.spec, self._settings.case_filter) if isinstance(case, Case)
            ]
            # Degenerate cases tend to come first. An odd stride varies every axis of a matrix.
            self._cases[result.spec] = cases[:: -(len(cases) // _MAX_CASES_EXAMINED | 1)]
        for case in self._cases[result.spec]:
            if case.id != result.id:
                if (case.spec, case.id) not in self._strengths:
                    self._strengths[case.spec, case.id] = self._examine(case)
                yield self._strengths[case.spec, case.id]

    def _examine(self, case: Case) -> _CaseStrength:
        plan = plan_one(case, self._target, self._settings, any_device=True)
        if isinstance(plan, CaseResult):
            # A case that is skipped here may well prove something on another device.
            return _CaseStrength(plan.status == "skipped", frozenset())
        is_small = sum(item.nbytes for item in plan.dataset.items.values()) <= _MAX_BYTES
        warnings = weak_checks_without_launch(plan, Contents(plan.dataset)) if is_small else []
        checks = {check.position for checkpoint in checkpoints_of(plan) for check in checkpoint.checks}
        weak = {warning.position for warning in warnings if warning.buffer}
        return _CaseStrength(not warnings, frozenset(checks - weak))
