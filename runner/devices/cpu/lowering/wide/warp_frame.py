"""A kernel being lowered for a whole warp: how it accesses memory, synchronizes and gives up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import cast

from specrun.devices.cpu.codegen import primitives, python_subset
from specrun.devices.cpu.codegen.builder import Cell
from specrun.devices.cpu.codegen.ir import I1, I32, I64, PTR, Type, Value, integer
from specrun.devices.cpu.codegen.native import NativeStruct
from specrun.devices.cpu.codegen.wide_expressions import evaluate
from specrun.devices.cpu.lowering.access import space_flags, values_at
from specrun.devices.cpu.lowering.frame import Frame
from specrun.devices.cpu.lowering.metadata import ANY_PARAMETER
from specrun.devices.cpu.lowering.wide.access_routines import AccessKind
from specrun.devices.cpu.lowering.wide.nearby_loads import bytes_type
from specrun.devices.cpu.runtime import exits
from specrun.devices.cpu.runtime.check import in_flight, memory
from specrun.devices.cpu.runtime.sched import waits
from specrun.devices.cpu.runtime.sched.barriers import COUNT_SHIFT
from specrun.devices.cpu.runtime.state import (
    BEFORE_STORE,
    IS_ATOMIC,
    WRITES,
    Block,
    LaunchState,
    Thread,
    Warp,
)
from specrun.devices.cpu.runtime.wide import moves, runs, turns
from specrun.devices.cpu.runtime.wide.cores import (
    AFTER_LOAD,
    IN_ORDER,
    KIND_SHIFT,
    MAX_ACCESS_SIZE,
    Core,
    WideLaunch,
    WideWarp,
    give_up,
)
from specrun.dtypes import round_up
from specrun.ptx.syntax import Address, Instruction
from specrun.target import WARP_SIZE

# Where the one-thread engine would call one of these, it has something to report.
_REPORTS = (exits.fault, exits.misuse, exits.warn, memory.uninitialized_value, memory.inactive_lane_value)


class NeedsThreads(Exception):
    """The kernel does something that only the one-thread engine can."""


@dataclass(frozen=True, slots=True)
class _Computed(Cell):
    """A field of each thread that cannot be set. `pointer` is its value."""

    def get(self) -> Value:
        return self.pointer


class WarpFrame(Frame):
    """A frame whose function runs all the lanes of a warp. `thread` is the warp.

    `quiet` has the spans of the instructions that no write to shared memory can race with. The frame collects
    the `routines` and `nearby_loads` that the kernel calls, and the parts of its `WideMetadata`.
    """

    quiet: set[tuple[int, int]]
    offset_ranges: dict[tuple[int, int], tuple[int, int]]

    def _find_records(self) -> None:
        code = self.code
        self.core = core = python_subset.field(self.thread, WideWarp, "core", in_kernel=True).get()
        self._records = {WideWarp: self.thread, Core: core}
        for kind, holder, name in ((WideLaunch, Core, "grid"), (Block, Core, "block")):
            self._records[kind] = self.field(holder, name).get()
        self._records[LaunchState] = self.field(WideLaunch, "launch").get()
        self.live = code.cell(I32, self.field(WideWarp, "lanes").get().resize(I32), is_uniform=True)
        self.routines, self.nearby_loads = set[AccessKind](), set[AccessKind]()
        self.shared_cell, self.stores = MAX_ACCESS_SIZE, set[tuple[int, int, int]]()
        self.has_barriers = self.has_ordered_updates = self.needs_block_order = False
        self.has_unrecorded_load = False
        self._update_kinds: dict[str, int] = {}

    def field(self, kind: type[NativeStruct], name: str) -> Cell:
        if kind is Warp and name in ("votes", "voters"):
            return super().field(Core, name)
        if kind in self._records:
            return super().field(kind, name)
        lane = self.code.by_lane(I64, range(WARP_SIZE))
        if kind is Thread and name in ("lane", "index"):
            return _Computed(
                I64, lane if name == "lane" else lane + self.field(WideWarp, "first_thread").get()
            )
        if kind is Thread and name in ("x", "y", "z"):
            indices = self._pointer(WideWarp, "indices").at("xyz".index(name) * 4 * WARP_SIZE)
            return _Computed(I64, indices.load(I32.wide(), is_fixed=True).resize(I64))
        raise NeedsThreads

    def _pointer(self, kind: type[NativeStruct], name: str) -> Value:
        return self.field(kind, name).get().cast("inttoptr", PTR)

    def give_up_if(self, condition: Value | None = None) -> None:
        with nullcontext() if condition is None else self.code.when(condition, rarely=True):
            self.apply(give_up, self.core)
            self.code.do("unreachable")
            self.code.start(self.code.label())

    def _require_whole_warp(self) -> None:
        self.give_up_if(self.code.active.ne(self.live.get()))

    def call(self, function: Callable[..., object], *arguments: Value | int) -> Value:
        """Do for the active lanes what a function of the one-thread engine's runtime does for one thread."""
        code = self.code
        if function in _REPORTS:
            self.give_up_if()
        elif function is memory.local_window:
            return evaluate(memory.local_window_of, self.field(Thread, "index").get(), self._block_number)
        elif function is memory.declare_local:
            return self.apply(moves.declare_warp_local, self.core, *arguments)
        elif function is waits.converge:
            self._require_whole_warp()
            self.apply(turns.require_converged, self.core)
            return code.active
        elif function is waits.barrier:
            self._wait_for_block(*arguments[:2])
        elif function is in_flight.commit:
            self._require_whole_warp()
            self.apply(moves.commit_copies, self.core)
        elif function is in_flight.wait_for_groups:
            self._require_whole_warp()
            self.apply(moves.complete_copies, self.core, code.active, self._uniform(arguments[1]))
        elif function not in (in_flight.begin, in_flight.enqueue_for):
            raise NeedsThreads
        return code.constant(I64, 0)

    @property
    def _block_number(self) -> Value:
        return self.field(Block, "number").get()

    def _uniform(self, given: Value | int) -> Value:
        if isinstance(given, Value) and given.type.is_wide:
            raise NeedsThreads
        return given if isinstance(given, Value) else self.code.constant(I64, given)

    def refresh_token(self) -> None:
        """A warp has no token: its loads from shared memory are verified when the kernel is lowered."""

    def local_size(self, size: int) -> int:
        return round_up(size, MAX_ACCESS_SIZE) * WARP_SIZE

    def _wait_for_block(self, request: Value | int, vote: Value | int) -> None:
        self.has_barriers, request = True, self._uniform(request)
        self._require_whole_warp()
        self.give_up_if((request >> COUNT_SHIFT).ne(0))
        votes = vote.lane_mask() if isinstance(vote, Value) else 0
        self.apply(
            turns.wait_for_block, self.core, request | self.site << COUNT_SHIFT, self.code.active, votes
        )

    def exchange(
        self, values: Sequence[Value], mask: Value | None, orders_memory: bool
    ) -> tuple[Value, Value]:
        code, live, inbox = self.code, self.live.get(), self._pointer(Core, "inbox")
        for index, value in enumerate(values):
            inbox.at(index * WARP_SIZE * 8).store(value.bits.resize(I64).widened())
        mask = code.constant(I32, -1) if mask is None else mask
        members, is_split = mask & live, code.cell(I1, code.active.ne(live), is_uniform=True)
        if members.type.is_wide:
            self._pointer(Core, "values").store(members)
            self.apply(turns.require_groups, self.core, code.active)
            is_split.set((members.ne(live).lane_mask() & code.active).ne(0))
            mask = mask.ne(-1).lane_mask().eq(0).select(code.constant(I32, -1), live)
        else:
            self.give_up_if(members.ne(code.active))
        with code.when(is_split.get(), rarely=True):
            self.field(Core, "has_split").set(1)
        if orders_memory:
            with code.when(~is_split.get()):
                self.apply(turns.order_warp, self.core, mask, self._instruction.opcode != "wmma")
        return members, inbox

    def _kind_of(self, address: Value, space: str, access: int) -> tuple[AccessKind, Value]:
        """Return the kind of an access, and its address in the form that the kind's routine takes."""
        if access & IS_ATOMIC:
            raise NeedsThreads
        is_shared, writes = space == "shared", bool(access & WRITES)
        address = address.resize(I32) if is_shared else self.to_generic(address, space)
        address = address.widened() if writes else address
        is_quiet = is_shared and not writes and self._instruction.span in self.quiet
        kind = AccessKind(access | space_flags(space), is_shared, not address.type.is_wide, is_quiet)
        self.routines.add(kind)
        return kind, address

    def _call_routine(self, address: Value, space: str, access: int) -> Value:
        kind, address = self._kind_of(address, space, access)
        return self.code.call(kind.symbol, I64, self.core, self.code.active, address).cast("inttoptr", PTR)

    def _load_bytes(self, base: Value, offset: int, space: str, access: int) -> Value:
        """Emit a load, and return a host pointer to its bytes."""
        code, offsets = self.code, self.offset_ranges.get(self._instruction.span)
        if offsets and offsets[0] <= offset <= offsets[1] and base.type.is_wide and space != "local":
            kind, address = self._kind_of(base, space, access)
            if kind.may_go_unrecorded:
                self.nearby_loads.add(kind)
                host = code.reserve(WARP_SIZE * kind.size)
                numbers = (code.constant(I64, each) for each in (*offsets, offset))
                name = f"nearby.{kind.symbol}"
                host.store(code.call(name, bytes_type(kind), self.core, code.active, address, *numbers))
                return host
        return self._call_routine(base + offset, space, access)

    def load(
        self, base: Value, offset: int, type: Type, count: int, space: str, flags: int = 0
    ) -> list[Value]:
        self.has_unrecorded_load |= bool(flags & BEFORE_STORE)
        host = self._load_bytes(base, offset, space, flags | count * type.bits // 8)
        if not base.type.is_wide and space != "local":
            return values_at(host, type.wide(False), count)
        if type.bits <= 64:
            return self._split_lanes(host, type, count)
        words = self._split_lanes(host, I32, type.bits // 32)
        return [reduce(or_, (word.resize(type) << 32 * place for place, word in enumerate(words)))]

    def _split_lanes(self, host: Value, type: Type, count: int) -> list[Value]:
        """Load values that are stored lane by lane, and return each as a vector."""
        if count == 1:
            return [host.load(type.wide())]
        return [
            host.load_by_lane(type, [lane * count + at for lane in range(WARP_SIZE)]) for at in range(count)
        ]

    def store(self, base: Value, offset: int, bits: Value, space: str, flags: int = 0) -> None:
        size, values, bits = bits.type.bits // 8, self._pointer(Core, "values"), bits.widened()
        if size <= 8:
            values.store(bits)
        else:
            low, high = bits.resize(I64), (bits >> 64).resize(I64)
            order = [at // 2 + at % 2 * WARP_SIZE for at in range(2 * WARP_SIZE)]
            values.store(low.shuffle(high, order, Type(f"<{2 * WARP_SIZE} x i64>", 0)))
        self._note_store(size, space)
        self._call_routine(
            base + offset, space, flags | WRITES | AFTER_LOAD * self.has_unrecorded_load | size
        )

    def _note_store(self, size: int, space: str) -> None:
        if space in ("shared", "generic"):
            self.shared_cell = min(self.shared_cell, size)
        if space in ("global", "generic"):
            self.stores.add((*self._parameter_of(self._instruction), size))

    def _parameter_of(self, instruction: Instruction) -> tuple[int, int]:
        """Return the parameter that an instruction's address probably comes from, and the offset in it."""
        base = next((each.base for each in instruction.operands if isinstance(each, Address)), None)
        origin, names = self.uses.origins.get(base or ""), [each.name for each in self.function.parameters]
        if not origin or origin.base not in names:
            return ANY_PARAMETER, 0
        return names.index(origin.base), origin.offset

    def update(
        self, address: Value, space: str, given: Value, commutes: bool, change: Callable[..., Value]
    ) -> None:
        """Emit an atomic update whose result is unused, lane by lane.

        `change` takes one lane's generic address, the old bits and the given bits, and returns the new bits.
        """
        code, size = self.code, given.type.bits // 8
        kind = self._update_kinds.setdefault(self._instruction.mnemonic, len(self._update_kinds) + 1)
        access = kind << KIND_SHIFT | IN_ORDER * (not commutes) | space_flags(space) | size
        self._note_store(size, space)
        self.has_ordered_updates |= not commutes
        self.needs_block_order |= not commutes and space != "shared"
        addresses, values = self._pointer(Core, "addresses"), self._pointer(Core, "values")
        addresses.store(self.to_generic(address, space).widened())
        values.store(given.widened())
        type = integer(8 * size)
        with code.each_lane() as lane:
            host = self.apply(runs.check_update, self.core, lane, access)
            old, again, done = code.cell(type, is_uniform=True), code.label(), code.label()
            old.set(host.cast("inttoptr", PTR).load(type))
            code.jump(again)
            code.start(again)
            seen = old.get()
            new = change(addresses.at(lane * 8).load(I64), seen, values.at(lane * size).load(type)).in_lane(
                lane
            )
            if commutes and space != "shared":
                # Blocks on other cores may update the same element.
                old.set(cast(Value, primitives.compare_and_swap.emit(code, host, seen, new)))
            else:
                host.cast("inttoptr", PTR).store(new)
            code.branch(old.get().ne(seen), again, done, rarely=True)
            code.start(done)
