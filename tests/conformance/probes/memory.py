"""Moves, loads, stores, atomics and copies."""

from tests.conformance.rowwise import probes
from tests.conformance.values import KINDS

CELLS = {".global": "[%global]", ".shared": "[%shared]", ".local": "[%local]"}
FILL = "st{space}.v2.b64 {cell}, {{a:b64, b:b64}}"
SHOW = "ld{space}.v2.b64 {{x:b64, y:b64}}, {cell}"

MOVES = probes(
    "mov.<pred,b16,u16,s16,b32,u32,s32,f32,b64,u64,s64,f64> x:T, a:T",
    "mov.b32 x:b32, {a:b16, b:b16}",
    "mov.b64 x:b64, {a:b32, b:b32}",
    "mov.b64 x:b64, {a:b16, b:b16, c:b16, d:b16}",
    "mov.b32 {x:b16, y:b16}, a:b32",
    "mov.b64 {x:b32, y:b32}, a:b64",
    "mov.b64 {x:b16, _, y:b16, _}, a:b64",
    "mov.b32 x:b32, a:b32; @<,!>b:pred add.u32 x:b32, x:b32, 1",
    "mov.u32 x:u32, a:u32; mov.u32 y:u32, %<laneid,lanemask_<eq,lt,le,gt,ge>,ntid.x>",
    max_rows=27,
)


def loads_and_stores(space, cell):
    fill, show = FILL.format(space=space, cell=cell), SHOW.format(space=space, cell=cell)
    inner = cell.replace("]", "+8]")
    return probes(
        f"{fill}; ld{space}.<b8,u8,s8,b16,u16,s16> x:<b16,b32,b64>, {inner}",
        f"{fill}; ld{space}.<b32,u32,s32> x:<b32,b64>, {inner}",
        f"{fill}; ld{space}.<f32,b64,u64,s64,f64> x:T, {inner}",
        f"{fill}; ld{space}.v2.<s8,u16,s32,f32,f64> {{x:T, y:T}}, {cell}",
        f"{fill}; ld{space}.v4.<u8,s16,u32> {{_, x:T, _, y:T}}, {cell}",
        f"{fill}; st{space}.<b8,s16,u32,b64> {inner}, c:b64; {show}",
        f"{fill}; st{space}.v2.<u8,u16,f32> {inner}, {{c:T, d:T}}; {show}",
        f"{fill}; st{space}.v4.<u8,u16,u32> {cell}, {{c:T, d:T, d:T, c:T}}; {show}",
        max_rows=1,
    )


GLOBAL_FILL, GLOBAL_SHOW = (text.format(space=".global", cell="[%global]") for text in (FILL, SHOW))
SHARED_FILL, SHARED_SHOW = (text.format(space=".shared", cell="[%shared]") for text in (FILL, SHOW))
GENERIC = {
    "global": "cvta.global.u64 %t_64, %global",
    "shared": "cvt.u64.u32 %t_64, %shared; cvta.shared.u64 %t_64, %t_64",
    "local": "cvta.local.u64 %t_64, %local",
}

ACCESSES = [probe for space, cell in CELLS.items() for probe in loads_and_stores(space, cell)] + probes(
    *(
        f"{address}; st.b64 [%t_64], a:b64; ld.s16 x:b32, [%t_64+2]; "
        "isspacep.<global,shared,local,const> y:pred, %t_64"
        for address in GENERIC.values()
    ),
    "ld.global<.nc,.ca,.cg,.cs,.lu,.cv,.L1::evict_last,.L2::128B>.u32 x:b32, [%row+8]; mov.b32 y:b32, a:b32",
    f"{GLOBAL_FILL}; ld<.volatile,.relaxed.gpu,.acquire.sys,.weak>.global.u32 x:b32, [%global+4]",
    f"{GLOBAL_FILL}; st<.volatile,.relaxed.cta,.release.gpu>.global.u32 [%global+4], 7; {GLOBAL_SHOW}",
    f"{GLOBAL_FILL}; <membar.<cta,gl,sys>,fence.<sc,acq_rel>.<cta,gpu,sys>>; {GLOBAL_SHOW}",
    f"{GLOBAL_FILL}; <prefetch.global.L2 [%row],prefetchu.L1 [%row],nanosleep.u32 1>; {GLOBAL_SHOW}",
    f"{GLOBAL_FILL}; <fence.proxy.async,griddepcontrol.<wait,launch_dependents>,pmevent 1>; {GLOBAL_SHOW}",
    f"{GLOBAL_FILL}; and.b64 %t_64, %row, -128; applypriority.global.L2::evict_normal [%t_64], 128; exit",
    "mov.u64 %t_64, constants; mad.wide.u32 %t_64, a:few, 8, %t_64; ld.const.<s8,u16,s32,b64> x:b64, [%t_64]",
    "mad.wide.s32 %t_64, %thread, -48, %row; ldu.global.u32 x:b32, [%t_64+56]; mov.b32 y:b32, a:b32",
    *(
        f"{SHARED_FILL}; cp.async.{copy}; {wait}; {SHARED_SHOW}"
        for copy in (
            "ca.shared.global [%shared], [%row+16], <4,8,16>",
            "cg.shared.global [%shared], [%row+16], 16",
            "ca.shared.global [%shared], [%row+16], 16, <0,5,16>",
            "cg.shared.global [%shared], [%row+16], 16, c:pred",
        )
        for wait in ("cp.async.wait_all", "cp.async.commit_group; cp.async.wait_group 0")
    ),
    max_rows=1,
)

