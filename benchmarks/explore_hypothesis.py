"""Hypothesis, in place of `specrun explore`'s own drawing and shrinking.

Both get the planted bugs whose smallest params are known, the same number of tries, and the same code to run
and check a try. Hypothesis draws half of its sizes from the very list that `explore` aims at.
"""

import math
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import hypothesis
import numpy as np
import yaml
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from specrun.cli.explore import DEFAULT_TRIES
from specrun.coverage.collector import CoverageCollector
from specrun.data.domains import Domain
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.execute.workers.local_backend import LocalBackend
from specrun.explore.case_explorer import CaseExplorer
from specrun.explore.inputs.aims import Aims
from specrun.explore.inputs.patterns import constant
from specrun.explore.inputs.space import InputSpace, ParamOptions, TryInputs
from specrun.explore.tries import ExploreContext, TryRunner
from specrun.plan.model import Plan
from specrun.results import CaseResult, Problem
from specrun.spec.case import Case
from specrun.spec.cases import load

PLANTED = Path(__file__).resolve().parent.parent / "tests" / "explore" / "kernels"
SETTINGS = RunSettings(device="cpu", jobs=1)
SEED = 0


class BugFound(Exception):
    """Its argument has the params of the failing try."""


def numbers(domain: Domain) -> st.SearchStrategy:
    if not domain.scalar:
        steps = st.integers(int(domain.low) // domain.step, int(domain.high) // domain.step)
        return steps.map(lambda count: count * domain.step)
    finite = st.floats(
        domain.low, domain.high, allow_subnormal=domain.subnormal, width=8 * domain.scalar.size
    )
    return st.one_of(finite, *map(st.just, domain.specials))


def by_hypothesis(case: Case, plan: Plan, context: ExploreContext) -> dict | None:
    """The params of the smallest failure that it finds."""
    space, given = InputSpace(case, plan.dataset, ()), {}
    runner = TryRunner(replace(context, settings=replace(SETTINGS, buffers=given)), space, 0)
    functions = context.collector.probes_for(case, plan).functions
    aims = Aims.of(plan, (number for each in functions for side in each.sides.values() for number in side))

    def strategy(options: ParamOptions) -> st.SearchStrategy:
        if isinstance(options, list):
            return st.sampled_from(options)
        aimed = [] if options.scalar else [st.sampled_from(sorted(aims.sizes(options)))]
        return st.one_of(numbers(options), *aimed)

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=DEFAULT_TRIES,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.data())
    def test(data: st.DataObject) -> None:
        setting = space.setting(lambda _, options: data.draw(strategy(options)))
        hypothesis.assume(setting)
        fields = space.fields(setting)
        for name, each in fields.items():
            dtype = np.dtype(each.scalar.storage)
            given[name] = data.draw(arrays(dtype, each.shape, elements=numbers(each.domain)))
        with suppress(Problem):
            planned = runner.plan(
                TryInputs(setting, fields, dict.fromkeys(fields, constant(0)), SETTINGS.orders)
            )
            if runner.run(planned).has_failed:
                raise BugFound(setting.case.params)

    try:
        test()
    except BugFound as found:
        return found.args[0]
    return None


def by_explore(case: Case, plan: Plan, context: ExploreContext) -> dict | None:
    explorer = CaseExplorer(context, case, plan, CaseResult(case.id, case.spec, "passed"), SEED)
    return explorer.explore(DEFAULT_TRIES, math.inf).exploration.params


def main() -> None:
    rows = []
    with closing(LocalBackend(SETTINGS)) as backend:
        collector = CoverageCollector(lambda case: plan_one(case, backend.target, SETTINGS))
        context = ExploreContext(backend, SETTINGS, collector, threading.Event())
        for path in sorted(PLANTED.glob("[!_]*.yaml")):
            specs = {f"{spec['name']}[bug=true]": spec for spec in yaml.safe_load_all(path.read_text())}
            for case in load(str(path), {}):
                if smallest := specs.get(case.id, {}).get("x-smallest"):
                    plan = plan_one(case, backend.target, SETTINGS)
                    found = [search(case, plan, context) for search in (by_explore, by_hypothesis)]
                    print(case.id, smallest, *found, flush=True)
                    rows.append([(bool(each), smallest.items() <= (each or {}).items()) for each in found])
    for name, (found, smallest) in zip(("explore", "Hypothesis"), np.sum(rows, axis=0), strict=True):
        print(f"{name:12} found {found} of {len(rows)}, and shrank {smallest} to the smallest params")


if __name__ == "__main__":
    main()
