"""A whole `specrun mutate`, once its cases have passed: plant, try, explain and count."""

from __future__ import annotations

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from specrun.execute.case.run_case import CaseOutcome
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_each, plan_one
from specrun.execute.suite.selection import select_cases
from specrun.execute.workers.local_backend import LocalBackend
from specrun.kernels.module import Module
from specrun.mutate.advice import advise
from specrun.mutate.bugs import Catalogue
from specrun.mutate.builds import alters_nothing, unoptimised, without_debug_data
from specrun.mutate.edits import modules_of, with_launches
from specrun.mutate.effects import Effect, examine
from specrun.mutate.mutant_runner import CoveringCase, Fate, Mutant, case_by_case, job_for
from specrun.mutate.probes import Probes
from specrun.mutate.worker_tasks import CaseCoverage, survey, try_edits
from specrun.plan.model import Plan
from specrun.reports.mutants import MutationResult, MutationTerminal, Survivor, Tally
from specrun.results import CaseResult, RunResult

# Unoptimised code may take this many times as long as a spec's `timeout` allows.
_SLOWDOWN = 10


def mutate(
    paths: Sequence[str], settings: RunSettings, clean: RunResult, shown: MutationTerminal
) -> MutationResult:
    """Only the cases that passed in `clean` take part: one that is known to fail can catch nothing."""
    started = time.monotonic()
    with closing(LocalBackend(settings)) as machine:
        campaign = _Campaign(machine, settings, shown)
        campaign.enlist(paths, {(case.spec, case.id) for case in clean.cases if case.status == "passed"})
        campaign.try_each()
        campaign.explain()
    return campaign.result(time.monotonic() - started)