UPDATES = {
    "and,or,xor": ("b32", "b64"),
    "add": ("u32", "s32", "u64", "f32", "f64"),
    "add.noftz": ("f16", "bf16", "f16x2", "bf16x2"),
    "min,max": ("u32", "s32", "u64", "s64"),
    "inc,dec": ("u32",),
}


def atomic(space, kind, instruction):
    cell, bits = CELLS[space], f"b{KINDS[kind].bits}"
    code = f"st{space}.{bits} {cell}, a:T; {instruction}; ld.volatile{space}.{bits} x:T, {cell}"
    return probes(code.replace(":T", f":{kind}"), max_rows=144)


def atomics(space):
    cell = CELLS[space]
    for updates, kinds in UPDATES.items():
        for kind in kinds:
            yield from atomic(space, kind, f"atom{space}.<{updates}>.{kind} y:T, {cell}, b:T")
            yield from atomic(space, kind, f"red{space}.<{updates}>.{kind} {cell}, b:T")
    for kind in ("b16", "b32", "b64"):
        yield from atomic(space, kind, f"atom{space}.cas.{kind} y:T, {cell}, b:T, c:T")
    for kind in ("b32", "b64"):
        yield from atomic(space, kind, f"atom{space}.exch.{kind} y:T, {cell}, b:T")


WIDE = (
    ".reg .b128 p, q, r; mov.b128 p, {a:b64, b:b64}; mov.b128 q, {b:b64, c:b64}; st.global.b128 [%global], p"
)
PAIR = "st.global.v2.b32 [%global], {a:T, b:T}"
WIDE_ATOMICS = probes(
    f"{WIDE}; atom.global.exch.b128 r, [%global], q; {GLOBAL_SHOW}",
    f"{WIDE}; atom.global.cas.b128 r, [%global], q, p; mov.b128 {{x:b64, y:b64}}, r",
    f"{WIDE}; atom.global.cas.b128 r, [%global], p, q; {GLOBAL_SHOW}",
    *(
        f"{PAIR}; red.global.{update}.v2.{kind} [%global], {{b:T, c:T}}; {GLOBAL_SHOW}".replace(
            ":T", f":{kind}"
        )
        for update, kind in (("add", "f32"), *(("<add,min,max>.noftz", kind) for kind in ("f16x2", "bf16x2")))
    ),
    max_rows=343,
)

ADDRESSES = probes(
    *(
        f"{address}; st.b32 [%t_64], a:b32; cvta.to.{space}.u64 %u_64, %t_64; ld.{space}.b32 x:b32, [%u_64]"
        for space, address in GENERIC.items()
    ),
    "stacksave.u64 %u_64; alloca.u64 %t_64, 24, 8; st.local.b64 [%t_64+16], a:b64; "
    "ld.local.b64 x:b64, [%t_64+16]; stackrestore.u64 %u_64",
    ".reg .v2 .b32 pair; mov.v2.b32 pair, {a:b32, b:b32}; mov.b32 x:b32, pair.y; mov.b32 y:b32, pair.x",
    "createpolicy.fractional.L2::evict_last.b64 %t_64, 1.0; "
    "ld.global.L2::cache_hint.u32 x:b32, [%row+8], %t_64; mov.b32 y:b32, a:b32",
    max_rows=1,
)

PROBES = [*MOVES, *ACCESSES, *ADDRESSES, *atomics(".global"), *atomics(".shared"), *WIDE_ATOMICS]
