"""`atom` and `red`. One thread runs at a time, so a load and a store with nothing between them are atomic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from specrun.devices.cpu.codegen.ir import Value
from specrun.devices.cpu.isa.arithmetic.floats import OPERATIONS, extreme_of, rounded
from specrun.devices.cpu.isa.arithmetic.formats import DOUBLE, SINGLE, format_of
from specrun.devices.cpu.isa.arithmetic.packed import each_component, join
from specrun.devices.cpu.isa.instructions import memory
from specrun.devices.cpu.lowering.op import Op
from specrun.devices.cpu.lowering.registers import type_of
from specrun.devices.cpu.lowering.table import Unsupported, instruction
from specrun.devices.cpu.runtime.addresses import LOCAL, NUMBER_SHIFT, SHARED
from specrun.devices.cpu.runtime.check import widened
from specrun.devices.cpu.runtime.sched import scheduler
from specrun.devices.cpu.runtime.state import (
    BEFORE_STORE,
    OPERATION_SHIFT,
    RESULT_UNUSED,
    UNCOMPARED,
    UPDATES,
    WRITES,
    Operation,
    ThreadScope,
)
from specrun.ptx.syntax import names_in

if TYPE_CHECKING:
    from specrun.devices.cpu.lowering.wide.warp_frame import WarpFrame

_ON_INTEGERS: dict[str, Callable[[Value, Value], Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "exch": lambda old, given: given,
    "inc": lambda old, limit: (old >= limit).select(0, old + 1),
    "dec": lambda old, limit: (old.eq(0) | (old > limit)).select(limit, old - 1),
}
_COMMUTING = {name: Operation[name.upper()] for name in ("add", "min", "max", "and", "or", "xor")} | {
    "inc": Operation.ADD,
    "dec": Operation.ADD,
}
_HOW = f"relaxed|acquire|release|acq_rel?.{memory.SCOPES}?.global|{memory.SHARED}?.L2::cache_hint?"


def updated(op: Op, type: str, address: Value, old: Value, given: Value) -> Value:
    """Return the new value of an element of this type, at a generic address."""
    name = op.pick(*_ON_INTEGERS, "min", "max")
    if "f" not in type:
        return (
            _ON_INTEGERS[name](old, given) if name in _ON_INTEGERS else old.intrinsic(type[0] + name, given)
        )
    form = format_of(type)

    def add(a: Value, b: Value) -> Value:
        return rounded(OPERATIONS["add"], form, "rn", a, b)

    def extreme(a: Value, b: Value) -> Value:
        return form.canonical(extreme_of(name, form, a, b))

    is_shared = (address >> NUMBER_SHIFT).eq(SHARED)
    if form == DOUBLE:
        # In global memory the hardware passes on a NaN operand without making it quiet.
        in_global = form.is_nan(given).select(given, form.is_nan(old).select(old, add(old, given)))
        return is_shared.select(add(given, old), in_global)
    if form != SINGLE:
        return each_component(type, add if name == "add" else extreme, old, given)
    # An f32 sum flushes subnormals in global memory, and keeps them in shared memory and in a bulk reduction.
    if op.has("bulk"):
        return add(old, given)
    flushed = form.flush(add(form.flush(old), form.flush(given)))
    return is_shared.select(add(old, given), flushed)


def _uses_old_value(op: Op) -> bool:
    return op.opcode == "atom" and not op.frame.uses.read.isdisjoint(names_in(op.operand(0)))


def update_flags(op: Op, type: str) -> int:
    """Return the flags that an update's load and store have in common."""
    commutes = op.has(*_COMMUTING) and not _uses_old_value(op)
    operation = _COMMUTING[op.pick(*_COMMUTING)] if commutes else Operation.OBSERVE
    return memory.ordering(op, type) | operation << OPERATION_SHIFT


