"""`tensormap`, with which a kernel builds or changes a tensor map."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I32, I64
from specrun.devices.cpu.isa.instructions.memory import SCOPES
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import tensor_maps as layout

_SINGLE_FIELDS = {
    **{"global_address": layout.ADDRESS, "rank": layout.RANK, "elemtype": layout.TYPE},
    **{"interleave_layout": layout.INTERLEAVE, "swizzle_mode": layout.SWIZZLE, "fill_mode": layout.FILL},
}
_FIELDS_BY_AXIS = {
    **{"global_dim": layout.SHAPE, "global_stride": layout.STRIDES},
    **{"box_dim": layout.BOX, "element_stride": layout.ELEMENT_STRIDES},
}
_FIELDS = _SINGLE_FIELDS | _FIELDS_BY_AXIS


@instruction(f"tensormap.replace.tile.{'|'.join(_FIELDS)}.global|shared::cta?.b1024.b32|b64")
def replace(op: Op) -> None:
    address, value = op.address(0), op.read(op.count - 1)
    offset = 4 * _FIELDS[op.pick(*_FIELDS)]
    if op.has(*_FIELDS_BY_AXIS):
        offset += op.constant(1) * value.type.bits // 8
    if offset >= 128:
        raise Unsupported("A tensor map has no such axis.")
    op.store(address + offset, value)
    op.store(address + 4 * layout.MARK, op.code.constant(I32, layout.MAGIC))


@instruction(f"tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.{SCOPES}.sync.aligned")
def copy(op: Op) -> None:
    """Each lane copies one word."""
    offset = op.lane.resize(I64) * 4
    op.operand(2)
    op.exchange([], orders_memory=True)
    op.store(
        op.address(0, "global") + offset, op.load(op.address(1, "shared") + offset, I32, "shared"), "global"
    )
    op.exchange([], orders_memory=True)
