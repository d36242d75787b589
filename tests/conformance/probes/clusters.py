"""Clusters of four blocks: their registers, their barrier and their distributed shared memory."""

from functools import partial

from tests.conformance.blockwise import BlockProbe
from tests.conformance.probes.bulk_copies import (
    ON_BARRIER,
    SHOW,
    SHOWN,
    TILE,
    WAIT,
    counting_inputs,
    expect,
    reduction_inputs,
    tensor_of,
)
from tests.conformance.probes.matrices import spellings

BLOCKS = 4
SYNC = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned"
# In the next block of the ring, %r1 is the tile, %r2 this thread's 16 bytes of it, and %r3 the mbarrier.
NEXT = (
    "mov.b32 %r7, 0; add.u32 %r0, %rank, 1; and.b32 %r0, %r0, 3; mapa.shared::cluster.u32 %r1, %tile, %r0; "
    "mapa.shared::cluster.u32 %r2, %tile16, %r0; mapa.shared::cluster.u32 %r3, %bar, %r0"
)
GENERIC = "cvt.u64.u32 %w0, %tile16; cvta.shared.u64 %w0, %w0; mapa.u64 %w1, %w0, %r0"
OWN_WORDS = (
    "ld.shared.v4.b32 {%a0, %a1, %a2, %a3}, [%tile16]; mov.b64 %w2, {%a0, %a1}; mov.b64 %w3, {%a2, %a3}"
)


def probe(code, kind="", tensor=None):
    inputs = partial(reduction_inputs, kind, BLOCKS) if kind else partial(counting_inputs, BLOCKS)
    return BlockProbe(code, f"{NEXT}; {code}; {SYNC}; {SHOW}", inputs, TILE, SHOWN, BLOCKS, tensor)


def asynchronous(instruction, size, value):
    copy = f"{instruction} [%r2+2048], {value}, [%r3]"
    return probe(f"{OWN_WORDS}; {expect(128 * size)}; {copy}; {WAIT}")


REGISTERS = spellings(
    "mov.u32 %r7, %<cluster_<,n>ctarank,cluster_<,n>ctaid.<x,y>>",
    "mov.pred %p0, %is_explicit_cluster; selp.b32 %r7, 1, 0, %p0",
    "getctarank.shared::cluster.u32 %r7, <%tile,%r2>",
    f"{GENERIC}; getctarank.u64 %r7, <%w0,%w1>",
    f"{GENERIC}; isspacep.<shared,shared::cta,shared::cluster,global> %p0, <%w0,%w1>; "
    "selp.b32 %r7, 1, 0, %p0",
    "mapa.shared::cluster.u32 %r4, %r1, %rank; sub.u32 %r7, %r4, %tile",
)
ACCESSES = spellings(
    "ld.shared::cluster.b32 %r7, [%r2+4]",
    "st.shared::cluster.v2.b32 [%r2], {%rank, %thread}",
    f"{GENERIC}; ld.b32 %r7, [%w1]; st.b32 [%w1+8], %rank",
    f"{GENERIC}; cvta.to.shared::cluster.u64 %w1, %w1; cvta.shared::cluster.u64 %w1, %w1; ld.b32 %r7, [%w1]",
    "atom.relaxed.cluster.shared::cluster.<add,max>.u32 %r7, [%r2], %thread",
    "red.relaxed.cluster.shared::cluster.add.f32 [%r2], 1.0",
    "barrier.cluster.arrive<,.release,.relaxed>; barrier.cluster.wait<,.acquire>",
    f"@%leader mbarrier.arrive<,.release.cluster>.shared::cluster.b64 _, [%r3]; {WAIT}",
    "@%leader mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%r3], 32; "
    f"@%leader mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%r3], 32; {WAIT}",
    f"{expect(512)}; @%leader cp.async.bulk.shared::cluster.shared::cta.{ON_BARRIER} "
    f"[%r1+2064], [%tile+16], 512, [%r3]; {WAIT}",
    f"{expect(256)}; @%leader cp.async.bulk.shared::cluster.global.{ON_BARRIER} "
    f"[%r1+32], [%in+4096], 256, [%r3]; {WAIT}",
)
# Block 1 copies to the blocks 0, 2 and 3, and itself expects nothing.
MULTICAST = (
    "setp.eq.u32 %p0, %rank, 1; selp.b32 %r4, 0, 256, %p0; and.pred %p0, %p0, %leader; mov.b16 %mask, 13; "
    f"{expect('%r4')}; @%p0 cp.async.bulk{{}}.shared::cluster.global.{ON_BARRIER}.multicast::cluster "
    f"[%tile+128], {{}}, [%bar], %mask; {WAIT}"
)
STORE = f"st.async.weak.shared::cluster.{ON_BARRIER}"
UPDATES = spellings("add.<u32,s32,u64>", "<min,max>.<u32,s32>", "<inc,dec>.u32", "<and,or,xor>.b32")

PROBES = [
    *map(probe, REGISTERS + ACCESSES),
    probe(MULTICAST.format("", "[%in+4096], 256")),
    probe(
        MULTICAST.format(".tensor.2d", "[%maps, {8, 1}]"),
        tensor=tensor_of("u16", (8, 32), box=[8, 16], swizzle=32),
    ),
    *(asynchronous(f"{STORE}.{type}", 4, "%a1") for type in ("b32", "u32", "f32")),
    asynchronous(f"{STORE}.b64", 8, "%w3"),
    asynchronous(f"{STORE}.v2.b64", 16, "{%w3, %w2}"),
    asynchronous(f"{STORE}.v4.s32", 16, "{%a3, %a2, %a1, %a0}"),
    *(
        asynchronous(
            f"red.async.relaxed.cluster.shared::cluster.{ON_BARRIER}.{update}",
            *((8, "%w2") if "64" in update else (4, "%a0")),
        )
        for update in UPDATES
    ),
    *(
        probe(
            f"{expect(1024)}; "
            f"@%leader cp.reduce.async.bulk.shared::cluster.shared::cta.{ON_BARRIER}.{update} "
            f"[%r1+1024], [%tile], 1024, [%r3]; {WAIT}",
            update.split(".")[1],
        )
        for update in UPDATES
    ),
]
