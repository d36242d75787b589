"""Find the expectations that have no answer for new inputs: goldens, sheets, files and typed numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TypeVar

from specrun.explore.inputs.dependencies import STORED, formulas_in, names_behind
from specrun.formula.parsing.formula import Formula
from specrun.spec.case import Case
from specrun.spec.models.expectations import ExpectationSpec
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.spec import CaseBody

_Owner = TypeVar("_Owner", CaseBody, LaunchSpec)

TOLERANCES = ("rtol", "atol", "within", "ulp", "decimals", "exact", "order", "allow_mismatch")


class Answers:
    """Sorts the expectations of a case, given the names that vary."""

    def __init__(self, case: Case, varied: Collection[str]) -> None:
        self._case, self._body = case, case.body
        self._varied = {name.partition(".")[0] for name in varied}
        self._only_params_vary = self._varied <= case.params.keys()
        sources = {**case.body.buffers, **case.body.arrays}
        self._stored = {name for name, each in sources.items() if each.kind in STORED} - self._varied
        self._expectations = list(_expectations_in(case.body))

    @property
    def missing(self) -> list[ExpectationSpec]:
        return [each for each in self._expectations if not self._has_answer(each)]

    @property
    def fills(self) -> list[ExpectationSpec]:
        """Those that expect one typed number everywhere. It may be right for the spec's own size only."""
        return [each for each in self._expectations if each.kind == "fill" and self._is_typed(each)]

    def for_tries(self, owner: _Owner) -> _Owner:
        """A case's body or a launch, with a golden in place of each expectation that has no answer."""
        expect = owner.expect.overridden_by(owner.expect)
        expect.update({key: _as_golden(each) for key, each in expect.items() if not self._has_answer(each)})
        launches = owner.launches and tuple(map(self.for_tries, owner.launches))
        return owner.model_copy(update={"expect": expect, "launches": launches})

    def _has_answer(self, expectation: ExpectationSpec) -> bool:
        if expectation.kind in ("values", "fill"):
            return not self._is_typed(expectation) or (expectation.kind == "fill" and self._only_params_vary)
        if formula := expectation.formula or expectation.same_as:
            names = names_behind(formula, self._case)
            return bool(names & self._varied) or not self._is_stored_answer(formula, names)
        return expectation.kind not in ("golden", "file")

    def _is_stored_answer(self, formula: Formula, names: set[str]) -> bool:
        """Whether a formula reads stored data, and nothing that a kernel is given."""
        given = {
            name
            for launch in _launches_in(self._body)
            for each in formulas_in(launch.args)
            for name in each.names
        }
        has_template = any(module.template for module in self._body.modules.values())
        return bool(names & self._stored - given) and not (has_template and not formula.as_name)

    def _is_typed(self, expectation: ExpectationSpec) -> bool:
        return self._varied.isdisjoint(names_behind([expectation.values, expectation.fill], self._case))


def _as_golden(expectation: ExpectationSpec) -> ExpectationSpec:
    kept = {key: getattr(expectation, key) for key in TOLERANCES}
    places = {"golden": (expectation.at, expectation.at)}
    places |= {key: place for key, place in expectation.places.items() if key in kept}
    return ExpectationSpec.model_construct(
        at=expectation.at, places=places, target=expectation.target, golden=True, **kept
    )


def _launches_in(owner: CaseBody | LaunchSpec) -> Iterator[LaunchSpec]:
    for launch in owner.launches or ():
        yield launch
        yield from _launches_in(launch)


def _expectations_in(body: CaseBody) -> Iterator[ExpectationSpec]:
    for launch in _launches_in(body):
        yield from launch.expect.values()
    yield from body.expect.values()
