"""Shuffles, votes, barriers and calls."""

from tests.conformance.rowwise import probes

ODD_LANES = "and.b32 %t_32, %thread, 1; setp.eq.u32 %t_1, %t_32, 0; @%t_1 bra DONE"

WARP = probes(
    "shfl.sync.<up,down,bfly,idx>.b32 x:T|y:pred, a:T, b:count, <0,31,0x1800,0x181f,0x101f,0x0c07>, -1",
    "vote.sync.<all,any,uni>.pred x:T, <,!>a:T, -1",
    "setp.<lt,ge>.u32 %u_1, a:few, 9; vote.sync.<all,any,uni>.pred x:pred, %u_1, -1",
    "vote.sync.ballot.b32 x:T, <,!>a:pred, -1",
    "match.any.sync.b32 x:b32, a:few, -1",
    "match.any.sync.b64 x:b32, a:T, -1",
    "match.all.sync.<b32,b64> x:b32|y:pred, a:T, -1",
    "and.b32 %t_32, a:b32, 0; match.all.sync.b32 x:b32|y:pred, %t_32, -1",
    "redux.sync.<<add,min,max>.<u32,s32>,<and,or,xor>.b32> x:T, a:T, -1",
    "bar.warp.sync -1; activemask.b32 x:b32; mov.b32 y:b32, a:b32",
    "elect.sync x:b32|y:pred, -1; mov.b32 %t_32, a:b32",
    f"{ODD_LANES}; shfl.sync.bfly.b32 x:T, a:T, 6, 31, 0xaaaaaaaa",
    f"{ODD_LANES}; vote.sync.ballot.b32 x:T, a:pred, 0xaaaaaaaa",
    f"{ODD_LANES}; match.any.sync.b32 x:T, a:few, 0xaaaaaaaa",
    f"{ODD_LANES}; redux.sync.add.u32 x:T, a:T, 0xaaaaaaaa",
    max_rows=100,
)

BLOCK = probes(
    "<bar,barrier>.red.popc.u32 x:T, 0, <,!>a:pred",
    "<bar,barrier>.red.<and,or>.pred x:T, 0, <,!>a:T",
    "setp.<lt,ge>.u32 %u_1, a:few, 9; bar.red.<and,or>.pred x:pred, 1, 64, %u_1",
    *(
        f"st.shared.b32 [%shared], a:b32; {barrier}; mov.u32 %t_32, shared_cells; "
        "xor.b32 %u_32, %thread, 63; mad.lo.u32 %t_32, %u_32, 16, %t_32; ld.shared.b32 x:b32, [%t_32]"
        for barrier in ("bar.sync 0", "bar.sync 3, 64", "barrier.sync 0", "barrier.sync.aligned 1")
    ),
    max_rows=100,
)

ARRIVE = "mbarrier.arrive.shared.b64 %t_64, [%shared]"
MEMORY_BARRIERS = probes(
    *(
        f"mbarrier.init.shared.b64 [%shared], <1,2,3>; {steps}; "
        "mov.b32 y:b32, a:b32; mbarrier.inval.shared.b64 [%shared]"
        for steps in (
            f"{ARRIVE}; mbarrier.test_wait.shared.b64 x:pred, [%shared], %t_64",
            f"{ARRIVE}; {ARRIVE}; mbarrier.test_wait.parity.shared.b64 x:pred, [%shared], <0,1>",
        )
    ),
    "mbarrier.init.shared.b64 [%shared], 9; mbarrier.arrive.noComplete.shared.b64 %t_64, [%shared], 2; "
    "mbarrier.pending_count.b64 x:b32, %t_64; mov.b32 y:b32, a:b32",
    max_rows=1,
)

ARGUMENTS = ".param .b64 p; .param .b32 q; .param .b64 r; st.param.b64 [p], a:b64; st.param.b32 [q], b:b32"
CALLS = probes(
    f"{ARGUMENTS}; call<,.uni> (r), mix, (p, q); ld.param.b64 x:b64, [r]",
    f"{ARGUMENTS}; mov.u64 %t_64, mix; "
    "shape: .callprototype (.param .b64 _) _ (.param .b64 _, .param .b32 _); "
    "call (r), %t_64, (p, q), shape; ld.param.b64 x:b64, [r]",
    ".param .b32 p; .param .b32 r; st.param.b32 [p], a:few; "
    "call (r), factorial, (p); ld.param.b32 x:b32, [r]",
    "targets: .branchtargets A, B, B, A; brx.idx a:few, targets; "
    "A: add.u32 x:b32, x:b32, 5; B: add.u32 x:b32, x:b32, 2",
    max_rows=27,
)

PROBES = WARP + BLOCK + MEMORY_BARRIERS + CALLS
