"""The steps of `specrun mutate`: measure coverage, run the mutants, explain the survivors and count."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from specrun.coverage.debug_build import has_triton, with_debug_option, with_more_time, without_debug_data
from specrun.execute.case.run_case import CaseOutcome
from specrun.execute.settings import RunSettings
from specrun.execute.suite.planning import plan_each, plan_one
from specrun.execute.suite.selection import select_cases
from specrun.execute.workers.local_backend import LocalBackend
from specrun.kernels.module import Module
from specrun.mutate.catalog import Mutant, MutantCatalog
from specrun.mutate.equivalence import is_equivalent
from specrun.mutate.mutant_runner import CoveringCase, MutantState, MutantStatus, job_for, run_until_decided
from specrun.mutate.probes import Probes
from specrun.mutate.survivor_advice import advise
from specrun.mutate.survivor_effects import Effect, find_effect
from specrun.mutate.worker_tasks import CaseCoverage, measure_coverage, run_with_edits
from specrun.plan.ptx_edits import modules_of
from specrun.reports.mutants import MutationResult, MutationTerminal, Survivor, Tally
from specrun.results import CaseResult, RunResult
from specrun.spec.case import Case
from specrun.target import host_cores


def mutate(
    paths: Sequence[str], settings: RunSettings, clean: RunResult, terminal: MutationTerminal
) -> MutationResult:
    """Run mutation testing with the cases that passed in `clean`.

    A case that fails anyway catches nothing.
    """
    started = time.monotonic()
    with closing(LocalBackend(settings)) as backend:
        run = MutationRun(backend, settings, terminal)
        run.find_covering_cases(
            paths, {(case.spec, case.id) for case in clean.cases if case.status == "passed"}
        )
        run.run_mutants()
        run.explain()
    return run.result(time.monotonic() - started)


class MutationRun:
    """The state of one `specrun mutate` run. Call its public methods in order."""

    def __init__(self, backend: LocalBackend, settings: RunSettings, terminal: MutationTerminal) -> None:
        self._backend, self._settings, self._terminal = backend, settings, terminal
        self._covering_cases: list[CoveringCase] = []
        self._modules: dict[str, Module] = {}
        self._catalog = MutantCatalog()
        self._states: list[MutantState] = []
        self._left_out: list[CaseResult] = []
        self._with_triton: list[Case] = []

    def find_covering_cases(self, paths: Sequence[str], passed: set[tuple[str, str]]) -> None:
        backend, settings = self._backend, self._settings
        cases = [
            case for case in select_cases(paths, settings.case_filter).cases if (case.spec, case.id) in passed
        ]
        self._with_triton = [case for case in cases if isinstance(case, Case) and has_triton(case)]
        pending = []
        for planned in plan_each(
            [case for case in cases if case not in self._with_triton],
            lambda case: plan_one(with_debug_option(case), backend.target, settings),
        ):
            if isinstance(planned, CaseResult):
                self._left_out.append(planned)
                continue
            plan = with_more_time(without_debug_data(planned))
            pending.append(
                (
                    plan,
                    [backend.submit(job_for(plan, task, {})) for task in (measure_coverage, run_with_edits)],
                )
            )
        for plan, futures in pending:
            coverage, outcome = (future.result() for future in futures)
            if isinstance(coverage, CaseCoverage) and outcome.result.status == "passed":
                self._covering_cases.append(CoveringCase.of(plan, coverage))
            else:
                self._left_out.append(coverage.result if coverage.result.findings else outcome.result)
        self._covering_cases.sort(key=lambda covering: covering.seconds)

    def run_mutants(self) -> None:
        kernels = defaultdict(set)
        for covering in self._covering_cases:
            self._modules |= modules_of(covering.plan)
            for launch in covering.plan.launches:
                kernels[launch.module.key].add(launch.kernel.symbol)
        for key in sorted(kernels):
            self._catalog.add(self._modules[key], kernels[key])
        for mutant in self._catalog.mutants:
            places = mutant.places
            self._states.append(
                MutantState(mutant, [each for each in self._covering_cases if each.reaches(places)])
            )
        reached = self._with_status("survived")
        with self._terminal.progress("Trying", "mutant", len(reached)) as advance:
            for state in run_until_decided(self._backend, reached, run_with_edits, MutantState.record):
                advance(state.status != "caught")

    def explain(self) -> None:
        survivors = self._with_status("survived")
        with self._terminal.progress("Looking into", "survivor", len(survivors)) as advance:
            for _ in run_until_decided(self._backend, survivors, find_effect, _take_advice):
                advance(False)
            self._mark_equivalents([state for state in survivors if not state.advice])
            self._advise([state for state in self._with_status("survived") if not state.advice])

    @property
    def survivors(self) -> list[Mutant]:
        """The mutants that no case caught or reached, without those known to be equivalent."""
        return [state.mutant for state in self._states if state.status in ("survived", "unreached")]

    def _mark_equivalents(self, states: Sequence[MutantState]) -> None:
        def mark(state: MutantState) -> None:
            if is_equivalent(state.mutant.edits, self._modules, self._backend.target):
                state.status = "equivalent"

        with ThreadPoolExecutor(self._settings.jobs or host_cores()) as threads:
            list(threads.map(mark, states))

    def _advise(self, states: Sequence[MutantState]) -> None:
        copies = (item for state in states for item in state.mutant.operations.items())
        probes = Probes(((key, each) for key, operations in copies for each in operations), self._modules)
        plans = {id(each): with_more_time(each.plan) for state in states for each in state.covering_cases}
        futures = [
            self._backend.submit(job_for(plan, measure_coverage, probes.edits)) for plan in plans.values()
        ]
        coverages = [outcome for future in futures if isinstance(outcome := future.result(), CaseCoverage)]
        # Advice says that something never happened, so it needs the probe results of every case.
        for each in coverages if len(coverages) == len(futures) else ():
            probes.learn(each.executed)
        for state in states:
            mutant, position = state.mutant, state.mutant.wording.position
            line = "".join(self._catalog.sources.text(position.file)[position.line - 1 : position.line])
            state.advice = advise(
                mutant, probes.facts(mutant.places), [each.plan for each in state.covering_cases], line
            )

    def _with_status(self, *statuses: MutantStatus) -> list[MutantState]:
        return [state for state in self._states if state.status in statuses]

    def result(self, seconds: float) -> MutationResult:
        lines = self._catalog.lines.items()
        unreached = [
            line for line, places in lines if not any(each.reaches(places) for each in self._covering_cases)
        ]
        tested = {covering.plan.spec for covering in self._covering_cases}
        left_out = {case.spec for case in self._left_out} | {case.spec for case in self._with_triton}
        return MutationResult(
            files=_tallies(self._with_status("caught", "survived", "unreached")),
            survivors=tuple(map(_survivor, self._with_status("survived", "unreached"))),
            unexecuted=tuple(sorted(unreached, key=lambda line: (line.file, line.line))),
            equivalent=len(self._with_status("equivalent")),
            unrunnable=len(self._with_status("unrunnable")),
            notes=(
                *map(_why_left_out, self._left_out),
                *(
                    f"{case.id} is left out, since `mutate` does not cover Triton kernels"
                    for case in self._with_triton
                ),
            ),
            untested=tuple(sorted(left_out - tested)),
            seconds=seconds,
        )


def _why_left_out(case: CaseResult) -> str:
    why = case.findings[0].title if case.findings else case.reason
    return f"{case.id} is left out, since it does not pass when compiled with -G: {why}"


def _take_advice(state: MutantState, outcome: CaseOutcome) -> bool:
    state.advice = outcome.advice if isinstance(outcome, Effect) else ""
    return bool(state.advice)


def _tallies(states: Iterable[MutantState]) -> dict[str, Tally]:
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for state in states:
        counts[state.mutant.wording.position.file][state.status == "caught"] += 1
    return {file: Tally(count.total(), count[True]) for file, count in counts.items()}


def _survivor(state: MutantState) -> Survivor:
    mutant, is_executed = state.mutant, state.status == "survived"
    advice = state.advice if is_executed else "No case executes this code. Add one that does."
    return Survivor(mutant.wording.position, mutant.mutation, mutant.description, advice, is_executed)
