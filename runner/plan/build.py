"""Plans a case for a device, and reports every error that can be found without launching."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from specrun.data.contents import Contents
from specrun.data.dataset import Dataset
from specrun.data.declare import declare
from specrun.data.recipes import SheetRecipe, leaf_recipes
from specrun.formula.scope import Scope
from specrun.plan.conditions import reason_to_skip
from specrun.plan.expectations import bind_final_checks, finish_plan, undetectable_fault
from specrun.plan.expected import Expectation, ExpectedData
from specrun.plan.linking import Linker
from specrun.plan.model import AllowedLine, Binding, Plan
from specrun.plan.naming import checkpoints_of
from specrun.plan.sources import PreparedModule, prepare
from specrun.plan.steps import StepBuilder
from specrun.plan.unrolling import Iteration, LoopContext, Unroller
from specrun.results import CaseResult, Problem, Problems, mistake
from specrun.spec.case import Case
from specrun.target import Target, format_size

if TYPE_CHECKING:
    from specrun.plan.triton_launches import TritonBinder

# One error in a loop can produce a different message in every iteration.
_ENOUGH_MISTAKES = 20


def plan_case(
    case: Case,
    target: Target,
    given: Mapping[str, NDArray[Any]] | None = None,
    memory_limit: int | None = None,
    allow_python: bool = False,
    any_device: bool = False,
    will_run: bool = True,
) -> Plan | CaseResult:
    """Return the plan, or the result of a case that is skipped or has errors.

    `given` replaces the contents of buffers. With `any_device`, cases for the other device are planned too.
    Unless the plan `will_run`, a `python` reference needs no permission, since nothing will call it.
    """
    try:
        if reason := reason_to_skip(case, target, any_device, allow_python) or undetectable_fault(
            case, target
        ):
            return CaseResult(case.id, case.spec, "skipped", reason=reason)

        def plan_with(config: int) -> tuple[Plan, int]:
            plan, configs = _plan(case, target, given or {}, memory_limit, allow_python, config)
            return _with_data_notes(finish_plan(plan, allow_python or not will_run)), configs

        plan, configs = plan_with(0)
        if configs == 1:
            return plan
        others = tuple(plan_with(config)[0] for config in range(1, configs))
        notes = (*plan.notes, f"the case runs once for each of {configs} autotune configs")
        return replace(plan, notes=notes, other_configs=others)
    except Problem as problem:
        return CaseResult(case.id, case.spec, "error", problem.findings)


def _plan(
    case: Case,
    target: Target,
    given: Mapping[str, NDArray[Any]],
    memory_limit: int | None,
    allow_python: bool,
    config: int,
) -> tuple[Plan, int]:
    """Plan with one autotune config of any Triton kernels, and count how many there are."""
    problems = Problems()
    dataset = declare(case, given, target.memory, problems)
    problems.mute_repeats()
    scope = Contents(dataset).scope()
    with problems.gather():
        verdict = bind_final_checks(case, dataset, scope, target)
    if case.body.vary:
        from specrun.plan.variations import check_variations

        with problems.gather():
            check_variations(case, dataset, scope)

    prepared = prepare_modules(case, dataset, scope, target, problems)
    triton = _triton_binder(prepared, dataset, target, allow_python, config)
    if scratch := [buffer for module in prepared.values() for buffer in module.scratch]:
        dataset = dataset.with_buffers(scratch)
        scope = Contents(dataset).scope()
    with problems.gather():
        _check_memory(dataset, target, memory_limit)

    iterations = _unroll(case, prepared, scope, problems)
    linker = Linker(prepared, iterations, dataset, scope, target, problems)
    bindings = _bind_symbols(dataset, linker, problems)
    steps = StepBuilder(dataset, scope, target, linker, triton)
    for each in iterations:
        with problems.gather():
            steps.add(each)
        if len(problems.findings) > _ENOUGH_MISTAKES:
            break
    problems.stop_if_any()

    dataset = _with_read_only(case, dataset, steps.only_read)
    allow = frozenset(entry.kind for entry in case.body.allow if not entry.line)
    lines = tuple(AllowedLine(entry.kind, entry.line, entry.file) for entry in case.body.allow if entry.line)
    notes = (*(note for module in linker.modules.values() for note in module.notes), *steps.notes)
    plan = Plan(
        case.id,
        case.spec,
        case.position,
        dataset,
        tuple(steps.steps),
        verdict,
        bindings,
        allow,
        notes,
        allowed_lines=lines,
    )
    return (triton.completed(plan), triton.configs) if triton else (plan, 1)


def _triton_binder(
    prepared: Mapping[str, PreparedModule], dataset: Dataset, target: Target, allow_python: bool, config: int
) -> TritonBinder | None:
    for module in prepared.values():
        if module.source.language == "triton":
            from specrun.kernels.triton.compile import require_triton
            from specrun.plan.triton_launches import TritonBinder

            require_triton(module.position, allow_python)
            return TritonBinder(dataset, target, config)
    return None


def prepare_modules(
    case: Case, dataset: Dataset, scope: Scope, target: Target, problems: Problems
) -> dict[str, PreparedModule]:
    """Prepare each module's source. Any error ends planning, since the launches depend on the modules."""
    if not case.body.modules:
        mend = "Add `modules`, as in `modules: {main: {file: saxpy.cu}}`."
        problems.add(mistake("this spec does not say where its kernels are", case.position, mend))
    prepared = {}
    for name, module in case.body.modules.items():
        with problems.gather():
            prepared[name] = prepare(name, module, dataset, scope, target)
    if not prepared or len(prepared) < len(case.body.modules):
        problems.stop_if_any()
    return prepared


