"""Generate all the files of one case's program."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from specrun.checks.preflight import preflight
from specrun.data.contents import Contents
from specrun.data.declare import declare
from specrun.data.poison import poison
from specrun.dtypes import SCALARS, Scalar
from specrun.export import steps
from specrun.export.checks import CheckExporter
from specrun.export.folder import ExportFiles
from specrun.export.modules import ModuleExporter
from specrun.export.rendering import render
from specrun.formula.evaluation.evaluate import evaluate_integer
from specrun.plan.build import prepare_modules
from specrun.plan.expected import Check
from specrun.plan.model import Launch, Plan
from specrun.plan.naming import AT_THE_END
from specrun.results import Problems, mistake
from specrun.spec.case import Case
from specrun.target import Target, format_size, host_memory

SUPPORT = Path(__file__).with_name("support")
# With more steps than this, compiling the program takes minutes.
_MAX_STEPS = 5000
# With more data than this, compiling with -O2 saves more time in comparisons than it costs.
_LARGE_BYTES = 128 << 20


@dataclass(frozen=True)
class ExportedProgram:
    """An exported case: its files, the nvcc command that builds it in their folder, and notes to show."""

    files: ExportFiles
    command: str
    notes: tuple[str, ...]


def export_program(case: Case, plan: Plan, target: Target, precompiled: bool = False) -> ExportedProgram:
    if plan.other_configs:
        title = "an export contains one autotune config of a Triton kernel, and this case has several"
        raise mistake(title, plan.position, "Choose one by giving its values in `args`.", kind="unsupported")
    _check_memory(plan)
    preflight(plan)
    files, contents = ExportFiles(), Contents(plan.dataset)
    modules = _modules(case, plan, ModuleExporter(files, target, precompiled))
    buffers = [
        steps.export_buffer(item, plan, contents, files, modules) for item in plan.dataset.items.values()
    ]
    checks, problems = CheckExporter(plan, contents, files), Problems()
    loops = _loops(plan, modules, checks, problems)
    final = (
        () if plan.verdict.fault else _checkpoint(plan.verdict.checks, AT_THE_END, checks, problems).checks
    )
    problems.stop_if_any()
    read_only = [checks.read_only(buffer) for buffer in plan.dataset.buffers.values() if buffer.read_only]
    command, requires = _command(modules), case.body.requires
    text = render(
        "case.cpp.j2",
        plan=plan,
        command=command,
        addresses=[symbol.address for symbol in modules.symbols.values() if symbol.address],
        buffers=buffers,
        loops=loops,
        final=final,
        read_only=read_only,
        compute=requires and requires.compute,
        memory=requires
        and requires.memory
        and evaluate_integer(requires.memory, contents.scope(), "`memory`"),
    )
    files.put("case.cpp", text)
    files.put(
        "support/types.h",
        render(
            "types.h.j2",
            poisons={each: _poisons(each) for each in SCALARS.values()},
        ),
    )
    for file in sorted(SUPPORT.iterdir()):
        files.put(f"support/{file.name}", file.read_bytes())
    return ExportedProgram(files, command, (*plan.notes, *modules.notes))


def _check_memory(plan: Plan) -> None:
    """Refuse a case that is too large. Initial and expected data are each in memory twice during export."""
    total = sum(item.nbytes for item in plan.dataset.items.values())
    # The program keeps the gaps of a buffer with strides on the host too.
    total += sum(max(buffer.span - buffer.nbytes, 0) for buffer in plan.dataset.buffers.values())
    if 4 * total > host_memory():
        title = f"this case has {format_size(total)} of data, which is too much to export on this computer"
        raise mistake(title, plan.position, "Make it smaller, as with `--set n=1000`.", kind="limit")


def _modules(case: Case, plan: Plan, modules: ModuleExporter) -> ModuleExporter:
    dataset = declare(case, device_memory=modules.target.memory)
    prepared = prepare_modules(case, dataset, Contents(dataset).scope(), modules.target, Problems())
    modules.add_all(plan, {name: each.source for name, each in prepared.items()})
    return modules


def _checkpoint(
    checks: tuple[Check, ...], label: str, exporter: CheckExporter, problems: Problems
) -> steps.ExportedCheckpoint:
    made = []
    for check in checks:
        with problems.gather():
            made.append(exporter.export(check, label))
    return steps.ExportedCheckpoint(label, tuple(made))


def _loops(
    plan: Plan, modules: ModuleExporter, checks: CheckExporter, problems: Problems
) -> list[steps.StepLoop]:
    made: list[steps.ExportedLaunch | steps.ExportedCheckpoint] = [
        steps.export_launch(step, modules)
        if isinstance(step, Launch)
        else _checkpoint(step.checks, step.label, checks, problems)
        for step in plan.steps
        if isinstance(step, Launch) or not plan.verdict.fault
    ]
    loops = list(steps.fold_loops(made))
    if (count := sum(len(loop.iterations[0]) for loop in loops)) > _MAX_STEPS:
        title = f"this case has {count:,} different launches and checks, and the limit is {_MAX_STEPS:,}"
        raise mistake(title, plan.position, "Make its loops shorter, as with `--set`.", kind="limit")
    return loops


def _command(modules: ModuleExporter) -> str:
    flags = [*modules.flags, "--expt-relaxed-constexpr", "--extended-lambda"] if modules.sources else []
    flags += ["-O2"] if sum(map(len, modules.files.contents.values())) > _LARGE_BYTES else []
    # nvcc emits a host stub for each __device__ function, and two modules may define the same one.
    linking = ["-Xlinker=-zmuldefs"] if len(modules.sources) > 1 else []
    return " ".join(["nvcc", *flags, *linking, "-o", "case", "case.cpp", "support/gpu.cpp", *modules.sources])


def _poisons(scalar: Scalar) -> tuple[int, ...]:
    return tuple(int.from_bytes(poison(scalar, second)[:8], "little") for second in (False, True))
