"""The records that the runtime keeps, and that Python sets up and reads back."""

from __future__ import annotations

from enum import IntEnum

from specrun.devices.cpu.codegen.native import Fixed, I64Array, NativeStruct, U8Array, U32Array

# A stamp says who made an access and when: a tick, which belongs to one warp, then the lane, then flags.
# Ticks only grow, so stamps compare as times. Zero stands for no access.
ATOMIC = 1
HAS_SECOND = 2
SETTLED = 4  # The two reads on record come from different blocks, so any writer differs from one of them.
FLAGS = 7
LANE_SHIFT = 3
TICK_SHIFT = 8
TICK = 1 << TICK_SHIFT
LONG_AGO = 1 << LANE_SHIFT

# An access is described by one number: its site, these flags, and its size in the lowest byte.
SIZE = 0xFF
IS_ATOMIC = 1 << 8
ACQUIRES = 1 << 9
RELEASES = 1 << 10
WITHIN_BLOCK = 1 << 11
GLOBAL_ONLY = 1 << 12
WRITES = 1 << 13
BEFORE_STORE = 1 << 14  # A load whose thread is about to store to the same bytes, which is record enough.
UPDATES = 1 << 15  # The load of an `atom` or a `red`, and its store if the thread looks at the old value.
IS_BLIND = 1 << 16  # An update whose old value the thread never looks at, so that it learns nothing.
SITE_SHIFT = 20

BARRIERS = 16
MOST_ITEMS = 32
MOST_COPIES = 256
FUEL = 1 << 14


class ExitReason(IntEnum):
    """Why machine code has returned to Python."""

    NONE = 0
    DONE = 1
    CLOCK = 2
    NEEDS_BLOCK = 3
    OUT_OF_STAMPS = 4
    PRINTF = 5
    MALLOC = 6
    FREE = 7
    ASSERT = 8
    STATED = 9
    OUT_OF_BOUNDS = 10
    MISALIGNED = 11
    CONSTANT = 12
    RACE = 13
    OWNERSHIP = 14
    DEADLOCK = 15
    SPLIT_BARRIER = 16
    NOT_IN_MASK = 17
    STACK = 18


class Allocation(NativeStruct):
    """A buffer, a variable or a block's shared array.

    Each cell of `1 << shift` bytes has the stamps of up to two writes and two reads.
    """

    start: Fixed[int]
    data: Fixed[int]
    free_size: int  # Loads of the bytes below this need no record.
    word_size: int  # The bytes below this have cells of four bytes, and nothing else to check.
    writes: Fixed[U32Array]
    reads: Fixed[U32Array]
    is_filled: Fixed[int]
    size: int
    shift: int
    second_writes: U32Array
    second_reads: U32Array
    is_touched: int
    is_shared: int
    narrow_writes: U32Array  # Where a shared array's cells go when they outgrow the window.
    narrow_reads: U32Array
    is_ordinary: int  # It has no owner, may be written, and is not being watched.
    # CUDA's own scratch space, where it counts on an order that it does not promise to kernels.
    is_reserved: int
    is_constant: int
    is_read_only: int
    may_race: int
    may_be_unset: int
    owners: U32Array
    owner_reach: int  # 0, 1 or 2 if an element belongs to a thread, a warp or a block.
    element_size: int


class LocalArray(NativeStruct):
    """A thread's local array: the bytes from `low` to `high` of some storage, with a flag for each byte."""

    data: int
    written: U8Array
    low: int
    high: int
    name: int


class AsyncCopy(NativeStruct):
    """A `cp.async` that has not been waited for."""

    target: int
    access: int
    group: int
    low: int
    high: int


class VectorClock(NativeStruct):
    """A set of earlier accesses: those of two other clocks, and of one thread, its warp and its block.

    It holds the accesses of `lanes` before `time`, and those of the whole warp and block before their bounds.
    """

    left: VectorClock
    right: VectorClock
    time: int
    warp: int
    lanes: int
    warp_bound: int
    block_bound: int
    search: int


class ClockTableEntry(NativeStruct):
    """A place in a hash table of clocks."""

    era: int
    key: int
    second_key: int
    clock: VectorClock


class AccessEvent(NativeStruct):
    """Something that a thread did, kept for a finding."""

    access: int
    caller: int
    place: int
    thread: int
    block: int
    local: int  # The name of the local array at `place`, or -1.
    local_low: int
    local_size: int


