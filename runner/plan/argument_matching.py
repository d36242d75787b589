"""Pair a launch's arguments with its kernel's parameters, by position or by name."""

from __future__ import annotations

from collections.abc import Sequence

from specrun.kernels.module import Kernel, Parameter
from specrun.results import Problem, Problems, counted, mistake, suggest
from specrun.spec.document.nodes import PositionedDict
from specrun.spec.models.arguments import Argument, SliceArgument
from specrun.spec.models.launches import LaunchSpec

# An argument with the parameters that it fills: two for a slice, else one.
Match = tuple[Argument, tuple[Parameter, ...]]


def match_arguments(launch: LaunchSpec, kernel: Kernel) -> list[Match]:
    if isinstance(launch.args, PositionedDict):
        return _by_name(launch.args, kernel)
    matches, taken = [], 0
    for argument in launch.args:
        width = _width(argument, kernel.parameters[taken:])
        matches.append((argument, kernel.parameters[taken : taken + width]))
        taken += width
    if taken != len(kernel.parameters):
        raise _wrong_count(launch, kernel, taken)
    return matches


def _width(argument: Argument, remaining: Sequence[Parameter]) -> int:
    """The number of parameters that an argument fills. A slice fills two, or one of 16 bytes."""
    return 2 if isinstance(argument, SliceArgument) and not (remaining and remaining[0].size == 16) else 1


def _wrong_count(launch: LaunchSpec, kernel: Kernel, given: int) -> Problem:
    parameters = kernel.parameters
    title = f"`{kernel.name}` takes {counted(len(parameters), 'argument')}, but this launch gives {given}"
    if given > len(parameters):
        mend = f"Remove {counted(given - len(parameters), 'argument')}."
    else:
        mend = f"Add {', '.join(parameter_name(each, kernel) for each in parameters[given:])} to `args`."
    if any(isinstance(argument, SliceArgument) for argument in launch.args):
        mend += " A slice counts as two."
    return mistake(title, launch.where("args"), mend, detail=_signature(kernel))


def _by_name(arguments: PositionedDict[Argument], kernel: Kernel) -> list[Match]:
    places = {parameter.name: at for at, parameter in enumerate(kernel.parameters) if parameter.name}
    if len(places) < len(kernel.parameters):
        title = f"the module does not name every parameter of `{kernel.name}`"
        raise mistake(title, arguments.at, "Give `args` as a list, in order.", detail=_signature(kernel))
    problems, matches = Problems(), []
    filled: set[str | None] = set()
    for name, argument in arguments.items():
        position = arguments.where_key(name)
        if name not in places:
            mend = suggest(name, [each for each in places if each not in arguments] or places, "parameters")
            problems.add(mistake(f"`{kernel.name}` has no parameter called `{name}`", position, mend))
            continue
        remaining = kernel.parameters[places[name] :]
        width = _width(argument, remaining)
        if width > len(remaining) or (width == 2 and remaining[1].name in arguments):
            title = f"a slice fills `{name}` and the parameter after it, and that one is not free"
            problems.add(mistake(title, position, "Pass the buffer and its size as two arguments."))
            continue
        matches.append((argument, remaining[:width]))
        filled.update(parameter.name for parameter in remaining[:width])
    problems.stop_if_any()
    if missing := [f"`{name}`" for name in places if name not in filled]:
        title = f"this launch gives `{kernel.name}` no {', '.join(missing)}"
        raise mistake(title, arguments.at, "Add an argument for each.", detail=_signature(kernel))
    return matches


def parameter_name(parameter: Parameter, kernel: Kernel) -> str:
    """The name of a parameter in messages."""
    return f"`{parameter.name}`" if parameter.name else f"parameter {kernel.parameters.index(parameter) + 1}"


def _signature(kernel: Kernel) -> str:
    parameters = (f"{parameter.spelling} {parameter.name or ''}".strip() for parameter in kernel.parameters)
    return f"The kernel is {kernel.name}({', '.join(parameters)})."
