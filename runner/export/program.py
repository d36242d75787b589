"""Make all the files of one case's program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path

from specrun.checks.preflight import preflight
from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.data.poison import poison
from specrun.dtypes import SCALARS, Scalar, Struct
from specrun.export import steps
from specrun.export.checks import Checks
from specrun.export.folder import Files
from specrun.export.modules import Modules
from specrun.export.source import render
from specrun.formula.evaluation.evaluate import evaluate_integer
from specrun.plan.build import prepare_modules
from specrun.plan.expected import Check
from specrun.plan.model import Launch, Plan
from specrun.plan.naming import AT_THE_END
from specrun.results import Problems, mistake
from specrun.spec.case import Case
from specrun.target import Target, format_size, host_memory
from specrun.tolerance import DEFAULT_RTOL

SUPPORT = Path(__file__).with_name("support")
# A compiler takes minutes over more.
_MOST_STEPS = 5000
# With more data than this, optimizing the comparing code saves more time than it takes.
_LARGE_BYTES = 128 << 20


@dataclass(frozen=True)
class Program:
    """`command` builds it, from within its folder."""

    files: Files
    command: str
    notes: tuple[str, ...]


def program_of(case: Case, plan: Plan, target: Target, precompiled: bool = False) -> Program:
    _check_memory(plan)
    preflight(plan)
    files, contents = Files(), Contents(plan.dataset)
    modules = _modules(case, plan, Modules(files, target, precompiled))
    memories = [steps.memory_of(item, plan, contents, files, modules) for item in plan.dataset.items.values()]
    checks, problems = Checks(plan, contents, files), Problems()
    runs = _runs(plan, modules, checks, problems)
    final = (
        () if plan.verdict.fault else _translated(plan.verdict.checks, AT_THE_END, checks, problems).checks
    )
    problems.stop_if_any()
    read_only = [checks.read_only(buffer) for buffer in plan.dataset.buffers.values() if buffer.read_only]
    command, requires = _command(modules), case.body.requires
    text = render(
        "case.cpp.j2",
        plan=plan,
        command=command,
        types=_types([memories, runs, final, read_only]),
        addresses=[symbol.address for symbol in modules.symbols.values() if symbol.address],
        memories=memories,
        runs=runs,
        final=final,
        read_only=read_only,
        compute=requires and requires.compute,
        memory=requires
        and requires.memory
        and evaluate_integer(requires.memory, contents.scope(), "`memory`"),
    )
    files.put("case.cpp", text)
    for file in sorted(SUPPORT.iterdir()):
        files.put(f"support/{file.name}", file.read_bytes())
    return Program(files, command, (*plan.notes, *modules.notes))


def _check_memory(plan: Plan) -> None:
    """Initial and expected data are both held, each as an array and as a file's bytes."""
    total = sum(item.nbytes for item in plan.dataset.items.values())
    if 4 * total > host_memory():
        title = f"this case has {format_size(total)} of data, which is too much to export on this computer"
        raise mistake(title, plan.position, "Make it smaller, as with `--set n=1000`.", kind="limit")


def _modules(case: Case, plan: Plan, modules: Modules) -> Modules:
    dataset = declare(case, device_memory=modules.target.memory)
    prepared = prepare_modules(case, dataset, Contents(dataset).scope(), modules.target, Problems())
    modules.add_all(plan, {name: each.source for name, each in prepared.items()})
    return modules


def _translated(
    checks: tuple[Check, ...], label: str, translator: Checks, problems: Problems
) -> steps.Checkpoint:
    made = []
    for check in checks:
        with problems.gather():
            made.append(translator.translate(check, label))
    return steps.Checkpoint(label, tuple(made))


def _runs(plan: Plan, modules: Modules, checks: Checks, problems: Problems) -> list[steps.Run]:
    made: list[steps.Launch | steps.Checkpoint] = [
        steps.launch_of(step, modules)
        if isinstance(step, Launch)
        else _translated(step.checks, step.label, checks, problems)
        for step in plan.steps
        if isinstance(step, Launch) or not plan.verdict.fault
    ]
    runs = list(steps.runs_of(made))
    if (count := sum(len(run.passes[0]) for run in runs)) > _MOST_STEPS:
        title = (
            f"this case has {count:,} launches and checks that differ, and an export holds {_MOST_STEPS:,}"
        )
        raise mistake(title, plan.position, "Make its loops shorter, as with `--set`.", kind="limit")
    return runs


def _command(modules: Modules) -> str:
    flags = [*modules.flags, "--expt-relaxed-constexpr", "--extended-lambda"] if modules.sources else []
    flags += ["-O2"] if sum(map(len, modules.files.contents.values())) > _LARGE_BYTES else []
    # nvcc gives each __device__ function an idle twin on the host, and two modules may have the same.
    twins = ["-Xlinker=-zmuldefs"] if len(modules.sources) > 1 else []
    return " ".join(["nvcc", *flags, *twins, "-o", "case", "case.cpp", "support/gpu.cpp", *modules.sources])


@dataclass(frozen=True)
class _Type:
    scalar: Scalar
    rtol: float
    poisons: tuple[int, ...]


def _types(description: object) -> list[_Type]:
    used = sorted(set(_scalars_in(description)), key=lambda scalar: scalar.name)
    return [
        _Type(scalar, DEFAULT_RTOL.get(scalar.name, 0), _poisons(scalar) if scalar.is_float else ())
        for scalar in used
    ]


def _poisons(scalar: Scalar) -> tuple[int, ...]:
    return tuple(int.from_bytes(poison(scalar, second)[:8], "little") for second in (False, True))


def _scalars_in(value: object) -> Iterator[Scalar]:
    if isinstance(value, Scalar):
        yield SCALARS[value.name]
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _scalars_in(each)
    elif isinstance(value, steps.Memory):
        yield from _scalars_in(value.type)
    elif is_dataclass(value) and not isinstance(value, Struct | steps.Launch):
        yield from _scalars_in([getattr(value, each.name) for each in fields(value)])
