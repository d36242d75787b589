"""Where ptxas would put a kernel's shared arrays, and how much stack it would give each function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from specrun.dtypes import round_up
from specrun.ptx.analysis.control_flow import basic_blocks
from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.syntax import TYPE_BITS, Function, PtxModule, Variable

_DYNAMIC_ALIGNMENT = 16
# Every frame that ptxas makes for a call has the return address and at least one more register.
_FRAME_OVERHEAD = 12
# ptxas may compute some live values again rather than save them, so only this much of them is counted.
_MAX_SAVED = 32


def shared_offsets(
    program: PtxModule, functions: Iterable[Function], in_use: Mapping[str, Variable], dynamic: str
) -> dict[str, int]:
    """Return each array's offset in a block's shared memory. The one with the key `dynamic` comes last.

    ptxas packs the functions' arrays and then the module's, as they are declared. A debug build sorts them.
    """
    own = [variable for each in functions if each.body for variable in each.body.variables.values()]
    ranks = {id(variable): rank for rank, variable in enumerate([*own, *program.variables.values()])}
    keys = sorted(in_use.keys() - {dynamic}, key=lambda key: ranks.get(id(in_use[key]), -1))
    if "debug" in program.target:
        keys.sort(key=lambda key: (-in_use[key].align, in_use[key].size))
    offsets, end = {}, 0
    for key in keys:
        offsets[key] = round_up(end, in_use[key].align)
        end = offsets[key] + in_use[key].size
    if dynamic in in_use:
        offsets[dynamic] = round_up(end, max(in_use[dynamic].align, _DYNAMIC_ALIGNMENT))
    return offsets


def frame_size(function: Function) -> int:
    """Return a lower bound on a function's stack frame: its arrays, and the registers live across a call."""
    assert function.body
    registers, saved = function.body.registers, 0
    for block in basic_blocks(function.body):
        live = set(block.live_out)
        for instruction in reversed(block.instructions):
            live.difference_update(written_by(instruction))
            if instruction.opcode == "call":
                sizes = (TYPE_BITS[registers[name].type] // 32 * 4 for name in live if name in registers)
                saved = max(saved, _FRAME_OVERHEAD + min(sum(sizes), _MAX_SAVED))
            live.update(read_by(instruction))
    arrays = sum(variable.size for variable in function.body.variables.values() if variable.space == "local")
    return round_up(arrays + saved, 8)
