"""The special registers, such as `%tid`. Clocks advance by a fixed step at each read, so that runs repeat."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

from specrun.devices.cpu.codegen.ir import I64, Value
from specrun.devices.cpu.codegen.native import NativeStruct
from specrun.devices.cpu.lowering.kernel import RESERVED
from specrun.devices.cpu.lowering.table import Unsupported
from specrun.devices.cpu.runtime.addresses import GRID_WORKSPACE, start_of
from specrun.devices.cpu.runtime.state import Block, LaunchState, Thread
from specrun.target import WARP_SIZE, cpu_target

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.frame import Frame

Reader = Callable[["Frame"], Value | int]
_CYCLES_PER_READ = 256
_MULTIPROCESSORS = cpu_target().multiprocessors


def _field(kind: type[NativeStruct], name: str) -> Callable[[Frame], Value]:
    return lambda frame: frame.field(kind, name).get()


def _constant(number: int) -> Reader:
    return lambda frame: number


_lane = _field(Thread, "lane")


def _clock(frame: Frame) -> Value:
    cycles = frame.field(Thread, "cycles")
    cycles.set(cycles.get() + _CYCLES_PER_READ)
    return cycles.get()


def _workspace(frame: Frame) -> Value:
    frame.kernel.syncs_grid = True
    return frame.field(LaunchState, "is_cooperative").get() * start_of(GRID_WORKSPACE)


def _reserved(offset: int) -> Reader:
    return lambda frame: frame.shared_address(RESERVED.name) + offset


def _total_shared(frame: Frame) -> Value:
    fixed = sum(variable.size or 0 for variable in frame.kernel.shared.values())
    return frame.field(LaunchState, "dynamic_shared").get() + fixed


def _axes(name: str, reader: Callable[[str], Reader], fourth: int = 0) -> dict[str, Reader]:
    return {**{f"{name}.{axis}": reader(axis) for axis in "xyz"}, f"{name}.w": _constant(fourth)}


def _in_clusters(
    divide: Callable[[Value, Value], Value], blocks: Callable[[Frame], Value], axis: str
) -> Reader:
    return lambda frame: divide(blocks(frame), frame.field(LaunchState, f"cluster_{axis}").get())


# With no cluster launch, each block is a cluster of its own.
SPECIAL_REGISTERS: dict[str, Reader] = {
    **_axes("%tid", lambda axis: _field(Thread, axis)),
    **_axes("%ntid", lambda axis: _field(LaunchState, f"block_{axis}")),
    **_axes("%ctaid", lambda axis: _field(Block, axis)),
    **_axes("%nctaid", lambda axis: _field(LaunchState, f"grid_{axis}")),
    **_axes("%clusterid", lambda axis: _in_clusters(operator.floordiv, _field(Block, axis), axis)),
    **_axes(
        "%nclusterid", lambda axis: _in_clusters(operator.floordiv, _field(LaunchState, f"grid_{axis}"), axis)
    ),
    **_axes("%cluster_ctaid", lambda axis: _in_clusters(operator.mod, _field(Block, axis), axis)),
    **_axes("%cluster_nctaid", lambda axis: _field(LaunchState, f"cluster_{axis}")),
    "%cluster_ctarank": _field(Block, "rank"),
    "%cluster_nctarank": _field(LaunchState, "cluster_size"),
    "%is_explicit_cluster": _field(LaunchState, "is_explicit_cluster"),
    "%laneid": _lane,
    "%lanemask_eq": lambda frame: 1 << _lane(frame),
    "%lanemask_lt": lambda frame: (1 << _lane(frame)) - 1,
    "%lanemask_le": lambda frame: (2 << _lane(frame)) - 1,
    "%lanemask_gt": lambda frame: -2 << _lane(frame),
    "%lanemask_ge": lambda frame: -1 << _lane(frame),
    "%warpid": lambda frame: frame.field(Thread, "index").get() // WARP_SIZE,
    "%nwarpid": _constant(64),
    "%smid": lambda frame: frame.field(Block, "number").get() % _MULTIPROCESSORS,
    "%nsmid": _constant(_MULTIPROCESSORS),
    "%gridid": _field(LaunchState, "launch_number"),
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), _clock),
    **dict.fromkeys(("%clock_hi", "%globaltimer_hi"), lambda frame: _clock(frame) >> 32),
    "%dynamic_smem_size": _field(LaunchState, "dynamic_shared"),
    **dict.fromkeys(("%total_smem_size", "%aggr_smem_size"), _total_shared),
    **{f"%envreg{number}": _constant(0) for number in range(32)},
    "%current_graph_exec": _constant(0),
    "%envreg1": lambda frame: _workspace(frame) >> 32,
    "%envreg2": _workspace,
    "%reserved_smem_offset_begin": _reserved(0),
    "%reserved_smem_offset_0": _reserved(0),
    "%reserved_smem_offset_1": _reserved(256),
    "%reserved_smem_offset_end": _reserved(RESERVED.size),
    "%reserved_smem_offset_cap": _reserved(RESERVED.size),
}
# Those that differ between the lanes of a warp, or are computed as if they did.
LANE_REGISTERS = frozenset(
    name.partition(".")[0] for name in SPECIAL_REGISTERS if name.startswith(("%tid", "%lane", "%warpid"))
)


def special_register(frame: Frame, name: str) -> Value:
    if name not in SPECIAL_REGISTERS:
        raise Unsupported(f"`{name}` is neither declared nor a supported special register.")
    found = SPECIAL_REGISTERS[name](frame)
    return found if isinstance(found, Value) else frame.code.constant(I64, found)
