"""The runtime's structs, which Python sets up before a launch and reads after each exit."""

from __future__ import annotations

from enum import IntEnum

from specrun.devices.cpu.codegen.native import Fixed, I64Array, NativeStruct, U8Array, U32Array

# A stamp is a 32-bit record of who made an access and when. From the high bits down, it has a tick (a logical
# time, which belongs to one warp), the lane, and these flags. Ticks only grow, so stamps compare as times.
# Zero means no access.
ATOMIC = 1
HAS_SECOND = 2  # The cell has a second access of this kind on record.
SATURATED = (
    4  # Without ATOMIC: the two recorded reads are from different blocks, so any write races with one.
)
NARROW = 4  # With ATOMIC: the access's scope is narrower than the GPU.
FLAGS = 7
LANE_SHIFT = 3
TICK_SHIFT = 8
TICK = 1 << TICK_SHIFT
LONG_AGO = 1 << LANE_SHIFT  # The stamp of an access that happens before everything.
# The write stamp of a cell that an asynchronous operation is writing. It happens before nothing, and the
# cell's second write is the stamp with which the operation was started.
IN_FLIGHT = (1 << 32) - TICK


class ThreadScope(IntEnum):
    """The threads that an atomic access or a fence synchronizes with. Each includes the ones before it."""

    THREAD = 0
    BLOCK = 1
    CLUSTER = 2
    GPU = 3
    SYSTEM = 4


class Operation(IntEnum):
    """What an atomic access does, as far as the order of threads matters.

    Updates of one kind from `ADD` on commute with each other, provided that their results are unused.
    """

    OBSERVE = 0  # A load, a store, or an update whose result is used.
    ADD = 1
    MIN = 2
    MAX = 3
    AND = 4
    OR = 5
    XOR = 6
    BARRIER = 7


# An access is described by one number: its site (the instruction), these flags, and its size in the low byte.
SIZE = 0xFF
IS_ATOMIC = 1 << 8
ACQUIRES = 1 << 9
RELEASES = 1 << 10
NON_COHERENT = 1 << 11  # A load through the read-only cache.
GLOBAL_ONLY = 1 << 12
WRITES = 1 << 13
BEFORE_STORE = 1 << 14  # A load whose thread is about to store to the same bytes.
UPDATES = 1 << 15  # The load of an `atom` or a `red`, and its store if the thread uses the old value.
RESULT_UNUSED = 1 << 16  # An update whose old value is never used, so that it acquires nothing.
IS_ASYNC = 1 << 17  # An access of an asynchronous operation.
IS_VOLATILE = 1 << 18
IS_POLLED = 1 << 19  # An atomic load whose value is only compared, as that of a flag is.
UNCOMPARED = 1 << 20  # An update whose old value is used, but decides nothing.
TOLERATED = 1 << 21  # The spec allows races at this access's line.
# Three fields of three bits. The first is how far an atomic's scope is below `ThreadScope.SYSTEM`.
SCOPE_SHIFT = 22
OPERATION_SHIFT = 25
# The bit length of the size of an atomic's elements, or zero if it may overlap atomics of any size.
WIDTH_SHIFT = 28
FIELD = 7
SITE_SHIFT = 31

# The indices of `Thread.clocks`. The first two are for block scope, and followed by the two wider scopes.
RELEASED = 0  # What the thread's atomic stores publish, since its last fence of that scope.
SEEN = 3  # What its relaxed loads have seen, which its next fence of that scope or a wider one acquires.
UNFENCED = 6  # The part of what they have seen at GPU scope that fences published.
UNDECIDED = 7  # What it has seen through tickets that it never compares.
EXECUTED = 8  # The accesses that it knows to have been made, with no promise that it sees their values.
THREAD_CLOCKS = 9

# Warps are numbered across the grid as if every block had this many. Real ones take at most the first half.
WARPS_PER_BLOCK = 64
ASYNC_WARP = 32  # The accesses of operations that complete at an mbarrier are stamped as this warp's.
PRODUCT_WARP = 33  # Those of `wgmma` are stamped from this warp on, with one for each warpgroup.
WARPGROUP_SIZE = 128
MAX_CLUSTER_SIZE = 16
BARRIERS = 16
MAX_EXCHANGED_VALUES = 32
FUEL = 1 << 14  # The loop iterations that a block runs between checks of the deadline.


