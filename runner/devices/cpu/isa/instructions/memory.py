"""Loads, stores, fences, and the performance hints that have no effect here."""

from __future__ import annotations

from specrun.devices.cpu.codegen.ir import I64, Value
from specrun.devices.cpu.isa.arithmetic.packed import join
from specrun.devices.cpu.isa.instructions.moves import VALUE_TYPES
from specrun.devices.cpu.lowering import access
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.check import fences, widened
from specrun.devices.cpu.runtime.check.scopes import scope_flags
from specrun.devices.cpu.runtime.sched import scheduler, waits
from specrun.devices.cpu.runtime.state import (
    ACQUIRES,
    BEFORE_STORE,
    FIELD,
    IS_ATOMIC,
    IS_POLLED,
    IS_VOLATILE,
    NON_COHERENT,
    RELEASES,
    WIDTH_SHIFT,
    Thread,
    ThreadScope,
)
from specrun.ptx.syntax import TYPE_BITS, Address, Integer, names_in

_SCOPES = {
    "cta": ThreadScope.BLOCK,
    "cluster": ThreadScope.CLUSTER,
    "gpu": ThreadScope.GPU,
    "sys": ThreadScope.SYSTEM,
}
SCOPES = "|".join(_SCOPES)
SHARED = "shared|shared::cta|shared::cluster"
_SPACES = f"global|{SHARED}|local|const|param|param::entry|param::func"
_EVICTION = (
    "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate?"
    ".L2::evict_normal|L2::evict_first|L2::evict_last?.L2::cache_hint?"
)
PREFETCH_SIZES = "L2::64B|L2::128B|L2::256B"
_WHAT = f"v2|v4|v8?.{VALUE_TYPES}|f16|f16x2|bf16|bf16x2"


def scope(op: Op, default: ThreadScope = ThreadScope.GPU) -> ThreadScope:
    return _SCOPES.get(op.pick(*_SCOPES), default)


