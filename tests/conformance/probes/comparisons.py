"""Comparisons and selections."""

from tests.conformance.rowwise import probes

ORDERED = "eq,ne,lt,le,gt,ge"
FLOAT = f"<{ORDERED},equ,neu,ltu,leu,gtu,geu,num,nan>"
ANY = "<b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64>"
TESTS = (
    ("<eq,ne>", "<b16,b32,b64>"),
    (f"<{ORDERED}>", "<s16,s32,s64>"),
    (f"<{ORDERED},lo,ls,hi,hs>", "<u16,u32,u64>"),
    (FLOAT, "<f32,f64>"),
)

PLAIN = probes(
    *(f"setp.{tests}.{types} x:pred|y:pred, a:T, b:T" for tests, types in TESTS),
    *(f"set.{tests}.<u32,s32,f32,f16,bf16>.{types} x:D, a:T, b:T" for tests, types in TESTS),
    f"setp.{FLOAT}<.ftz.f32,.f16,.ftz.f16,.bf16> x:pred, a:T, b:T",
    f"setp.{FLOAT}<.f16x2,.ftz.f16x2,.bf16x2> x:pred|y:pred, a:T, b:T",
    f"set.{FLOAT}.ftz.<u32,s32,f32,f16>.f32 x:D, a:T, b:T",
    f"set.{FLOAT}<,.ftz>.<<f16,u16,s16,u32,s32>.f16,<f16x2,u32,s32>.f16x2> x:D, a:T, b:T",
    f"set.{FLOAT}.<bf16.f16,<bf16,u16,s16,u32,s32>.bf16,<bf16x2,u32,s32>.bf16x2> x:D, a:T, b:T",
    max_rows=100,
)

COMBINED = probes(
    "setp.<lt,ne>.<and,or,xor>.<s32,u64,f32,f16x2,bf16x2> x:pred|y:pred, a:T, b:T, <,!>c:pred",
    "setp.lt.<and,or,xor>.<f16,bf16> x:pred, a:T, b:T, c:pred",
    "set.gt.<and,or,xor>.<u32.s32,f32.f64,f16.f16,f16x2.f16x2,s32.bf16x2> x:D, a:T, b:T, <,!>c:pred",
    f"selp.{ANY} x:T, a:T, b:T, c:pred",
    f"slct.{ANY}.<s32,f32> x:D, a:D, b:D, c:T",
    f"slct.ftz.{ANY}.f32 x:D, a:D, b:D, c:T",
    max_rows=216,
)

PROBES = PLAIN + COMBINED