class ExitReason(IntEnum):
    """Why machine code has returned to Python."""

    NONE = 0
    DONE = 1
    TIME_SLICE = 2
    NEEDS_BLOCK = 3
    OUT_OF_STAMPS = 4
    PRINTF = 5
    MALLOC = 6
    FREE = 7
    ASSERT = 8
    INSTRUCTION_FAULT = 9
    OUT_OF_BOUNDS = 10
    MISALIGNED = 11
    WRITE_TO_CONSTANT = 12
    RACE = 13
    OWNERSHIP = 14
    DEADLOCK = 15
    SPLIT_BARRIER = 16
    NOT_IN_MASK = 17
    STACK_OVERFLOW = 18
    MIXED_SIZES = 19
    STALE_READ = 20
    FOREIGN_LOCAL = 21
    MISUSE = 22
    NO_PROXY_FENCE = 23
    ENDS_BEFORE_ACCESS = 24
    STUCK = 25


class Misuse(IntEnum):
    """A broken rule of mbarriers, clusters, bulk copies or matrix instructions. It ends the launch."""

    MBARRIER_NOT_SHARED = 0
    MBARRIER_NOT_INITIALIZED = 1
    COUNT_OUT_OF_RANGE = 2
    TOO_MANY_ARRIVALS = 3
    ARRIVAL_IN_FLIGHT = 4
    COMPLETES_PHASE = 5
    MBARRIER_ELSEWHERE = 6
    REMOTE_ADDRESS = 7
    NO_SUCH_RANK = 8
    BLOCK_NOT_BEGUN = 9
    BLOCK_HAS_ENDED = 10
    ENDS_IN_FLIGHT = 11
    ARRIVES_TWICE = 12
    WAITS_WITHOUT_ARRIVING = 13
    BULK_SIZE = 14
    TENSOR_MAP_COPIED = 15
    NOT_A_TENSOR_MAP = 16
    INTERLEAVED = 17
    OTHER_RANK = 18
    TILE_MISALIGNED = 19
    BOX_MISALIGNED = 20
    NEGATIVE_COORDINATE = 21
    REDUCED_TYPE = 22
    SPLIT_WARPGROUP = 23
    NO_WGMMA_FENCE = 24
    BAD_DESCRIPTOR = 25
    ACCUMULATOR_IN_FLIGHT = 26
    A_IN_FLIGHT = 27
    PARTIAL_WARP = 28


class Hazard(IntEnum):
    """Something that is unsafe but usually works. It is logged as a warning, and the launch goes on."""

    NO_READER_FENCE = 0
    UNCOMPARED_TICKET = 1
    VOLATILE_LANES = 2
    WMMA_LANES = 3
    DIFFERENT_BARRIERS = 4
    DIVISION_BY_ZERO = 5
    NO_PROXY_FENCE = 6


HAZARDS = len(Hazard)


class Allocation(NativeStruct):
    """A buffer, a variable or a block's shared array, with its shadow memory.

    The shadow memory divides the bytes into cells of `1 << cell_shift` bytes, and stores for each cell the
    stamps of up to two writes and two reads. The second of each is valid if the first has `HAS_SECOND`.
    """

    start: Fixed[int]
    data: Fixed[int]
    unchecked_size: int  # Loads below this offset skip the shadow memory.
    fast_size: int  # Accesses of four bytes or more below this offset may take the fast path.
    writes: Fixed[U32Array]
    reads: Fixed[U32Array]
    starts_initialized: Fixed[int]
    size: int
    cell_shift: int
    second_writes: U32Array
    second_reads: U32Array
    atomics: U8Array  # For each byte, the operation and width fields of the last atomic write to it.
    narrow_scope: int  # The widest scope of the accesses that are stamped as `NARROW`.
    is_touched: int
    is_shared: int
    is_distributed: int  # It is a shared array that the other blocks of the cluster can reach.
    narrow_writes: U32Array  # Where `writes` and `reads` move when cells become smaller than four bytes.
    narrow_reads: U32Array
    allows_fast_path: int  # It has no owner, may be written, and is not being watched.
    # Memory that CUDA reserves for its libraries, whose accesses are not checked for races.
    is_reserved: int
    is_constant: int
    is_read_only: int
    allows_races: int
    allows_uninitialized: int
    owners: U32Array
    # If it has gaps: the first element's offset, the length of a run of adjacent bytes, the number of axes
    # along which runs repeat, and the stride and the count of each.
    runs: I64Array
    owner_scope: int  # 0, 1 or 2 if an element belongs to a thread, a warp or a block.
    element_size: int


class LocalArray(NativeStruct):
    """A thread's local array: the bytes from `low` to `high` of `data`.

    `written` has a flag for each byte.
    """

    data: int
    written: U8Array
    low: int
    high: int
    name: int