def _read_old(op: Op, which: int, count: int, flags: int = 0) -> tuple[Value, Value, list[Value]]:
    """Emit an atomic's load.

    Return its address in the instruction's space, its generic address and the values.
    """
    memory.ignore_cache_hint(op)
    type, address = type_of(op.type), op.address(which)
    flags |= update_flags(op, op.type) | UPDATES | RESULT_UNUSED * (not _uses_old_value(op))
    flags |= UNCOMPARED * (_uses_old_value(op) and op.frame.uses.deciding.isdisjoint(names_in(op.operand(0))))
    generic = op.frame.to_generic(address, op.space)
    if op.space == "generic":
        title = "an atomic is applied to a local variable, but works only in global and shared memory"
        op.fault((generic >> NUMBER_SHIFT).eq(LOCAL), "out_of_bounds", title)
    return address, generic, op.frame.load(address, 0, type, count, op.space, flags)


def _only_updates(op: Op) -> bool:
    """Whether an update synchronizes with nothing, and is atomic for all who can reach its memory."""
    is_relaxed = not op.has("acquire", "release", "acq_rel")
    is_in_scope = op.space == "shared" or memory.scope(op) >= ThreadScope.GPU
    return op.has(*_COMMUTING) and not _uses_old_value(op) and is_relaxed and is_in_scope


def _update_in_lanes(op: Op, which: int, given: Value) -> None:
    def change(address: Value, *bits: Value) -> Value:
        return updated(op, op.type, address, *(each.bitcast(given.type) for each in bits)).bits

    memory.ignore_cache_hint(op)
    op.unread_operands.discard(0)
    is_exact = "f" not in op.type and not op.has("inc", "dec")
    cast("WarpFrame", op.frame).update(op.address(which), op.space, given.bits, is_exact, change)


@instruction(
    f"atom|red.{_HOW}.and|or|xor.b32|b64",
    f"atom.{_HOW}.exch.b32|b64|b128",
    f"atom|red.{_HOW}.add|min|max.u32|s32|u64|s64",
    f"atom|red.{_HOW}.inc|dec.u32",
    f"atom|red.{_HOW}.add.f64",
    f"atom|red.{_HOW}.add.v2|v4?.f32",
    f"atom|red.{_HOW}.add|min|max.noftz.v2|v4|v8?.f16|bf16|f16x2|bf16x2",
)
def update(op: Op) -> None:
    gives_old, count = op.opcode == "atom", memory.component_count(op)
    given = op.read_vector(gives_old + 1)
    if len(given) != count:
        raise Unsupported(f"It takes {count} values, and is given {len(given)}.")
    if op.code.is_wide and count == 1 and _only_updates(op):
        _update_in_lanes(op, int(gives_old), given[0])
        return
    address, generic, old = _read_old(op, int(gives_old), count, BEFORE_STORE)
    new = join([updated(op, op.type, generic, *pair).bits for pair in zip(old, given, strict=True)])
    op.frame.store(address, 0, new, op.space, update_flags(op, op.type) | UPDATES * _uses_old_value(op))
    op.frame.refresh_token()
    if gives_old:
        op.write_vector(0, old)
    if _uses_old_value(op):
        memory.poll(op, address, old[0])
    else:
        op.run(scheduler.preempt)


@instruction(f"atom.{_HOW}.cas.b16|b32|b64|b128")
def compare_and_swap(op: Op) -> None:
    expected, new = op.read(2), op.read(3)
    if memory.is_widened(op):
        address = op.address(1)
        old, generic = memory.load_widened(op, address), op.frame.to_generic(address, op.space)
        with op.code.when(old.eq(expected)):
            op.run(widened.store_changes, generic, memory.widened_access(op, WRITES), old, new)
    else:
        address, _, (old,) = _read_old(op, 1, 1)
        with op.code.when(old.eq(expected)):
            op.frame.store(address, 0, new, op.space, memory.ordering(op))
    op.write(0, old)
    memory.poll(op, address, old)