class Barrier(NativeStruct):
    expected: int
    arrived: int
    waiting: int
    votes: int
    voters: int
    clock: VectorClock
    fenced: VectorClock


class Thread(NativeStruct):
    stack: int  # First, so that the record's address is where a switch saves the stack pointer.
    stamp: int
    machine: Fixed[Machine]
    block: Fixed[Block]
    warp: Fixed[Warp]
    lane: Fixed[int]
    site: int
    caller: int  # The site of the innermost call made from the user's own code.
    clock: VectorClock
    # Its clock when it last met other threads. They share it, and so what searches recall of it.
    common: VectorClock
    pending: VectorClock  # What relaxed loads have seen, which the next fence acquires.
    fenced: VectorClock  # What this thread's atomic stores publish to the device,
    fenced_near: VectorClock  # and to its block.
    local_count: int
    polls: int
    cycles: int
    copy_count: int
    stack_floor: int  # Below this, only room for one more of each function is left.
    x: Fixed[int]
    y: Fixed[int]
    z: Fixed[int]
    index: Fixed[int]
    stack_top: int
    locals: LocalArray
    copies: AsyncCopy
    copy_group: int
    last_poll: int
    mask: int
    purpose: int
    members: int


class Warp(NativeStruct):
    """Each live lane is running, or in one of the masks from `ready` to `barred`."""

    ready: int
    at_collective: int
    converging: int
    spinning: int
    barred: int
    live: int
    unstarted: int
    converged: int
    threads: Fixed[Thread]
    stamp: int
    synced: int
    number: int  # Within the grid, with 32 to a block.
    has_news: int
    request: int
    has_arrived: int
    barrier_site: int
    ballot: int
    votes: int
    voters: int
    outbox: Fixed[I64Array]
    inbox: Fixed[I64Array]


class Block(NativeStruct):
    current: Warp
    token: int
    epoch: int  # The time of the last barrier that the whole block passed.
    fuel: int
    window: Fixed[int]
    quiet: Fixed[U32Array]  # For each shared word, the token under which loads of it need no more checks.
    writes: Fixed[
        U32Array
    ]  # The cells of shared arrays, at their addresses, as long as they are of four bytes.
    reads: Fixed[U32Array]
    window_size: Fixed[int]
    variables: Fixed[Allocation]
    number: Fixed[int]
    x: Fixed[int]
    y: Fixed[int]
    z: Fixed[int]
    warps: Warp
    threads: Thread
    barriers: Barrier
    used_barriers: int
    has_news: int
    refills: int
    next: Block
    next_made: Block


class Machine(NativeStruct):
    stack: int
    allocations: Fixed[Allocation]
    floor: int  # Accesses before this time are ordered before everything.
    now: int
    ticks: Fixed[I64Array]  # The warp of each tick.
    last_stamp: int

    code: int
    parameters: Fixed[int]
    variables: Fixed[int]
    covered: Fixed[U8Array]
    interleaves: Fixed[int]
    block_x: Fixed[int]
    block_y: Fixed[int]
    block_z: Fixed[int]
    grid_x: Fixed[int]
    grid_y: Fixed[int]
    grid_z: Fixed[int]
    thread_count: int
    warp_count: int
    dynamic_shared: int
    shared_count: Fixed[int]
    most_locals: int
    stack_growth: int
    is_cooperative: int
    may_race: int
    capacity: int
    launch_start: int
    launch_number: int

    next_block: int
    resident: int
    first_waiting: Block
    last_waiting: Block
    spare: Block
    made: Block
    running: Block
    progress: int
    stalls: int
    turns: int
    deadline: int
    signals: int

    clocks: VectorClock
    clock_count: int
    most_clocks: int
    searches: int
    to_visit: I64Array
    found: ClockTableEntry
    published: ClockTableEntry
    published_count: int
    era: int

    stop: int
    paused: Thread
    detail: int
    answer: int
    event: AccessEvent
    busy: AccessEvent
    watched: int
    watched_end: int
    watched_stamp: int
    watched_kind: int
    witness: AccessEvent
    changes: AccessEvent
    change_count: int

    unset: AccessEvent
    unset_count: int
    noted: U8Array
    swapped: U8Array
    swap_byte: int
    scratch: U8Array