class AsyncAccess(NativeStruct):
    """One access of an operation in flight. Its accesses form a list."""

    next: AsyncAccess
    device_address: int
    access: int


class AsyncOperation(NativeStruct):
    """An asynchronous operation in flight, with what happened before it when `thread` started it.

    It is in its thread's list until a wait for its `group` of its `queue`, or in a block's list until a wait
    finds that `phase` of `barrier` is over.
    """

    next: AsyncOperation
    accesses: AsyncAccess
    thread: Thread
    caller: int
    queue: int
    group: int
    barrier: MBarrier
    phase: int
    generation: int
    stamp: int
    time: int
    warp_bound: int
    block_bound: int
    clock: VectorClock


class AsyncQueues(NativeStruct):
    """A thread's operations in flight, oldest first, and how many groups of each queue it has committed."""

    first: AsyncOperation
    last: AsyncOperation
    groups: I64Array
    completed_products: int  # How many groups of `wgmma` it has waited for.
    has_fenced_registers: int  # Whether it has executed a `wgmma.fence`.


class CallFrame(NativeStruct):
    """A call that has not returned: the site of its `call` instruction, and the call that led to it."""

    site: int
    outer: CallFrame


class VectorClock(NativeStruct):
    """A set of accesses that happen before something, stored as a node of a graph so that joins are cheap.

    It contains all that `left` and `right` contain. Unless `warp` is -1, it also contains the accesses of
    that warp's `lanes` before `time`, of the warp before `warp_bound` and of its block before `block_bound`.
    """

    left: VectorClock
    right: VectorClock
    time: int
    warp: int
    lanes: int
    warp_bound: int
    block_bound: int
    visited_by: int


class ClockTableEntry(NativeStruct):
    """An entry in a hash table of clocks. It is empty unless its `generation` is the detector's."""

    generation: int
    key: int
    second_key: int
    clock: VectorClock


class AccessEvent(NativeStruct):
    """One thread's access or instruction, recorded for a finding or for a driver service."""

    access: int
    caller: int
    device_address: int
    thread: int
    block: int
    local: int  # The index of the name of the local array at `device_address`, or -1.
    local_low: int
    local_size: int
    calls: CallFrame
    hazard: int
    other_site: int  # A second instruction that is involved, or 0.
    other_caller: int


class Barrier(NativeStruct):
    """One of a block's named barriers.

    `expected` and `arrived` count threads, and `waiting` is a mask of warps.
    """

    expected: int
    arrived: int
    waiting: int
    votes: int
    voters: int
    clock: VectorClock
    device_release: VectorClock
    site: int  # Where the first warp waits, as in `Warp.barrier_site`.


class PhaseClocks(NativeStruct):
    """What the arrivals at the even or the odd phases of a barrier have published. They come in pairs."""

    generation: int
    in_block: VectorClock  # From the block that waits.
    in_cluster: VectorClock  # From other blocks.
    executed: VectorClock


class MBarrier(NativeStruct):
    """The state of an mbarrier. The counts of bytes are those of the current phase.

    Each site is given as in `Warp.barrier_site`.
    """

    block: Block
    device_address: int
    phase: int
    pending: int
    expected: int
    expected_bytes: int
    arrived_bytes: int
    in_flight: int  # A bit for the even and for the odd phases, set while they have operations in flight.
    was_tested: int  # Whether a thread has already found the last phase's operations still in flight.
    clocks: PhaseClocks
    waiter: AccessEvent  # The first thread that waits for the current phase.
    init_site: int
    expect_site: int
    copy_site: int


class Cluster(NativeStruct):
    """The blocks of a cluster by rank, and its barrier. With no cluster launch, each block is a cluster."""

    blocks: I64Array
    live_blocks: int
    phase: int
    clocks: PhaseClocks
    # Since one of its threads last did anything but wait: the waits that failed, and the turns of its blocks.
    failed_waits: int
    idle_turns: int


class Warpgroup(NativeStruct):
    """Four warps that execute `wgmma` together. `arrived` threads wait at `collective`."""

    arrived: int
    collective: int
    site: int
    has_products: int
    scratch: int  # The host memory for the matrices of its latest `wgmma`.


