"""The scalar and SIMD video instructions."""

from tests.conformance.rowwise import probes

SIGN = "<.u32,.s32>"
OPERATION = "<vadd,vsub,vabsdiff,vmin,vmax>"
TEST = "<.eq,.ne,.lt,.le,.gt,.ge>"
SIMD = "<vadd,vsub,vavrg,vabsdiff,vmin,vmax>"
TWO = "x:b32, a:b32, b:b32"

SCALAR = probes(
    f"{OPERATION}{SIGN}{SIGN}{SIGN}<,.sat> {TWO}",
    f"{OPERATION}{SIGN}{SIGN}{SIGN}<,.sat><.add,.min,.max> {TWO}, c:b32",
    f"{OPERATION}{SIGN}.s32.u32<,.sat> x:b32<.b0,.b2,.h1>, a:b32.b1, b:b32.h1, c:b32",
    f"{OPERATION}{SIGN}.u32.s32<,.sat> x:b32<.b3,.h0,.h1>, a:b32, b:b32.b3, c:b32",
    f"<vshl,vshr>{SIGN}{SIGN}.u32<,.sat><.clamp,.wrap> x:b32, a:b32<,.h1>, b:count",
    f"<vshl,vshr>{SIGN}{SIGN}.u32<,.sat><.clamp,.wrap><.add,.min,.max> x:b32, a:b32, b:count, c:b32",
    f"<vshl,vshr>{SIGN}{SIGN}.u32<,.sat>.clamp x:b32<.b1,.h0,.h1>, a:b32<,.b2>, b:count.b0, c:b32",
    f"vset{SIGN}{SIGN}{TEST} {TWO}",
    f"vset{SIGN}{SIGN}{TEST}<.add,.min,.max> {TWO}, c:b32",
    f"vset{SIGN}{SIGN}.lt x:b32<.b1,.h1>, a:b32.b3, b:b32.h0, c:b32",
    f"vmad{SIGN}{SIGN}{SIGN}<,.po><,.sat><,.shr7,.shr15> {TWO}, c:b32",
    *(
        f"vmad{SIGN}{SIGN}{SIGN}<,.sat><,.shr7> x:b32, {operands}"
        for operands in (
            "-a:b32, b:b32, c:b32",
            "a:b32, b:b32, -c:b32",
            "-a:b32.h1, -b:b32.b0, c:b32",
            "a:b32.b2, -b:b32.h0, c:b32",
        )
    ),
    max_rows=125,
)

PACKED = probes(
    f"{SIMD}<2,4>{SIGN}{SIGN}{SIGN}<,.sat,.add> {TWO}, c:b32",
    f"vset<2,4>{SIGN}{SIGN}{TEST}<,.add> {TWO}, c:b32",
    f"<{SIMD}2.s32.s32.u32<,.sat,.add>,vset2.s32.u32.lt<,.add>> x:b32<.h0,.h1>, a:b32.h21, b:b32.h03, c:b32",
    f"<{SIMD}4.u32.u32.s32<,.sat,.add>,vset4.u32.s32.ge<,.add>> "
    "x:b32<.b20,.b310>, a:b32.b0527, b:b32.b6611, c:b32",
    max_rows=125,
)

PROBES = SCALAR + PACKED
