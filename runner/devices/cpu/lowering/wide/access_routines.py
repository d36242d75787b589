"""The functions that a warp's loads and stores call, one for each kind of access in a kernel.

Each tells the common patterns of addresses apart with a few vector operations. A load that needs no record
is done here, and the rest is left to the runtime.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from specrun.devices.cpu.codegen import python_subset
from specrun.devices.cpu.codegen.builder import FunctionBuilder, IrModule
from specrun.devices.cpu.codegen.ir import I1, I32, I64, PTR, Type, Value, integer
from specrun.devices.cpu.codegen.native import NativeStruct
from specrun.devices.cpu.lowering.storage import copy
from specrun.devices.cpu.runtime.addresses import SHARED_BASE
from specrun.devices.cpu.runtime.state import BEFORE_STORE, IS_ASYNC, NON_COHERENT, SIZE, WRITES
from specrun.devices.cpu.runtime.wide import moves, runs
from specrun.devices.cpu.runtime.wide.cores import SHARED_POISON, Core, Region
from specrun.target import WARP_SIZE

# Blocks are usually at least this many threads wide, so patterns are looked for in groups of this many lanes.
GROUP = 8


@dataclass(frozen=True)
class AccessKind:
    """The flags and size of an access, and the form of its address.

    A shared address has 32 bits, and any other is generic. A load from shared memory `is_quiet` if no write
    can race with it, so that it need not be recorded.
    """

    access: int
    is_shared: bool
    is_uniform: bool = False
    is_quiet: bool = False

    @property
    def symbol(self) -> str:
        return f"access.{self.access}.{self.is_shared:d}{self.is_uniform:d}{self.is_quiet:d}"

    @property
    def address_type(self) -> Type:
        return (I32 if self.is_shared else I64).wide(not self.is_uniform)

    @property
    def size(self) -> int:
        return self.access & SIZE

    @property
    def may_go_unrecorded(self) -> bool:
        return self.is_quiet or not self.is_shared


def define_routine(unit: IrModule, kind: AccessKind, shared_cell: int) -> None:
    """Define a function of a core, the active lanes and their addresses. A load returns a host pointer."""
    code = unit.define(kind.symbol, I64, [I64, I32, kind.address_type])
    code.attributes += "" if kind.is_uniform else " noinline"
    routine = _LoadOrStore(code, kind, shared_cell)
    if kind.access & WRITES:
        routine.store()
    elif kind.is_uniform:
        routine.load_uniform()
    else:
        routine.load()


def _field(record: Value, kind: type[NativeStruct], name: str) -> Value:
    return python_subset.field(record, kind, name, in_kernel=True).get()


def in_all(condition: Value) -> Value:
    return condition.lane_mask().eq(-1)


class AccessRoutine:
    """A function under construction for one kind of access. Its first parameter is the core.

    `shared_cell` is the size of the kernel's smallest store to shared memory.
    """

    def __init__(self, code: FunctionBuilder, kind: AccessKind, shared_cell: int) -> None:
        self.code, self.kind, self.core = code, kind, code.parameters[0]
        self._poison_size = min(kind.size, shared_cell, 4)

    def call(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        code = self.code
        given = (
            each.resize(I64) if isinstance(each, Value) else code.constant(I64, each) for each in arguments
        )
        return python_subset.call(code, function, [self.core, *given], inline=True)

    def steps(self, period: int) -> Value:
        """The offsets of lanes that access consecutive bytes, starting again every `period` lanes."""
        offsets = [lane % period * self.kind.size for lane in range(WARP_SIZE)]
        return self.code.by_lane(self.kind.address_type, offsets)

    def unrecorded_part(self, address: Value) -> tuple[Value, Value, Value]:
        """Return the start, host pointer and size of what can be loaded with no record around an address."""
        if self.kind.is_shared:
            region, name = self.call(runs.shared_region, address), "size"
        else:
            is_stored_next = self.kind.access & (BEFORE_STORE | NON_COHERENT) == BEFORE_STORE
            region = self.call(runs.global_region, address)
            name = "initialized_size" if is_stored_next else "unrecorded_size"
        start, data, size = (_field(region, Region, each) for each in ("start", "data", name))
        return start.resize(address.type), data.cast("inttoptr", PTR), size.resize(address.type)

    def fits(self, address: Value, offset: Value, size: Value, lanes: int = 1) -> Value:
        """Whether the bytes of some consecutive lanes are aligned, and inside a part of this size."""
        is_inside = offset < size.intrinsic("usub.sat", lanes * self.kind.size - 1)
        return is_inside & (address & self.kind.size - 1).eq(0)

    def is_poisoned(self, loaded: Value) -> Value:
        """Whether bytes that were loaded with no check may be from shared memory that nothing has written."""
        code, cell = self.code, integer(8 * self._poison_size)
        if not self.kind.is_shared:
            return code.constant(I1, 0)
        count = self.kind.size // self._poison_size * (1 if self.kind.is_uniform else WARP_SIZE)
        cells = code.emit(Type(f"<{count} x {cell}>", 0), f"bitcast {loaded} to <{count} x {cell}>")
        poison = code.constant(cell, int.from_bytes(bytes([SHARED_POISON]) * 4))
        found = code.emit(Type(f"<{count} x i1>", 0), f"icmp eq {cells}, splat ({poison})")
        return code.call(f"llvm.vector.reduce.or.v{count}i1", I1, found)


class _LoadOrStore(AccessRoutine):
    """Emits the body of the function that `define_routine` describes."""

    def __init__(self, code: FunctionBuilder, kind: AccessKind, shared_cell: int) -> None:
        super().__init__(code, kind, shared_cell)
        _, self._lanes, self._addresses = code.parameters
        self._values = _field(self.core, Core, "values").cast("inttoptr", PTR)

    def _return(self, host: Value) -> None:
        self._finish(host)
        self.code.start(self.code.label())

    def _finish(self, host: Value) -> None:
        self.code.do(f"ret {host.cast('ptrtoint', I64)}")

    def _generic(self, address: Value) -> Value:
        return address.resize(I64) + SHARED_BASE if self.kind.is_shared else address

    def _return_unless_poisoned(self, host: Value) -> None:
        length = self.kind.size * (1 if self.kind.is_uniform else WARP_SIZE)
        with self.code.when(~self.is_poisoned(host.load(Type(f"<{length} x i8>", 0)))):
            self._return(host)

    def load_uniform(self) -> None:
        address = self._addresses
        if self.kind.may_go_unrecorded:
            start, data, size = self.unrecorded_part(address)
            with self.code.when(self.fits(address, address - start, size)):
                self._return_unless_poisoned(data.at(address - start))
        self._finish(
            self.call(moves.check_uniform_load, self._lanes, self._generic(address), self.kind.access)
        )

    def _is_whole(self) -> Value:
        """Whether all 32 lanes access consecutive bytes."""
        addresses = self._addresses
        return self._lanes.eq(-1) & in_all((addresses - self.steps(WARP_SIZE)).eq(addresses.in_lane(0)))

    def load(self) -> None:
        code, kind = self.code, self.kind
        with code.when(self._is_whole()):
            first = self._addresses.in_lane(0)
            if kind.may_go_unrecorded:
                start, data, size = self.unrecorded_part(first)
                with code.when(self.fits(first, first - start, size, WARP_SIZE)):
                    self._return_unless_poisoned(data.at(first - start))
            self._return(self.call(moves.check_whole_load, self._generic(first), kind.access))
        if kind.may_go_unrecorded:
            self._load_unrecorded()
        self._in_runs(moves.load_runs)
        self._finish(self._values)

    def _load_unrecorded(self) -> None:
        code, chosen = self.code, self.code.cell(self._addresses.type, self._addresses)
        with code.when(self._lanes.ne(-1), rarely=True):
            # The other lanes load what the first active one does.
            first = self._addresses.in_lane(self._lanes.intrinsic("cttz", code.constant(I1, 1)))
            chosen.set(self._lanes.lane_flags().select(self._addresses, first))
        addresses = chosen.get()
        start, data, size = self.unrecorded_part(addresses.in_lane(0))
        offsets = addresses - start
        with code.when(in_all(self.fits(addresses, offsets, size))):
            self._gather(data, offsets)
            self._return_unless_poisoned(self._values)

    def _gather(self, data: Value, offsets: Value) -> None:
        code, size, done = self.code, self.kind.size, self.code.label()
        steps = offsets - offsets.from_lanes([lane & -GROUP for lane in range(WARP_SIZE)])
        for is_repeated in (False, True):
            with code.when(in_all(steps.eq(0 if is_repeated else self.steps(GROUP)))):
                for lane in range(0, WARP_SIZE, GROUP):
                    source, target = data.at(offsets.in_lane(lane)), self._values.at(lane * size)
                    if is_repeated:
                        self._repeat(source, target)
                    else:
                        copy(target, source, GROUP * size)
                code.jump(done)
                code.start(code.label())
        stored = _field(self.core, Core, "addresses").cast("inttoptr", PTR)
        stored.store(offsets)
        with code.repeat(WARP_SIZE // GROUP) as group:
            for number in (group * GROUP + each for each in range(GROUP)):
                offset = stored.at(number * (offsets.type.bits // 8)).load(offsets.type.wide(False))
                copy(self._values.at(number * size), data.at(offset), size)
        code.jump(done)
        code.start(done)

    def _repeat(self, source: Value, target: Value) -> None:
        """Fill a group's values with copies of one. Vector stores let the processor forward them to loads."""
        count, element = -(-self.kind.size // 8), integer(8 * min(self.kind.size, 8))
        one, group = (Type(f"<{length} x {element}>", 0) for length in (count, count * GROUP))
        value = source.load(one)
        target.store(value.shuffle(value, [at % count for at in range(count * GROUP)], group))

    def store(self) -> None:
        kind = self.kind
        if not kind.access & IS_ASYNC:
            with self.code.when(self._is_whole()):
                first = self._generic(self._addresses.in_lane(0))
                host = self.call(moves.check_whole_store, first, kind.access).cast("inttoptr", PTR)
                copy(host, self._values, WARP_SIZE * kind.size)
                self._return(host)
        self._in_runs(moves.start_copy if kind.access & IS_ASYNC else moves.store_runs)
        self._finish(self._values)

    def _in_runs(self, function: Callable[..., object]) -> None:
        addresses, lanes = self._addresses, self._lanes
        _field(self.core, Core, "addresses").cast("inttoptr", PTR).store(self._generic(addresses))
        steps = addresses - addresses.from_lanes([max(lane - 1, 0) for lane in range(WARP_SIZE)])
        follows, repeats = (steps.eq(step).lane_mask() & lanes & lanes << 1 for step in (self.kind.size, 0))
        self.call(function, lanes, follows, repeats, self.kind.access)