class Thread(NativeStruct):
    """A CUDA thread: its coroutine, its position in the block, and its vector clocks."""

    # The saved stack pointer. It comes first, so a stack switch can store to the struct's address.
    stack: int
    stamp: int
    launch: Fixed[LaunchState]
    detector: Fixed[RaceDetector]
    block: Fixed[Block]
    warp: Fixed[Warp]
    lane: Fixed[int]
    site: int
    caller: int  # The site of the innermost call made from the user's own code.
    calls: CallFrame
    local_count: int
    polls: int
    cycles: int
    stack_used: int  # The bytes that its calls and `alloca` would take on a GPU, if the kernel has recursion.
    stack_floor: int  # Below this address, the stack has room for only one more frame of each function.
    x: Fixed[int]
    y: Fixed[int]
    z: Fixed[int]
    index: Fixed[int]
    stack_top: int
    locals: LocalArray
    last_poll: int
    mask: int  # The member mask of the warp collective at which it waits.
    collective: int
    members: int
    clock: VectorClock
    # Its clock at its last synchronization. The other threads share it, and so share its memoized searches.
    shared_clock: VectorClock
    shared_unfenced: VectorClock  # Likewise for its `UNFENCED` clock.
    clocks: I64Array  # More clocks, at the indices from `RELEASED` to `EXECUTED`.
    queues: AsyncQueues


class Warp(NativeStruct):
    """A warp's scheduling state.

    Each live lane is running, or is in one of the masks from `ready` to `at_barrier`, or in `at_warpgroup`.
    """

    ready: int
    at_collective: int
    converging: int
    spinning: int
    at_barrier: int
    live: int
    unstarted: int
    converged: int
    threads: Fixed[Thread]
    stamp: int
    last_sync: int  # The time of the last barrier that the whole warp passed.
    last_ordered: int  # The same without WMMA instructions, which wait for the warp but promise no order.
    number: int  # The block's number times WARPS_PER_BLOCK, plus the warp's index in the block.
    has_new_clocks: int  # Whether its lanes' clocks may differ, and must be merged when they synchronize.
    request: int
    has_arrived: int
    barrier_site: int
    ballot: int
    votes: int
    voters: int
    outbox: Fixed[I64Array]  # The values that lanes pass to a collective.
    inbox: Fixed[I64Array]  # A copy of them, made when the collective completes.
    at_warpgroup: int  # The lanes that wait for the rest of their warpgroup.
    cluster_arrivals: int
    cluster_waits: int
    cluster_site: int  # Where it waits for its cluster, as in `barrier_site`, or 0.
    known_ranks: int  # A mask of the blocks of its cluster that it knows to have begun.


class Block(NativeStruct):
    """A resident block: its warps, its barriers and its shared memory."""

    current: Warp
    token: int  # Changes at each synchronization in the block, which invalidates `verified`.
    last_barrier: int  # The time of the last barrier that the whole block passed.
    fuel: int
    window: Fixed[int]  # The host address of shared address 0.
    verified: Fixed[U32Array]  # For each shared word, the token at which loads of it needed no checks.
    writes: Fixed[U32Array]  # The four-byte shadow cells of shared arrays, indexed by shared address.
    reads: Fixed[U32Array]
    window_size: Fixed[int]
    shared_arrays: Fixed[Allocation]
    number: Fixed[int]
    x: Fixed[int]
    y: Fixed[int]
    z: Fixed[int]
    warps: Warp
    threads: Thread
    barriers: Barrier
    used_barriers: int
    has_new_clocks: int
    refills: int
    has_operations: int  # Whether any of its threads has started an asynchronous operation.
    awaited: AsyncOperation  # The operations that complete at one of its mbarriers, newest first.
    acquire_site: int  # The last atomic load that saw a fence's clock, as in `Warp.barrier_site`.
    next: Block
    next_allocated: Block
    worker: Fixed[WorkerState]
    is_busy: int  # Whether a thread has yielded in this turn for another reason than a failed wait.
    cluster: Cluster
    own_cluster: Cluster  # The storage of `cluster`, if this block is its first.
    rank: int
    first_stamp: int  # A stamp from before all that it does.
    has_ended: int
    end_site: int  # The `ret` that its last thread took, if its end can come too early.
    warpgroups: Warpgroup
    mbarriers: MBarrier
    mbarrier_count: int
    phase_clocks: PhaseClocks
    waiters: AccessEvent
    # The accesses from other blocks to its shared memory, used in a circle, and their stamps and generations.
    remote_accesses: AccessEvent
    remote_stamps: I64Array
    remote_count: int


