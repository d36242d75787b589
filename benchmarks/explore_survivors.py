"""How many of the mutants that survive `specrun mutate specs` are caught by `specrun explore`.

Each survivor is explored with the default tries and seed, on the first case that builds its module.
"""

import io
import math
import sys
import threading
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from specrun.cli.explore import DEFAULT_TRIES
from specrun.coverage.collector import CoverageCollector
from specrun.coverage.debug_build import with_debug_option, without_debug_data
from specrun.coverage.worker_task import ProbeOptions
from specrun.execute.case.run_case import CaseOutcome
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.execute.workers.jobs import Backend, Job
from specrun.execute.workers.local_backend import LocalBackend
from specrun.explore.case_explorer import CaseExplorer
from specrun.explore.tries import ExploreContext
from specrun.kernels.module import Module
from specrun.mutate.run import MutationRun
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import Edits, modules_of, with_edits, with_modules
from specrun.reports.mutants import MutationTerminal
from specrun.results import CaseResult
from specrun.spec.case import Case
from specrun.spec.cases import load

SPECS = Path(__file__).resolve().parent.parent / "specs"
SETTINGS = RunSettings(device="cpu", jobs=1)


class MutatingBackend:
    """Runs each job with mutated modules in place of its own. Coverage is still that of the original."""

    def __init__(self, backend: Backend, mutated: dict[str, Module]) -> None:
        self.target, self.prepare_for, self.close = backend.target, backend.prepare_for, backend.close
        self._backend, self._mutated = backend, mutated

    def submit(self, job: Job) -> Future[CaseOutcome]:
        options: ProbeOptions = job.options
        probed = {self._mutated[key].key: module for key, module in options.probed.items()}
        plan = with_modules(job.plan, lambda module: self._mutated[module.key])
        return self._backend.submit(Job(plan, job.task, replace(options, probed=probed)))


def planned(case: Case, backend: Backend) -> Plan:
    plan = plan_one(case, backend.target, SETTINGS)
    assert isinstance(plan, Plan), plan
    return plan


def is_caught(case: Case, edits: Edits, backend: Backend, collector: CoverageCollector) -> bool:
    plan, mutant = planned(case, backend), with_edits(unoptimized(case, backend), edits)
    mutated = dict(zip(modules_of(plan), modules_of(mutant).values(), strict=True))
    context = ExploreContext(MutatingBackend(backend, mutated), SETTINGS, collector, threading.Event())
    explorer = CaseExplorer(context, case, plan, CaseResult(case.id, case.spec, "passed"), seed=0)
    return explorer.explore(DEFAULT_TRIES, math.inf).status == "failed"


def unoptimized(case: Case, backend: Backend) -> Plan:
    return without_debug_data(planned(with_debug_option(case), backend))


def outcomes(spec: Path, backend: LocalBackend) -> list[bool]:
    """For each survivor of one spec, whether it is caught."""
    cases = [case for case in load(str(spec), {}) if isinstance(case, Case)]
    run = MutationRun(backend, SETTINGS, MutationTerminal(io.StringIO()))
    run.find_covering_cases([str(spec)], {(case.spec, case.id) for case in cases})
    run.run_mutants()
    run.explain()
    collector = CoverageCollector(lambda case: plan_one(case, backend.target, SETTINGS))
    found = []
    for mutant in run.survivors:
        case = next(each for each in cases if mutant.edits.keys() & modules_of(unoptimized(each, backend)))
        found.append(is_caught(case, mutant.edits, backend, collector))
        assert not (found[-1] and is_caught(case, {}, backend, collector)), "it fails with no mutation"
        at = mutant.wording.position
        print(f"  {'caught' if found[-1] else 'missed'} {Path(at.file).name}:{at.line}: {mutant.description}")
    return found


def main() -> None:
    every = []
    with closing(LocalBackend(SETTINGS)) as backend:
        for spec in map(Path, sys.argv[1:]) if sys.argv[1:] else sorted(SPECS.rglob("*.yaml")):
            every += (found := outcomes(spec, backend))
            print(f"{spec.stem:20} {sum(found):3} of {len(found):3}", flush=True)
    print(f"explore catches {sum(every)} of {len(every)} survivors")


if __name__ == "__main__":
    main()
