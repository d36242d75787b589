"""The global and constant variables of a module, with their initial bytes."""

from __future__ import annotations

from specrun.devices.cpu.lowering.metadata import AddressPatch, InitializedVariable
from specrun.devices.cpu.lowering.registers import bits_of, type_of
from specrun.devices.cpu.runtime.addresses import FUNCTION_BASE
from specrun.ptx.syntax import TYPE_BITS, AddressOf, PtxError, PtxModule, Variable


def stored_variables(program: PtxModule) -> list[Variable]:
    """Return the variables that need device memory, in the order in which they are allocated."""
    return [
        variable
        for variable in program.variables.values()
        if variable.space in ("global", "const") and not variable.extern and not variable.type.endswith("ref")
    ]


def function_addresses(program: PtxModule) -> dict[str, int]:
    return {name: FUNCTION_BASE + 16 * index for index, name in enumerate(program.functions, 1)}


def module_variables(program: PtxModule) -> list[InitializedVariable]:
    variables = stored_variables(program)
    numbers = {variable.name: number for number, variable in enumerate(variables)}
    functions = function_addresses(program)
    return [_described(variable, numbers, functions) for variable in variables]


def _described(variable: Variable, numbers: dict[str, int], functions: dict[str, int]) -> InitializedVariable:
    size, type = TYPE_BITS[variable.type] // 8, type_of(variable.type)
    content, patches = bytearray(), []
    for value in variable.initial:
        if not isinstance(value, AddressOf):
            content += bits_of(value, type).to_bytes(size, "little")
            continue
        first, count = ((value.mask.bit_length() - 1) // 8, 1) if value.mask else (0, size)
        if value.name in numbers:
            patches.append(AddressPatch(len(content), first, count, numbers[value.name], value.offset))
        elif value.name not in functions:
            raise PtxError(f"`{value.name}` has no address to store in `{variable.name}`", variable.line)
        address = functions.get(value.name, 0).to_bytes(16, "little")
        content += address[first : first + count].ljust(size, b"\0")
    if len(content) > variable.size:
        raise PtxError(f"`{variable.name}` has more initial values than elements", variable.line)
    return InitializedVariable(
        variable.name, variable.size, variable.space == "const", content.hex(), patches
    )
