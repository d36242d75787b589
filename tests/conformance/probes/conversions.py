"""Every `cvt`."""

from tests.conformance.rowwise import probes

INTEGERS = ("u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64")
INT = f"<{','.join(INTEGERS)}>"
WIDE_INT = f"<{','.join(INTEGERS[2:])}>"
ROUND = "<.rn,.rz,.rm,.rp>"
WHOLE = "<.rni,.rzi,.rmi,.rpi>"


def can_overflow(to, source):
    if to[0] == source[0]:
        return int(to[1:]) < int(source[1:])
    return to[0] == "u" or int(to[1:]) <= int(source[1:])


UNARY = (
    f"cvt.{INT}.{INT}",
    *(f"cvt.sat.{to}.{source}" for to in INTEGERS for source in INTEGERS if can_overflow(to, source)),
    f"cvt{ROUND}<<,.sat>.<f16,f32,f64>,.ftz<,.sat>.f32>.{INT}",
    f"cvt{ROUND}.bf16.{WIDE_INT}",
    f"cvt{WHOLE}<<,.sat>.{INT}.<f16,f32,f64>,.ftz<,.sat>.{INT}.f32,.{WIDE_INT}.bf16>",
    f"cvt<,{WHOLE}><<,.sat>.<f16.f16,f32.f32,f64.f64>,.ftz<,.sat>.f32.f32,.bf16.bf16>",
    "cvt<<,.sat>.<f32.f16,f64.f16,f64.f32>,.ftz<,.sat>.<f32.f16,f64.f32>>",
    f"cvt<,{ROUND}><<,.ftz>.f32,.f64>.bf16",
    f"cvt{ROUND}<<,.sat>.<f16.f32,f16.f64,f32.f64>,.ftz<,.sat>.<f16.f32,f32.f64>,<,.ftz>.bf16.f32,.bf16.f64>",
    f"cvt<,{ROUND}>.<bf16.f16,f16.bf16>",
    "cvt<.rn,.rz><.relu,.satfinite,.relu.satfinite>.<f16,bf16>.f32",
    "cvt<.rna<,.satfinite>,<.rn,.rz><,.relu>>.tf32.f32",
    "cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f16x2",
    "cvt.rn<,.relu>.f16x2.<e4m3x2,e5m2x2>",
)

PROBES = probes(
    *(f"{pattern} x:D, a:T" for pattern in UNARY),
    # A register may be wider than the type.
    "cvt.<u8,s8,u16,s16>.<s8,u16,s32> x:<b32,b64>, a:b64",
    "cvt.rzi.<u8,s8,s16,s32>.f32 x:b64, a:T",
    "cvt.<u8,s8>.s32 x:b16, a:T",
    max_rows=288,
) + probes(
    "cvt<.rn,.rz><,.relu><,.satfinite>.<f16x2,bf16x2>.f32 x:D, a:T, b:T",
    "cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f32 x:D, a:T, b:T",
    "cvt.pack.sat.<u16,s16>.s32 x:b32, a:s32, b:s32",
    "cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.s32.b32 x:b32, a:s32, b:s32, c:b32",
)