def ordering(op: Op, type: str = "") -> int:
    """Return the access flags for an atomic instruction's memory order, scope and size of element."""
    acquires = op.has("acquire", "acq_rel")
    op.frame.kernel.has_narrow_acquires |= acquires and scope(op) < ThreadScope.GPU
    flags = IS_ATOMIC | ACQUIRES * acquires | RELEASES * op.has("release", "acq_rel") | scope_flags(scope(op))
    if op.has("volatile"):
        return flags | IS_VOLATILE
    # Each half of an `f16x2` is updated atomically by itself.
    return flags | (TYPE_BITS[(type or op.type).removesuffix("x2")] // 8).bit_length() << WIDTH_SHIFT


def ignore_cache_hint(op: Op) -> None:
    if op.has("L2::cache_hint"):
        op.operand(op.count - 1)


def poll(op: Op, address: Value, seen: Value) -> None:
    """Tell the scheduler what an atomic load saw, so that a spinning thread yields."""
    op.frame.kernel.interleaves = True
    op.run(waits.poll, address * 31 + seen.bits.resize(I64), op.site)


def is_widened(op: Op) -> bool:
    return op.type in ("b16", "b32") and op.frame.kernel.is_widened(op.instruction)


def widened_access(op: Op, flags: int = 0) -> int:
    """Describe a widened atomic. It has no width, since it may overlap the atomics of its element."""
    flags |= ordering(op) & ~(FIELD << WIDTH_SHIFT)
    return access.describe(op.frame, TYPE_BITS[op.type] // 8, op.space, flags)


def load_widened(op: Op, address: Value) -> Value:
    word = op.run(widened.load_word, op.frame.to_generic(address, op.space), widened_access(op))
    return word.resize(type_of(op.type))


def component_count(op: Op) -> int:
    count = int(op.pick("v2", "v4", "v8", default="v1")[1:])
    if count * TYPE_BITS[op.type] > 128:
        raise Unsupported("It moves more than 16 bytes at once.")
    return count


def _parameter(op: Op, which: int, size: int) -> tuple[Value, bool] | None:
    """If an operand names a parameter and is in bounds, return its host pointer and whether it is constant.

    Such an access needs no check at run time.
    """
    operand = op.operand(which)
    if op.space != "param" or not isinstance(operand, Address) or operand.base not in op.frame.storage:
        return None
    storage = op.frame.storage[operand.base]
    if operand.rest or not 0 <= operand.offset <= storage.variable.size - size:
        return None
    if storage.is_fixed and op.opcode == "st":
        return None
    return storage.host.at(operand.offset), storage.is_fixed


def _flags(op: Op) -> int:
    """Return a load's or store's atomic flags.

    Before a volatile access, also let the warp reconverge, because code written for GPUs before Volta relies
    on it.
    """
    if op.has("volatile") and op.space != "local":
        op.frame.kernel.interleaves = True
        op.run(waits.converge, op.site)
    return ordering(op) if op.has("volatile", "relaxed", "acquire", "release") else 0


@instruction(
    f"ld.weak?.{_SPACES}?.ca|cg|cs|lu|cv?.nc?.{_EVICTION}.{PREFETCH_SIZES}?.{_WHAT}",
    f"ld.volatile.{_SPACES}?.{PREFETCH_SIZES}?.{_WHAT}",
    f"ld.relaxed|acquire.mmio?.{SCOPES}.{_SPACES}?.{_EVICTION}.{PREFETCH_SIZES}?.{_WHAT}",
    f"ldu.global?.{_WHAT}",
)
def load(op: Op) -> None:
    ignore_cache_hint(op)
    type, count = type_of(op.type), component_count(op)
    signed = op.type.startswith("s")
    if parameter := _parameter(op, 1, count * type.bits // 8):
        host, is_fixed = parameter
        op.write_vector(0, access.values_at(host, type, count, is_fixed), signed)
        return
    flags = _flags(op)
    if flags and op.frame.uses.kept.isdisjoint(names_in(op.operand(0))):
        flags |= IS_POLLED
    base, offset = op.frame.address(op.operand(1), op.space)
    if flags and is_widened(op):
        values = [load_widened(op, base + offset)]
    else:
        values = op.frame.load(base, offset, type, count, op.space, flags or _plain_load_flags(op))
    op.write_vector(0, values, signed)
    if flags:
        poll(op, base + offset, values[0])


def _plain_load_flags(op: Op) -> int:
    # A compare-and-swap loop starts with a plain load, and is correct whatever that load returns.
    if op.frame.uses.compared.intersection(names_in(op.operand(0))):
        return IS_ATOMIC
    is_cached = op.has("nc") or op.opcode == "ldu"
    return NON_COHERENT * is_cached | BEFORE_STORE * (op.instruction.span in op.frame.uses.overwritten)


@instruction(
    f"st.weak?.{_SPACES}?.wb|cg|cs|wt?.{_EVICTION}.{_WHAT}",
    f"st.volatile.{_SPACES}?.{_WHAT}",
    f"st.relaxed|release.mmio?.{SCOPES}.{_SPACES}?.{_EVICTION}.{_WHAT}",
)
def store(op: Op) -> None:
    ignore_cache_hint(op)
    values = op.read_vector(1)
    if len(values) != component_count(op):
        raise Unsupported(f"It stores {component_count(op)} values, and is given {len(values)}.")
    bits, flags = join([value.bits for value in values]), _flags(op)
    if parameter := _parameter(op, 0, bits.type.bits // 8):
        parameter[0].store(bits)
        return
    op.frame.store(*op.frame.address(op.operand(0), op.space), bits, op.space, flags)
    if flags:
        op.frame.field(Thread, "polls").set(0)
        op.run(scheduler.preempt)


@instruction(
    "membar.cta|gl|sys",
    f"fence.sc|acq_rel|acquire|release?.{SCOPES}",
    "fence.mbarrier_init.release.cluster",
    "fence.acquire.sync_restrict::shared::cluster.cluster",
    "fence.release.sync_restrict::shared::cta.cluster",
)
def fence(op: Op) -> None:
    op.frame.kernel.interleaves = True
    op.frame.kernel.has_narrow_acquires |= scope(op) < ThreadScope.GPU
    op.run(fences.fence, scope(op))


@instruction("nanosleep.u32")
def sleep(op: Op) -> None:
    cycles = op.frame.field(Thread, "cycles")
    cycles.set(cycles.get() + op.read(0).resize(I64))
    op.frame.kernel.interleaves = True
    op.run(waits.yield_thread, op.site)


@instruction(
    "prefetch.global|local?.L1|L2|L2::evict_last|L2::evict_normal",
    "prefetchu.L1",
    "applypriority.global?.L2::evict_normal",
    "discard.global?.L2",
    "prefetch.const|param?.tensormap",
    "cp.async.bulk.prefetch.L2.global.L2::cache_hint?",
    "cp.async.bulk.prefetch.tensor.1d|2d|3d|4d|5d.L2.global.tile?.L2::cache_hint?",
    "fence|membar.proxy.alias",
    f"fence.proxy.tensormap::generic.release|acquire.{SCOPES}",
    "griddepcontrol.launch_dependents|wait",
    "pmevent.mask?",
    "setmaxnreg.inc|dec.sync.aligned.u32",
)
def hint(op: Op) -> None:
    op.unread_operands.clear()


@instruction(
    "createpolicy.fractional|range?.global?.L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged"
    ".L2::evict_first|L2::evict_unchanged?.b64",
    "createpolicy.cvt.L2.b64",
)
def create_policy(op: Op) -> None:
    op.write(0, op.read(Integer(0)))
    op.unread_operands.clear()
