"""Bulk copies and reductions, with and without a tensor map, and the mbarriers that count their bytes."""

from functools import partial
from math import prod

import numpy as np

from specrun.dtypes import SCALARS
from tests.conformance.blockwise import BlockProbe, Tensor
from tests.conformance.probes.matrices import spellings
from tests.conformance.values import KINDS, noise, rows

TILE = 4096
ON_BARRIER = "mbarrier::complete_tx::bytes"
WAIT = "call (%r7), wait, (%bar, 0)"
FINISH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0"
# The output has the tile, and then what each thread left in %r7.
SHOW = (
    "; ".join(
        f"ld.shared.v4.b32 {{%a0, %a1, %a2, %a3}}, [%tile16+{start}]; "
        f"st.global.v4.b32 [%out16+{start}], {{%a0, %a1, %a2, %a3}}"
        for start in (0, 2048)
    )
    + f"; st.global.b32 [%out4+{TILE}], %r7"
)
SHOWN = TILE + 512
POLICY = "createpolicy.fractional.L2::evict_first.b64 %w3, 1.0"


def counting(size, start=0):
    """Bytes that compress well, and in which each pair is different."""
    return (np.arange(size // 2) + start).astype("<u2").view(np.uint8)


def counting_inputs(blocks=1):
    return np.stack([counting(2 * TILE, 0x8000 + TILE * block) for block in range(blocks)])


def expect(size):
    return f"@%leader mbarrier.arrive.expect_tx.shared.b64 _, [%bar], {size}"


def probe(code, name="", **more):
    return BlockProbe(name or code, f"mov.b32 %r7, 0; {code}; {SHOW}", counting_inputs, TILE, SHOWN, **more)


def operands(kind):
    """The old and the new elements of a reduction, 1 KiB of each."""
    size = KINDS[kind].bits // 8
    pairs = np.resize(rows((kind, kind), 768 // size), (1024 // size, 2))
    return [pairs[:, side].astype(f"<u{size}").view(np.uint8) for side in (0, 1)]


def reduction_inputs(kind, blocks=1):
    old, new = operands(kind)
    return np.tile(np.concatenate([new, old, new, old]), (blocks, 1))


def reduction(update):
    instruction = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{update}"
    code = (
        f"@%leader cp.async.bulk.global.shared::cta.bulk_group [%out], [%tile+1024], 1024; {FINISH}; "
        f"@%leader {instruction} [%out], [%tile], 1024; {FINISH}"
    )
    return BlockProbe(instruction, code, partial(reduction_inputs, update.split(".")[-1]), TILE, 1024)


def tensor_of(type, shape, is_result=False, view="", **settings):
    content = counting(prod(shape) * SCALARS[type].size, 1).tobytes()
    return Tensor(type, shape, content, settings, view, is_result)


def coordinates(at):
    return "{" + ", ".join(map(str, reversed(at))) + "}"


def box_bytes(tensor):
    box = tensor.settings["box"]
    steps = tensor.settings.get("element_strides", [1] * len(box))
    return SCALARS[tensor.type].size * prod(
        -(-length // step) for length, step in zip(box, steps, strict=True)
    )


def named(instruction, tensor, *more):
    return f"{instruction} {tensor.type} {tensor.shape}{tensor.view} {tensor.settings} {more}"


def load(type, shape, at, offset=0, space="shared::cluster", **settings):
    tensor = tensor_of(type, shape, **settings)
    instruction = f"cp.async.bulk.tensor.{len(shape)}d.{space}.global.tile.{ON_BARRIER}"
    copy = f"@%leader {instruction} [%tile+{offset}], [%maps, {coordinates(at)}], [%bar]"
    code = f"{expect(box_bytes(tensor))}; {copy}; {WAIT}"
    return probe(code, named(instruction, tensor, at, offset), tensor=tensor)


def store(type, shape, at, offset=0, **settings):
    tensor = tensor_of(type, shape, is_result=True, **settings)
    instruction = f"cp.async.bulk.tensor.{len(shape)}d.global.shared::cta.bulk_group"
    code = f"@%leader {instruction} [%maps, {coordinates(at)}], [%tile+{offset}]; {FINISH}"
    return BlockProbe(named(instruction, tensor, at, offset), code, counting_inputs, TILE, 0, tensor=tensor)


def tensor_reduction(update, type):
    kind, size = type.replace("i", "s"), SCALARS[type].size
    shape = (8, 128 // size)
    tensor = Tensor(type, shape, operands(kind)[0].tobytes(), {"box": shape}, is_result=True)
    instruction = f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{update}.tile.bulk_group"
    code = f"@%leader {instruction} [%maps, {{0, 0}}], [%tile]; {FINISH}"
    return BlockProbe(f"{instruction} {type}", code, partial(reduction_inputs, kind), TILE, 0, tensor=tensor)


def replaced(element_type, size, *more):
    """A load through a tensor map that the kernel builds from zeros, over noise in its input."""
    replace = "@%leader tensormap.replace.tile.{}.shared::cta.b1024.b{} [%tile+2048], {}".format
    code = [
        "setp.lt.u32 %p0, %thread, 32; mad.lo.u32 %r0, %thread, 4, %tile; @%p0 st.shared.b32 [%r0+2048], 0",
        "bar.sync 0",
        replace("global_address", 64, "%in"),
        replace("rank", 32, 1),
        *(replace("box_dim", 32, axis) for axis in (f"0, {64 // size}", "1, 8")),
        *(replace("global_dim", 32, axis) for axis in (f"0, {48 // size}", "1, 7")),
        replace("global_stride", 64, "0, 256"),
        *(replace("element_stride", 32, axis) for axis in ("0, 1", "1, 1")),
        replace("elemtype", 32, element_type),
        *(replace(field, 32, 0) for field in ("interleave_layout", "swizzle_mode", "fill_mode")),
        *(replace(field, 32, value) for field, value in more),
        "bar.sync 0",
        "@%p0 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
        "[%maps], [%tile+2048], 128",
        "@%p0 fence.proxy.tensormap::generic.acquire.gpu [%maps], 128",
        "bar.sync 0; @%p0 st.shared.b32 [%r0+2048], 0",
        expect(512),
        f"@%leader cp.async.bulk.tensor.2d.shared::cluster.global.{ON_BARRIER} "
        "[%tile], [%maps, {0, 0}], [%bar]",
        f"{WAIT}; bar.sync 0; {SHOW}",
    ]
    name = f"tensormap.replace.tile.elemtype.shared::cta.b1024.b32 {element_type} {more}"
    return BlockProbe(name, ";\n".join(code), replaced_inputs, TILE, SHOWN)


def replaced_inputs():
    words = noise("tensor map", 256).view(np.uint32)
    edges = np.array(KINDS["f32"].edges, np.uint32)
    words.reshape(8, 64)[:6, :12] = np.resize(edges, (6, 12))
    words[:4] = 0x3F801000, 0x3F803000, 0x00001000, 0x7F7FF000
    return np.concatenate([words.view(np.uint8), counting(2048)])[None]


def state_of(code):
    """A probe of one thread's steps on a second mbarrier. Its result has the parity after each step."""
    steps = [
        f"{step}; mbarrier.test_wait.parity.shared.b64 %p0, [%bar+8], 0; shl.b32 %r7, %r7, 1; "
        "@%p0 add.u32 %r7, %r7, 1"
        for step in code.replace("BAR", "[%bar+8]").split(";")
    ]
    body = f"@!%leader ret; mov.b32 %r7, 0; mbarrier.init.shared.b64 [%bar+8], 2; {'; '.join(steps)}"
    return BlockProbe(code, f"{body}; st.global.b32 [%out], %r7", counting_inputs, TILE, 4)


PLAIN = [
    *(
        probe(f"{expect(1040)}; @%leader {copy} [%tile+48], [%in+4112], 1040, [%bar]; {WAIT}")
        for copy in spellings(f"cp.async.bulk.shared::<cta,cluster>.global.{ON_BARRIER}")
    ),
    probe(
        f"{POLICY}; @%leader cp.async.bulk.shared::cluster.global.{ON_BARRIER}.L2::cache_hint "
        f"[%tile], [%in+4096], 16, [%bar], %w3; {expect(16)}; {WAIT}"
    ),
    BlockProbe(
        "cp.async.bulk.global.shared::cta.bulk_group",
        "@%leader cp.async.bulk.global.shared::cta.bulk_group [%out+16], [%tile+32], 528; "
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0",
        counting_inputs,
        TILE,
        1024,
    ),
    *map(
        probe,
        spellings(
            "cp.async.bulk.prefetch.L2.global [%in], 64",
            "cp.async.bulk.prefetch.tensor.1d.L2.global.tile [%maps, {0}]",
            "prefetch.tensormap [%maps]",
            "<fence,membar>.proxy.alias",
            "fence.proxy.async<,.global,.shared::cta,.shared::cluster>",
            "fence.proxy.tensormap::generic.release.<cta,cluster,gpu,sys>",
            "fence.mbarrier_init.release.cluster",
            "fence<,.proxy.async::generic>.<acquire.sync_restrict::shared::cluster,"
            "release.sync_restrict::shared::cta>.cluster",
            "setmaxnreg.dec.sync.aligned.u32 40; bar.sync 0; setmaxnreg.inc.sync.aligned.u32 168",
            "mov.b64 %w0, 0x1000000000000000; createpolicy.cvt.L2.b64 %w3, %w0",
        ),
    ),
    *(
        probe(
            f"@%leader mbarrier.init.shared.b64 [%bar+8], 128; bar.sync 0; "
            "mad.wide.u32 %w0, %thread, 16, %in; "
            f"cp.async.cg.shared.global [%tile16], [%w0+4096], 16; {arrive}; add.u32 %r0, %bar, 8; "
            "call (%r7), wait, (%r0, 0)",
            arrive,
        )
        for arrive in (
            "cp.async.mbarrier.arrive.noinc.shared.b64 [%bar+8]",
            "cp.async.mbarrier.arrive.shared.b64 [%bar+8]; mbarrier.arrive.shared.b64 _, [%bar+8]",
        )
    ),
]

ARRIVE, EXPECT, COMPLETE = (
    "mbarrier.arrive.shared.b64 _, BAR",
    "mbarrier.expect_tx.relaxed.cta.shared.b64 BAR,",
    "mbarrier.complete_tx.relaxed.cta.shared.b64 BAR,",
)
COUNTS = map(
    state_of,
    (
        f"{EXPECT} 48;{ARRIVE};{ARRIVE};{COMPLETE} 16;{COMPLETE} 32;{ARRIVE};{ARRIVE}",
        f"{COMPLETE} 16;{ARRIVE};{ARRIVE};{EXPECT} 16;{ARRIVE}",
        f"{EXPECT} 16;{COMPLETE} 16;{ARRIVE};{ARRIVE}",
        f"{EXPECT} 16;{ARRIVE}, 2;{COMPLETE} 32;{EXPECT} 16",
        f"mbarrier.arrive.expect_tx.shared.b64 _, BAR, 1048575;{ARRIVE};{COMPLETE} 1048575",
        f"mbarrier.arrive.expect_tx.shared.b64 _, BAR, 0;{ARRIVE}",
        f"mbarrier.arrive_drop.expect_tx.shared.b64 _, BAR, 8;{ARRIVE};{COMPLETE} 8;{ARRIVE};{ARRIVE}",
    ),
)

REDUCTIONS = [
    *map(
        reduction,
        spellings(
            "add.<u32,s32,u64,f32,f64,noftz.f16,noftz.bf16>",
            "<min,max>.<u32,s32,u64,s64,f16,bf16>",
            "<inc,dec>.u32",
            "<and,or,xor>.<b32,b64>",
        ),
    ),
    *(
        tensor_reduction(*pair.split("."))
        for pair in spellings(
            "add.<u32,i32,u64,f32,f64,f16,bf16>",
            "<min,max>.<u32,i32,u64,i64,f16,bf16>",
            "<inc,dec>.u32",
            "<and,or,xor>.<u32,i32,u64>",
        )
    ),
]

# Each is a type, a shape, the coordinates of a box and the settings of the map.
BOXES = [
    ("u8", (100,), (16,), {"box": [32]}),
    ("f64", (5, 6), (3, 2), {"box": [4, 6]}),
    ("f16", (12, 40), (7, 24), {"box": [8, 32], "view": "[:, :37]"}),
    ("i32", (12, 16), (1, 4), {"box": [3, 8], "view": "[2::2, 4:]"}),
    ("u32", (3, 5, 8), (1, 3, 4), {"box": [3, 4, 8]}),
    ("bf16", (2, 3, 4, 16), (1, 1, 2, 8), {"box": [2, 2, 3, 16]}),
    ("u64", (2, 3, 2, 3, 4), (0, 2, 1, 1, 2), {"box": [2, 2, 2, 3, 4]}),
    ("u16", (4, 16), (9, 32), {"box": [4, 16]}),
    ("u16", (20, 16), (1, 0), {"box": [8, 16], "element_strides": [3, 1]}),
    ("u16", (6, 10, 8), (1, 5, 0), {"box": [4, 8, 8], "element_strides": [2, 2, 1]}),
    *(
        ("u16", (24, 72), (1, 8), {"box": [20, width // 2], "swizzle": swizzle, "offset": offset})
        for swizzle in (32, 64, 128)
        for width, offset in ((swizzle, 0), (swizzle, 384), (16, 0), (swizzle - 16, 128))
        if (swizzle, width, offset) != (32, 16, 128)
    ),
    ("f32", (3, 5, 32), (0, 0, 16), {"box": [3, 3, 32], "swizzle": 128}),
    ("u8", (128,), (16,), {"box": [64], "swizzle": 64, "offset": 128}),
]
TENSORS = [
    *(copy(type, shape, at, **settings) for copy in (load, store) for type, shape, at, settings in BOXES),
    *(load(type, (3, 8), (-1, -8), box=[5, 24], fill="nan") for type in ("f16", "bf16", "f32", "f64")),
    load("u16", (13,), (0,), box=[32]),
    load("u8", (3, 5, 32), (-1, -2, -16), box=[3, 4, 32]),
    load("u16", (20, 16), (-4, 0), box=[9, 16], element_strides=[3, 1]),
    load("u16", (8, 8), (0, 0), box=[8, 8], space="shared::cta"),
    *(replaced(code, size) for code, size in ((0, 1), (7, 4), (8, 4), (11, 4), (12, 4))),
    *(replaced(code, size, ("fill_mode", 1)) for code, size in ((6, 2), (8, 4), (9, 8), (10, 2), (11, 4))),
    replaced(1, 2, ("swizzle_mode", 2)),
]

PROBES = [*PLAIN, *COUNTS, *REDUCTIONS, *TENSORS]
