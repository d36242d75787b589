"""Decide which of a module's `__constant__` and `__device__` variables a recorded spec must set."""

from __future__ import annotations

from contextlib import suppress

from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.parser import parse
from specrun.ptx.syntax import PtxError, names_in
from specrun.record.captures import CapturedLaunch, LaunchFolder, words_of
from specrun.record.module_images import ModuleImage


def variables_to_set(launch: CapturedLaunch, folder: LaunchFolder, image: ModuleImage) -> list[int]:
    """The regions of the variables that the launch changed, or that it names and the program had changed.

    One that still has its initializer is left to the module, so that an edit of the initializer is tested,
    unless an argument points to it.
    """
    variables = {at: region.variable for at, region in enumerate(launch.regions) if region.variable}
    changed = {at for at in variables if folder.after(at).exists()}
    assigned = {
        at for at, each in variables.items() if folder.before(at).read_bytes() != image.variables[each]
    }
    if assigned - changed and image.ptx:
        with suppress(PtxError, KeyError):
            module = parse(image.ptx)
            functions = CallGraph(module).called_from(module.functions[launch.symbol])
            instructions = (each for function in functions for each in function.instructions)
            named = {name for each in instructions for name in names_in(*each.operands)}
            assigned = {at for at in assigned if variables[at] in named}
    addresses = [word for parameter in launch.parameters for word in words_of(parameter).values()]
    passed = {at for at in variables if any(address in launch.regions[at] for address in addresses)}
    return sorted(changed | assigned | passed)
