"""The wide engine's structs: what a launch's cores share, and what each has for the block that it runs."""

from __future__ import annotations

from specrun.devices.cpu.codegen.native import Fixed, I64Array, NativeStruct, U32Array, native
from specrun.devices.cpu.codegen.primitives import switch_stack
from specrun.devices.cpu.runtime.state import SITE_SHIFT, Allocation, Block, LaunchState, LocalArray
from specrun.target import WARP_SIZE

# The wide engine names no sites, so these flags of an access take their place.
AFTER_LOAD = 1 << SITE_SHIFT  # A store that also stands for an unrecorded load of the same bytes.
COMPLETES_COPY = 2 << SITE_SHIFT
IN_ORDER = 4 << SITE_SHIFT  # An atomic update whose result depends on its order among the others.
KIND_SHIFT = SITE_SHIFT + 3  # The number of an atomic update's operation and type.

ALL_LANES = (1 << WARP_SIZE) - 1
MAX_ACCESS_SIZE = 16
# What shared memory contains until it is written. A load that finds it takes the full check.
SHARED_POISON = 0xA7
MAX_COPIES = 256  # The `cp.async` instructions that one warp may have in flight.
# The loop iterations of a core between checks of the deadline, at which it also counts the active lanes.
# It is a prime, so that those samples do not keep in step with a short loop.
WARP_FUEL = 509


class Region(NativeStruct):
    """An allocation or a shared array, as one launch uses it.

    The byte at `address` is in cell number `cell_base + (address >> cell_shift)` of the launch. A cell is as
    large as the smallest store to the region.
    """

    start: Fixed[int]
    data: Fixed[int]
    size: Fixed[int]
    unrecorded_size: Fixed[int]  # Loads below this offset need only a bounds check.
    initialized_size: Fixed[int]  # The same, for a load that its thread's next store stands for.
    cell_base: Fixed[int]
    cell_shift: Fixed[int]
    is_writable: Fixed[int]
    is_initialized: Fixed[int]
    runs: Fixed[I64Array]  # As in `Allocation`.
    allocation: Fixed[Allocation]  # Null for a shared array.
    # For each place in a line, the one kind of atomic update that its cells may get, once one has had any.
    update_kinds: I64Array


KINDS_SIZE = 8 * WARP_SIZE


class Line(NativeStruct):
    """What a block has done to 32 consecutive cells, with a bit for each cell in each mask.

    It is followed by the 32-bit stamps of each cell's last write, and then by those of its reads.
    """

    number: int
    next: Line  # In its bucket of the directory.
    written: int
    read: int
    updated: int  # By atomics.
    in_flight: int


class PendingCopy(NativeStruct):
    """A warp's `cp.async` in flight. It is followed by each lane's target address, and then by its bytes."""

    group: int
    lanes: int
    access: int


COPY_SIZE = PendingCopy.SIZE + WARP_SIZE * (8 + MAX_ACCESS_SIZE)


class WideLaunch(NativeStruct):
    """What all the cores of a launch share."""

    launch: Fixed[LaunchState]
    code: int
    regions: Fixed[Region]  # By allocation number, and then an empty one.
    region_count: Fixed[int]
    shared_lines: int  # The lines of shared arrays have the numbers below this.
    # For each line, the cells that finished blocks have read in the low half, and written in the high half.
    claims: I64Array
    next_block: I64Array
    block_count: int
    blocks_at_once: int  # How many consecutive blocks a core takes.
    cores: int  # How many may work on it at the moment.
    deadline: int
    fewest_lanes: int  # With fewer active lanes than this on average, one thread at a time is faster.
    has_given_up: int


class WideWarp(NativeStruct):
    """A warp: its coroutine, and what lasts from one of its turns to the next."""

    stack: int  # It comes first, as in `Thread`.
    core: Fixed[Core]
    first_thread: Fixed[int]
    indices: Fixed[U32Array]  # Each lane's `threadIdx.x`, then each one's y, and then z.
    lanes: Fixed[int]  # The lanes that it starts with.
    stack_top: int
    is_waiting: int
    locals: LocalArray
    local_count: int
    copies: int  # Room for its pending copies, which is used in a circle.
    started_copies: int
    completed_copies: int
    open_group: int


class Core(NativeStruct):
    """One host core, and the block that it runs.

    Warps take turns, each from one barrier to the next. Stamps are those of `state`, but each core has its
    own time. So the stamps from `turn_start` on are the current warp's, and those from `last_barrier` up to
    there are other warps'.
    """

    stack: int  # The scheduler's saved stack pointer.
    number: int
    is_helping: int  # Whether a thread of its own is at work on it.
    grid: Fixed[WideLaunch]
    block: Fixed[Block]  # Only its position in the grid is used.
    shared: Fixed[Region]  # By slot, and then an empty one.
    shared_count: Fixed[int]
    addresses: Fixed[I64Array]  # Each lane's address, for an access that is checked in parts.
    values: Fixed[int]  # Each lane's bytes of a load or a store, side by side.
    inbox: Fixed[int]  # The values of a warp collective.
    warps: WideWarp
    warp: WideWarp

    lines: Fixed[int]  # The lines that the block has touched.
    line_count: int
    most_lines: int
    directory: Fixed[I64Array]  # A hash table of those lines, by their numbers.
    directory_bits: int

    stamp: int  # The stamp of the current warp's lane 0.
    last_barrier: int
    turn_start: int
    last_sync: int
    last_ordered: int  # As in `Warp`.

    barrier: int  # The barrier at which warps wait, or 0.
    arriving_votes: int
    arriving_voters: int
    votes: int
    voters: int
    has_split: int  # Whether only a part of a warp has taken part in a collective.
    has_ordered_update: int
    fuel: int
    refills: int
    earlier_iterations: int  # The fuel that earlier blocks have used.
    sampled_lanes: int  # The sum of the active lanes at each refill.
    # The PTX line of the loop in which the launch's time ran out, and a thread that was in it.
    stuck_line: int
    stuck_thread: int


@native
def give_up(core: Core) -> None:
    """Stop the launch on every core, from inside a warp. This does not return."""
    core.grid.has_given_up = True
    switch_stack(core.warp, core.stack)
