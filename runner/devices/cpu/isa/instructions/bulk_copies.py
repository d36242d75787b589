"""The bulk copies and reductions of the TMA unit, with and without a tensor map, and `st.async`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.builder import Cell
from specrun.devices.cpu.codegen.ir import I32, I64, I128, PTR, Value
from specrun.devices.cpu.isa.arithmetic.packed import join, split
from specrun.devices.cpu.isa.instructions import atomics, memory
from specrun.devices.cpu.isa.instructions.asynchronous import read_in_flight, write_in_flight
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import distributed, in_flight, proxies, tensor_maps
from specrun.devices.cpu.runtime.check.tensor_maps import CHUNK, BoxCursor
from specrun.devices.cpu.runtime.sched import mbarriers
from specrun.devices.cpu.runtime.state import (
    BEFORE_STORE,
    IS_ASYNC,
    IS_ATOMIC,
    MAX_CLUSTER_SIZE,
    RESULT_UNUSED,
    UPDATES,
    WRITES,
    Misuse,
)
from specrun.ptx.syntax import Address

_ON_BARRIER = "mbarrier::complete_tx::bytes"
_HINT = "L2::cache_hint?"
_LOAD = f"shared::cta|shared::cluster.global.{_ON_BARRIER}.multicast::cluster?.{_HINT}"
_STORE = f"global.shared::cta.bulk_group.{_HINT}"
_BETWEEN_BLOCKS = f"shared::cluster.shared::cta.{_ON_BARRIER}"
_TENSOR = "tensor.1d|2d|3d|4d|5d.tile?"
_UPDATES_IN_CLUSTER = ("add.u32|s32|u64", "min|max.u32|s32", "inc|dec.u32", "and|or|xor.b32")
# The types of a tensor map that each reduction takes.
_REDUCED_TYPES = {
    "add": ("u32", "s32", "u64", "f16", "bf16", "f32", "f64"),
    **dict.fromkeys(("min", "max"), ("u32", "s32", "u64", "s64", "f16", "bf16")),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("and", "or", "xor"), ("u32", "s32", "u64")),
}


def _generic(op: Op, which: int, space: str) -> Value:
    return op.frame.to_generic(op.address(which, space), space)


def _check_proxy(op: Op, address: Value, space: str, flags: int = 0) -> None:
    # `cuda::memcpy_async` chooses a bulk copy by itself, and its callers are not asked to fence.
    if op.has("global") and not op.has("bulk_group", "tensor") and op.frame.kernel.has_header("memcpy_async"):
        return
    described = access.describe(op.frame, CHUNK, space, IS_ASYNC | flags)
    op.frame.call(proxies.check, op.frame.thread, address, described)


def _read(op: Op, address: Value, space: str) -> Value:
    bits = read_in_flight(op, address, I128, space)
    _check_proxy(op, address, space)
    return bits


def _write(op: Op, address: Value, bits: Value, space: str, type: str = "") -> None:
    """Store to a generic address, or with a `type`, reduce each element of that type into it."""
    if bits.type == I128 and op.has("bulk"):
        _check_proxy(op, address, space, WRITES)
    if not type:
        write_in_flight(op, address, bits, space)
        return
    flags, element = atomics.update_flags(op, type), type_of(type)
    unrecorded = flags | IS_ASYNC | UPDATES | RESULT_UNUSED | BEFORE_STORE
    given = [part.bitcast(element) for part in split(bits, element.bits)]
    old = access.load(op.frame, address, 0, element, len(given), "generic", unrecorded)
    new = [atomics.updated(op, type, address, *pair).bits for pair in zip(old, given, strict=True)]
    write_in_flight(op, address, join(new), space, IS_ATOMIC | flags)


@contextmanager
def _operation(op: Op, target: Value | None, size: Value | int) -> Iterator[Value]:
    """Emit the start and the end of an operation that moves `size` bytes, once for each block that gets them.

    With a shared `target` it completes at an mbarrier, and the body gets what to add to its shared addresses.
    """
    frame, code = op.frame, op.code
    frame.kernel.interleaves = True
    memory.ignore_cache_hint(op)
    if target is None:
        frame.call(in_flight.begin)
        yield code.constant(I64, 0)
        op.run(in_flight.enqueue_bulk)
        return
    is_multicast, last = op.has("multicast::cluster"), op.count - 1 - op.has("L2::cache_hint")
    barrier = _generic(op, last - is_multicast, "generic" if op.space == "generic" else "shared")

    @contextmanager
    def to_block(place: Value, its_barrier: Value) -> Iterator[Value]:
        found = frame.call(mbarriers.find_for_copy, its_barrier, place, op.site)
        frame.call(in_flight.begin)
        yield place - target
        op.run(mbarriers.complete_with, found, size, op.site)

    if not is_multicast:
        with to_block(target, barrier) as shift:
            yield shift
        return
    mask = op.read(last, "u16").resize(I32)
    with code.repeat(MAX_CLUSTER_SIZE) as rank, code.when((mask >> rank & 1).ne(0)):
        mapped = [frame.call(distributed.with_rank, address, rank) for address in (target, barrier)]
        with to_block(*mapped) as shift:
            yield shift


@instruction(
    f"cp.async.bulk.{_LOAD}",
    f"cp.async.bulk.{_STORE}",
    f"cp.async.bulk.{_BETWEEN_BLOCKS}",
    *(f"cp.reduce.async.bulk.{_BETWEEN_BLOCKS}.{update}" for update in _UPDATES_IN_CLUSTER),
    f"cp.reduce.async.bulk.{_STORE}.add.noftz?.u32|s32|u64|f16|bf16|f32|f64",
    f"cp.reduce.async.bulk.{_STORE}.min|max.u32|s32|u64|s64|f16|bf16",
    f"cp.reduce.async.bulk.{_STORE}.inc|dec.u32",
    f"cp.reduce.async.bulk.{_STORE}.and|or|xor.b32|b64",
)
def copy(op: Op) -> None:
    to = "global" if op.has("bulk_group") else "shared"
    source_space = "global" if to == "shared" and op.has("global") else "shared"
    target, source, size = _generic(op, 0, to), _generic(op, 1, source_space), op.read(2, "u32")
    op.misuse((size % CHUNK).ne(0), Misuse.BULK_SIZE)
    with (
        _operation(op, target if to == "shared" else None, size) as shift,
        op.code.repeat(size // CHUNK) as index,
    ):
        offset = index.resize(I64) * CHUNK
        bits = _read(op, source + offset, source_space)
        _write(op, target + shift + offset, bits, to, op.type if op.has("reduce") else "")


class _Box:
    """The box of a tensor copy, whose operands `tensor` and `tile` are the map and the shared address."""

    def __init__(self, op: Op, tensor: int, tile: int) -> None:
        code, axes = op.code, int(op.pick("1d", "2d", "3d", "4d", "5d")[0])
        operand = op.operand(tensor)
        if (
            not isinstance(operand, Address)
            or len(operand.rest) != 1
            or len(op.items(operand.rest[0])) != axes
        ):
            raise Unsupported(f"It takes a tensor map with {axes} coordinates.")
        self._op, self.cursor = op, code.reserve(BoxCursor.SIZE).cast("ptrtoint", I64)
        self.words, coordinates, self.tile = (
            code.reserve(128),
            code.reserve(8 * axes),
            _generic(op, tile, "shared"),
        )
        for axis, coordinate in enumerate(op.read_vector(operand.rest[0], "s32")):
            coordinates.at(8 * axis).store(coordinate.resize(I64, signed=True))
        for name, host in {
            "words": self.words,
            "coordinates": coordinates,
            "buffer": code.reserve(CHUNK),
        }.items():
            self.field(name).set(host.cast("ptrtoint", I64))
        self.field("tile").set(self.tile)
        address = op.address(Address(operand.base, operand.offset), "generic")
        count = op.frame.call(tensor_maps.open_box, self.cursor, address, axes, tile == 1, op.site)
        self.count = count.resize(I32)

    def field(self, name: str) -> Cell:
        return python_subset.field(self.cursor, BoxCursor, name, in_kernel=False)

    def select(self, index: Value) -> Value:
        return self._op.frame.apply(tensor_maps.select_chunk, self.cursor, index)


@instruction(f"cp.async.bulk.{_TENSOR}.{_LOAD}")
def load_box(op: Op) -> None:
    box = _Box(op, 1, 0)
    with _operation(op, box.tile, box.count * CHUNK) as shift, op.code.repeat(box.count) as index:
        host = op.frame.call(tensor_maps.read_chunk, box.cursor, box.select(index), op.site)
        _write(op, box.field("in_tile").get() + shift, host.cast("inttoptr", PTR).load(I128), "shared")


@instruction(
    f"cp.async.bulk.{_TENSOR}.{_STORE}", f"cp.reduce.async.bulk.{_TENSOR}.{_STORE}.{'|'.join(_REDUCED_TYPES)}"
)
def store_box(op: Op) -> None:
    """The hardware writes a whole chunk if any of it is inside the tensor, even past the end of a row."""
    box = _Box(op, 0, 1)
    code = box.words.at(4 * tensor_maps.TYPE).load(I32)
    types = _REDUCED_TYPES.get(op.pick(*_REDUCED_TYPES), ())
    masks = {
        type: sum(1 << number for number, (_, name) in enumerate(tensor_maps.TYPES) if name == type)
        for type in types
    }
    if types:
        op.misuse((sum(masks.values()) >> code & 1).eq(0), Misuse.REDUCED_TYPE)
    with _operation(op, None, 0), op.code.repeat(box.count) as index, op.code.when(box.select(index).ne(0)):
        target, bits = box.field("in_tensor").get(), _read(op, box.field("in_tile").get(), "shared")
        if not types:
            _write(op, target, bits, "global")
        for type, mask in masks.items():
            with op.code.when((mask >> code & 1).ne(0)):
                _write(op, target, bits, "global", type)


@instruction("cp.async.bulk.commit_group")
def commit(op: Op) -> None:
    for queue in (in_flight.BULK_READS, in_flight.BULK_WRITES):
        op.run(in_flight.commit, queue)


@instruction("cp.async.bulk.wait_group.read?")
def wait(op: Op) -> None:
    for queue in (in_flight.BULK_READS,) if op.has("read") else (in_flight.BULK_READS, in_flight.BULK_WRITES):
        op.run(in_flight.wait_for_groups, queue, op.read(0, "u32"))


@instruction(
    f"st.async.weak|cluster?.shared::cluster?.{_ON_BARRIER}.v2|v4?.b32|b64|u32|u64|s32|s64|f32|f64",
    *(
        f"red.async.relaxed.cluster.shared::cluster?.{_ON_BARRIER}?.{update}"
        for update in _UPDATES_IN_CLUSTER
    ),
)
def store_remotely(op: Op) -> None:
    target, bits = _generic(op, 0, op.space), join([value.bits for value in op.read_vector(1)])
    with _operation(op, target, bits.type.bits // 8):
        _write(op, target, bits, "generic", op.type if op.opcode == "red" else "")


@instruction("fence.proxy.async.global|shared::cta|shared::cluster?")
def fence_proxy(op: Op) -> None:
    op.frame.kernel.interleaves = True
    for space, fences in {"shared": proxies.SHARED_FENCES, "global": proxies.GLOBAL_FENCES}.items():
        if op.space in (space, "generic"):
            op.run(proxies.fence, fences)


@instruction(
    "fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster",
    "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
)
def fence_proxy_in_cluster(op: Op) -> None:
    memory.fence(op)
    op.run(proxies.fence, proxies.SHARED_FENCES)
