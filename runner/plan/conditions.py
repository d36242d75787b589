"""Decides from `skip` and `requires` whether a case runs on a device."""

from specrun.formula.evaluation.evaluate import evaluate_condition, evaluate_integer
from specrun.formula.scope import Scope
from specrun.spec.case import Case
from specrun.target import Target, format_size


def reason_to_skip(case: Case, target: Target, any_device: bool, allow_python: bool) -> str | None:
    """Why the case is skipped, or None. With `any_device`, the kind of device is not a reason."""
    skip, requires = case.body.skip, case.body.requires
    scope = Scope(case.params, case.structs)
    is_for_here = skip and (skip.device is None or (skip.device == target.kind and not any_device))
    if skip and is_for_here and (skip.if_ is None or evaluate_condition(skip.if_, scope)):
        return skip.reason
    if requires is None:
        return None
    if requires.device not in (None, target.kind) and not any_device:
        return "needs a GPU" if requires.device == "cuda" else "needs the cpu device"
    if missing := [name for name in requires.packages if not _is_installed(name)]:
        return f"needs {' and '.join(missing)}: run `pip install {' '.join(missing)}`"
    if requires.allow_python and not allow_python:
        return "needs `--allow-python`"
    if requires.compute and requires.compute > target.compute:
        needed, present = ("{}.{}".format(*compute) for compute in (requires.compute, target.compute))
        return f"needs compute capability {needed}, and this device has {present}"
    if requires.memory and (memory := evaluate_integer(requires.memory, scope, "`memory`")) > target.memory:
        return f"needs {format_size(memory)} of memory, and this device has {format_size(target.memory)}"
    return None


def _is_installed(package: str) -> bool:
    from importlib.metadata import distributions

    return any(True for _ in distributions(name=package))