class LaunchState(NativeStruct):
    """What all the threads of a launch have in common, whichever worker runs them."""

    # These do not change while machine code runs.
    allocations: Fixed[Allocation]
    code: int  # The kernel's entry point, which Python replaces once it has optimized the kernel.
    parameters: Fixed[int]
    variables: Fixed[int]  # The allocation number of the module's first variable.
    interleaves: Fixed[int]  # Whether threads can alternate between one block barrier and the next.
    block_x: Fixed[int]
    block_y: Fixed[int]
    block_z: Fixed[int]
    grid_x: Fixed[int]
    grid_y: Fixed[int]
    grid_z: Fixed[int]
    cluster_x: Fixed[int]
    cluster_y: Fixed[int]
    cluster_z: Fixed[int]
    cluster_size: Fixed[int]
    is_explicit_cluster: int
    rank_shift: Fixed[int]  # Where a shared address has its block's rank, or 0 if no block reaches another's.
    has_products: int  # Whether the kernel has a `wgmma`.
    thread_count: int
    warp_count: int
    dynamic_shared: int
    shared_count: Fixed[int]
    max_locals: int
    stack_growth: int
    stack_limit: int
    has_narrow_acquires: int  # Whether the kernel has a fence or an acquire narrower than the GPU.
    order: Fixed[int]  # 0, or the number of another order of threads.
    is_cooperative: int
    allows_races: int
    capacity: int  # How many blocks may be resident at once.
    launch_number: int
    deadline: int  # When to return to Python, in nanoseconds.
    is_substituted: U8Array  # For each site, whether its uninitialized bytes read as `substitute_byte`.
    substitute_byte: int

    # Running blocks write these.
    next_block: int
    covered: Fixed[U8Array]  # For each basic block, whether a thread has entered it.
    is_logged: U8Array  # For each site, whether it is already in `uninitialized_loads`.
    uninitialized_loads: AccessEvent
    uninitialized_count: int
    changes: AccessEvent  # The first write that changed each read-only buffer.
    change_count: int
    logged_hazards: U8Array  # For each site, a mask of the hazards that are already in `hazards`.
    hazards: AccessEvent
    hazard_count: int
    is_started: U8Array  # In another order, a flag for each block.
    depends_on_order: int  # Whether another order of threads could change a value.


class RaceDetector(NativeStruct):
    """The race detector's logical time and happens-before graph. Shadow memory is in each `Allocation`."""

    floor: int  # Accesses before this time happen before everything.
    now: int
    ticks: Fixed[I64Array]  # The warp of each tick.
    completions: I64Array  # For each tick at which operations completed, the generation at that time.
    last_stamp: int
    launch_start: int
    warps_per_block: int

    clocks: VectorClock
    clock_count: int
    max_clocks: int
    searches: int
    to_visit: I64Array
    memo: ClockTableEntry  # Results of earlier searches of the clock graph.
    published: ClockTableEntry  # The clocks that atomic stores have released, by address.
    published_count: int
    generation: int  # Incrementing this empties both tables.

    # A watchpoint, set when a launch is rerun to find the source line of the earlier side of a race.
    watched_start: int
    watched_end: int
    watched_stamp: int
    watched_kind: int
    watch_hit: AccessEvent


class WorkerState(NativeStruct):
    """What one host core needs to run blocks: its scheduler's queues, and why it last returned to Python."""

    stack: int  # The scheduler's saved stack pointer. It comes first, as in `Thread`.
    launch: Fixed[LaunchState]
    detector: Fixed[RaceDetector]

    resident_count: int
    first_waiting: Block  # The queue of resident blocks that are spinning.
    last_waiting: Block
    free_blocks: Block
    all_blocks: Block
    running: Block
    progress: int  # Whether a store has changed memory since a block last yielded.
    stalls: int  # How many blocks in a row have yielded without progress.
    yields: int  # How many have yielded since a block last started or ended.
    # In another order: the random state, the next places to look for a block, and whether one is preempted.
    random: int
    block_cursor: int
    lowest_unstarted: int
    is_preempted: int
    signals: int  # Two signal sets: all signals, and the mask to restore.
    scratch: U8Array
    call_log: CallFrame  # Room for the calls of logged events, which is used in a circle.
    logged_calls: int

    # Asynchronous operations: the one being started, and the pools and free lists of their structs.
    starting: AsyncOperation
    operations: AsyncOperation
    operation_count: int
    free_operations: AsyncOperation
    async_accesses: AsyncAccess
    async_access_count: int
    free_accesses: AsyncAccess
    agent: Thread  # Stands in for the hardware that completes an operation. It has its own warp and clock.

    exit_reason: int
    paused: Thread  # The thread that returned to Python, and that runs first on resuming.
    event: AccessEvent
    detail: int  # A second value, whose meaning depends on `exit_reason`.
    misuse: int
    service_result: int
    last_yield: AccessEvent  # Where a spinning thread last yielded, for a timeout's finding.