def _unroll(
    case: Case, prepared: Mapping[str, PreparedModule], scope: Scope, problems: Problems
) -> list[Iteration]:
    unroller = Unroller(prepared, scope, problems)
    (name, module), *others = prepared.items()
    if case.body.launches:
        unroller.unroll(case.body.launches, LoopContext())
    elif module.launches is not None and not others:
        unroller.unroll_template(name, module.position, LoopContext())
    else:
        example = f"{{module: {name}}}" if module.launches else "{kernel: NAME, threads: 1000, args: [x, y]}"
        mend = f"Add `launches`, with a line such as `- {example}`."
        problems.add(mistake("this spec does not say what to launch", case.position, mend))
    return unroller.iterations


def _bind_symbols(dataset: Dataset, linker: Linker, problems: Problems) -> dict[str, Binding]:
    bindings: dict[str, Binding] = {}
    for buffer in dataset.buffers.values():
        with problems.gather():
            if buffer.symbol and (binding := linker.binding(buffer)):
                if binding in bindings.values():
                    title = f"two buffers are the variable `{buffer.symbol}`"
                    raise mistake(title, buffer.position, "Keep one of them.")
                bindings[buffer.name] = binding
    return bindings


def _check_memory(dataset: Dataset, target: Target, limit: int | None) -> None:
    # The gaps in a buffer take memory only on a GPU.
    sizes = {name: item.nbytes for name, item in dataset.items.items()}
    if target.kind != "cpu":
        sizes |= {name: buffer.span for name, buffer in dataset.buffers.items()}
    total = sum(sizes.values())
    if limit is not None and total > limit:
        budget, mend = (
            f"--memory-limit allows {format_size(limit)}",
            "Make the data smaller, or raise the limit.",
        )
    elif total > target.memory:
        budget = f"the device has {format_size(target.memory)}"
        mend = "Make the data smaller, or skip the case on small devices with `requires: {memory: ...}`."
    else:
        return
    largest = max(dataset.items.values(), key=lambda item: sizes[item.name])
    detail = f"The largest part is `{largest.name}`, with {format_size(sizes[largest.name])}."
    title = f"this case needs {format_size(total)} of memory, and {budget}"
    raise mistake(title, largest.position, mend, detail=detail, kind="limit")


def _with_read_only(case: Case, dataset: Dataset, only_read: Iterable[str]) -> Dataset:
    """Mark inputs that are passed only as `const` as read-only, unless the spec sets their `access`."""
    declared = case.body.buffers
    buffers = (dataset.buffers[name] for name in only_read if name in declared and not declared[name].access)
    inputs = [replace(buffer, read_only=True) for buffer in buffers if buffer.initial and not buffer.symbol]
    return dataset.with_buffers(inputs) if inputs else dataset


def _with_data_notes(plan: Plan) -> Plan:
    """Add what there is to say about how files were read, and check the files against each other."""
    checks = (check for checkpoint in checkpoints_of(plan) for check in checkpoint.checks)
    forms = (check.expected for check in checks if isinstance(check, Expectation))
    roots = [item.initial for item in plan.dataset.items.values()]
    roots += [form.recipe for form in forms if isinstance(form, ExpectedData)]
    recipes = [leaf for root in roots for leaf in leaf_recipes(root)]
    if sheets := [recipe for recipe in recipes if isinstance(recipe, SheetRecipe)]:
        from specrun.data.sheet_recipes import check_row_order

        check_row_order(sheets)
    notes = dict.fromkeys(note for recipe in recipes for note in recipe.notes)
    return replace(plan, notes=(*plan.notes, *notes)) if notes else plan
