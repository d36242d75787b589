"""Collect the coverage of many runs, and add it up by source file."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from specrun.coverage.debug_build import has_triton, with_debug_option, without_debug_data
from specrun.coverage.probes import BranchSide, CoverageItem, ProbedFunction, ProbedModule
from specrun.coverage.source_map import KernelSources
from specrun.coverage.worker_task import ProbeOutcome
from specrun.kernels.module import Module
from specrun.kernels.names import demangle, split_name
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import modules_of
from specrun.results import BranchCoverage, CaseResult, FileCoverage, FunctionCoverage, Position, RunCoverage
from specrun.spec.case import Case


@dataclass(frozen=True)
class PlanProbes:
    """The probed modules for a plan, by the keys of its own, and the user's functions that it can reach."""

    modules: Mapping[str, Module] = field(default_factory=dict)
    functions: tuple[ProbedFunction, ...] = ()


class CoverageCollector:
    """Builds each module once without optimization and with probes, and records what runs of it.

    Several threads may use it.
    """

    def __init__(self, plan_for: Callable[[Case], Plan | CaseResult]) -> None:
        self._plan_for = plan_for
        self._sources = KernelSources()
        self._lock = threading.Lock()
        self._by_original: dict[str, ProbedModule] = {}
        self._by_key: dict[str, ProbedModule] = {}
        self._for_kernels: dict[frozenset[tuple[str, str]], PlanProbes] = {}
        self._items: dict[tuple[str, tuple[int, int]], set[CoverageItem]] = {}
        self._functions_run: set[tuple[str, str]] = set()
        self._notes: dict[str, None] = {}

    def probes_for(self, case: Case, plan: Plan) -> PlanProbes:
        kernels = frozenset((launch.module.key, launch.kernel.symbol) for launch in plan.launches)
        if kernels not in self._for_kernels:
            self._for_kernels[kernels] = self._probes(case, plan, kernels)
        return self._for_kernels[kernels]

    def record(self, spec: str, outcome: ProbeOutcome) -> set[CoverageItem]:
        """Add one run, and return the lines and branches that it ran."""
        if outcome.refusal:
            self._note(spec, outcome.refusal)
        found: set[CoverageItem] = set()
        for key in outcome.blocks.keys() & self._by_key.keys():
            for block in outcome.blocks[key]:
                if (key, block) not in self._items:
                    symbols, self._items[key, block] = self._by_key[key].items_in(block)
                    self._functions_run.update((key, symbol) for symbol in symbols)
                found |= self._items[key, block]
        return found

    def _probes(self, case: Case, plan: Plan, kernels: frozenset[tuple[str, str]]) -> PlanProbes:
        originals = modules_of(plan)
        if not originals.keys() <= self._by_original.keys():
            unoptimized = self._unoptimized(case, plan)
            if not unoptimized:
                return PlanProbes()
            for key, module in zip(originals, modules_of(unoptimized).values(), strict=True):
                with self._lock:
                    probed = self._by_original.get(key) or ProbedModule(module, self._sources)
                    self._by_original[key] = self._by_key[probed.module.key] = probed
        functions = (
            function
            for key in originals
            for function in self._by_original[key].reachable_from([name for at, name in kernels if at == key])
        )
        return PlanProbes({key: self._by_original[key].module for key in originals}, tuple(functions))

    def _unoptimized(self, case: Case, plan: Plan) -> Plan | None:
        """The plan with PTX that follows its source. Triton has no such build, so its own PTX is used."""
        if has_triton(case):
            return plan
        planned = self._plan_for(with_debug_option(case))
        if isinstance(planned, Plan):
            return without_debug_data(planned)
        self.leave_out(case.spec, planned)
        return None

    def leave_out(self, spec: str, refused: CaseResult) -> None:
        self._note(spec, refused.findings[0].title if refused.findings else refused.reason)

    def _note(self, spec: str, why: str) -> None:
        self._notes[f"{spec} does not count, since the cpu device cannot run it unoptimized: {why}"] = None

    def result(self) -> RunCoverage:
        covered = set[CoverageItem]().union(*self._items.values())
        lines: dict[str, dict[int, bool]] = defaultdict(dict)
        conditions: dict[str, dict[tuple[int, int], BranchCoverage]] = defaultdict(dict)
        functions: dict[str, dict[str, FunctionCoverage]] = defaultdict(dict)
        for symbol, function, has_run in self._functions():
            for line in function.lines:
                lines[line.file][line.line] = line in covered
            for line, number, _ in function.sides:
                sides = (BranchSide(line, number, outcome) in covered for outcome in (True, False))
                conditions[line.file][line.line, number] = BranchCoverage(line.line, *sides)
            file = function.lines[0].file
            if has_run or symbol not in functions[file]:
                name, numbers = "".join(split_name(demangle(symbol))[:2]), _numbers_in(file, function.lines)
                functions[file][symbol] = FunctionCoverage(name, symbol, numbers, has_run)
        files = (
            FileCoverage(
                file,
                dict(sorted(lines[file].items())),
                tuple(conditions[file][key] for key in sorted(conditions[file])),
                tuple(sorted(functions[file].values(), key=lambda each: (each.lines, each.name))),
            )
            for file in sorted(lines)
        )
        return RunCoverage(tuple(files), tuple(sorted(self._notes)))

    def _functions(self) -> Iterator[tuple[str, ProbedFunction, bool]]:
        for key, probed in sorted(self._by_key.items()):
            for symbol, function in probed.functions.items():
                yield symbol, function, (key, symbol) in self._functions_run


def _numbers_in(file: str, lines: tuple[Position, ...]) -> tuple[int, ...]:
    return tuple(sorted(line.line for line in lines if line.file == file))