class _Campaign:
    def __init__(self, machine: LocalBackend, settings: RunSettings, shown: MutationTerminal) -> None:
        self._machine, self._settings, self._shown = machine, settings, shown
        self._witnesses: list[CoveringCase] = []
        self._modules: dict[str, Module] = {}
        self._catalogue = Catalogue()
        self._mutants: list[Mutant] = []
        self._left_out: list[CaseResult] = []

    def enlist(self, paths: Sequence[str], passed: set[tuple[str, str]]) -> None:
        machine, settings = self._machine, self._settings
        cases = [
            case for case in select_cases(paths, settings.choice).cases if (case.spec, case.id) in passed
        ]
        pending = []
        for planned in plan_each(cases, lambda case: plan_one(unoptimised(case), machine.target, settings)):
            if isinstance(planned, CaseResult):
                self._left_out.append(planned)
                continue
            plan = _with_more_time(without_debug_data(planned))
            pending.append((plan, [machine.submit(job_for(plan, task, {})) for task in (survey, try_edits)]))
        for plan, futures in pending:
            surveyed, tried = (future.result() for future in futures)
            if isinstance(surveyed, CaseCoverage) and tried.result.status == "passed":
                self._witnesses.append(CoveringCase.of(plan, surveyed))
            else:
                self._left_out.append(surveyed.result if surveyed.result.findings else tried.result)
        self._witnesses.sort(key=lambda witness: witness.seconds)

    def try_each(self) -> None:
        kernels = defaultdict(set)
        for witness in self._witnesses:
            self._modules |= modules_of(witness.plan)
            for launch in witness.plan.launches:
                kernels[launch.module.key].add(launch.kernel.symbol)
        for key in sorted(kernels):
            self._catalogue.add(self._modules[key], kernels[key])
        for bug in self._catalogue.bugs:
            places = bug.places
            self._mutants.append(Mutant(bug, [each for each in self._witnesses if each.reaches(places)]))
        reached = self._with_fate("survived")
        with self._shown.progress("Trying", "bug", len(reached)) as advance:
            for mutant in case_by_case(self._machine, reached, try_edits, Mutant.judge):
                advance(mutant.fate != "caught")

    def explain(self) -> None:
        survivors = self._with_fate("survived")
        with self._shown.progress("Looking into", "survivor", len(survivors)) as advance:
            for _ in case_by_case(self._machine, survivors, examine, _take_advice):
                advance(False)
            self._strike_equivalents([mutant for mutant in survivors if not mutant.advice])
            self._advise([mutant for mutant in self._with_fate("survived") if not mutant.advice])

    def _strike_equivalents(self, mutants: Sequence[Mutant]) -> None:
        def strike(mutant: Mutant) -> None:
            if alters_nothing(mutant.bug.edits, self._modules, self._machine.target):
                mutant.fate = "equivalent"

        with ThreadPoolExecutor(self._settings.jobs or len(os.sched_getaffinity(0))) as threads:
            list(threads.map(strike, mutants))

    def _advise(self, mutants: Sequence[Mutant]) -> None:
        copies = (item for mutant in mutants for item in mutant.bug.operations.items())
        probes = Probes(((key, each) for key, operations in copies for each in operations), self._modules)
        plans = {id(each): _with_more_time(each.plan) for mutant in mutants for each in mutant.witnesses}
        futures = [self._machine.submit(job_for(plan, survey, probes.edits)) for plan in plans.values()]
        surveys = [outcome for future in futures if isinstance(outcome := future.result(), CaseCoverage)]
        # "Never" can be said only if every case has answered.
        for each in surveys if len(surveys) == len(futures) else ():
            probes.learn(each.executed)
        for mutant in mutants:
            bug, position = mutant.bug, mutant.bug.words.position
            line = "".join(self._catalogue.text(position.file)[position.line - 1 : position.line])
            mutant.advice = advise(
                bug, probes.facts(bug.places), [each.plan for each in mutant.witnesses], line
            )

    def _with_fate(self, *fates: Fate) -> list[Mutant]:
        return [mutant for mutant in self._mutants if mutant.fate in fates]

    def result(self, seconds: float) -> MutationResult:
        lines = self._catalogue.lines.items()
        unreached = [
            line for line, places in lines if not any(each.reaches(places) for each in self._witnesses)
        ]
        tested = {witness.plan.spec for witness in self._witnesses}
        return MutationResult(
            files=_tallies(self._with_fate("caught", "survived", "unreached")),
            survivors=tuple(map(_survivor, self._with_fate("survived", "unreached"))),
            unexecuted=tuple(sorted(unreached, key=lambda line: (line.file, line.line))),
            equivalent=len(self._with_fate("equivalent")),
            unrunnable=len(self._with_fate("unrunnable")),
            notes=tuple(map(_why_left_out, self._left_out)),
            untested=tuple(sorted({case.spec for case in self._left_out} - tested)),
            seconds=seconds,
        )


def _with_more_time(plan: Plan) -> Plan:
    if plan.verdict.fault and plan.verdict.fault.kind == "timeout":
        return plan
    return with_launches(plan, lambda launch: replace(launch, timeout=launch.timeout * _SLOWDOWN))


def _why_left_out(case: CaseResult) -> str:
    why = case.findings[0].title if case.findings else case.reason
    return f"{case.id} is left out, since it does not pass when compiled with -G: {why}"


def _take_advice(mutant: Mutant, outcome: CaseOutcome) -> bool:
    mutant.advice = outcome.advice if isinstance(outcome, Effect) else ""
    return bool(mutant.advice)


def _tallies(mutants: Iterable[Mutant]) -> dict[str, Tally]:
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for mutant in mutants:
        counts[mutant.bug.words.position.file][mutant.fate == "caught"] += 1
    return {file: Tally(count.total(), count[True]) for file, count in counts.items()}


def _survivor(mutant: Mutant) -> Survivor:
    bug, is_executed = mutant.bug, mutant.fate == "survived"
    advice = mutant.advice if is_executed else "No case executes this code. Add one that does."
    return Survivor(bug.words.position, bug.mutation, bug.description, advice, is_executed)
