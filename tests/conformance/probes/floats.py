"""Floating-point arithmetic, from 16 to 64 bits."""

from tests.conformance.rowwise import probes

ROUND = "<.rn,.rz,.rm,.rp>"
MAYBE_ROUND = "<,.rn,.rz,.rm,.rp>"
HALF = "<f16,f16x2>"
BRAIN = "<bf16,bf16x2>"
SELECT = "<,.NaN><,.xorsign.abs>"

EXACT = probes(
    f"<add,sub,mul>{MAYBE_ROUND}<<,.ftz><,.sat>.f32,.f64> x:T, a:T, b:T",
    f"<add,sub,mul><,.rn><<,.ftz><,.sat>.{HALF},.{BRAIN}> x:T, a:T, b:T",
    f"div{ROUND}<.f32,.ftz.f32,.f64> x:T, a:T, b:T",
    f"<rcp,sqrt>{ROUND}<.f32,.ftz.f32,.f64> x:T, a:T",
    f"<abs,neg><<,.ftz>.<f32,f16,f16x2>,.f64,.{BRAIN}> x:T, a:T",
    f"<min,max><<,.ftz>{SELECT}.<f32,f16,f16x2>,{SELECT}.{BRAIN},.f64> x:T, a:T, b:T",
    "<add,mul,div.rn>.<f32,f64> x:T, a:T, <0.1,-2.0,0f3DCCCCCD,0d3FB999999999999A>",
    "copysign.<f32,f64> x:T, a:T, b:T",
    "testp.<finite,infinite,number,notanumber,normal,subnormal>.<f32,f64> x:pred, a:T",
) + probes(
    f"<fma,mad>{ROUND}<<,.ftz><,.sat>.f32,.f64> x:T, a:T, b:T, c:T",
    f"fma.rn<,.ftz><,.sat,.relu>.{HALF} x:T, a:T, b:T, c:T",
    f"fma.rn<,.relu>.{BRAIN} x:T, a:T, b:T, c:T",
    max_rows=1024,
)


def products_and_sums(kind, product, c):
    """The assembler fuses a product with the sum that uses it, unless either names its rounding."""
    sums = (f"<add,sub>.{kind} x:T, {product}, {c}", f"sub.{kind} x:T, {c}, {product}")
    return probes(*(f"mul<,.rn>.{kind} {product}, a:T, b:T; {use}" for use in sums), max_rows=343)


FUSED = [
    *products_and_sums("f32", "%t_32", "c:T"),
    *products_and_sums("f64", "%t_64", "c:finite64"),
    *products_and_sums("f16", "%t_16", "c:T"),
    *products_and_sums("bf16", "%t_16", "c:T"),
    *products_and_sums("f16x2", "%t_32", "c:T"),
]

APPROXIMATE = probes(
    "<rcp,sqrt,rsqrt,sin,cos,lg2,ex2>.approx<,.ftz>.f32 x:T, a:T",
    "<rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz>.f64 x:T, a:T",
    "tanh.approx.<f32,f16,f16x2,bf16,bf16x2> x:T, a:T",
    f"ex2.approx<.{HALF},.ftz.{BRAIN}> x:T, a:T",
    "div.<approx,full><,.ftz>.f32 x:T, a:T, b:T",
    "div.<approx,full>.f32 x:T, a:T, <0f3FADE972,0f3F3D25FE,0f401B6E00,3.0>",
    max_rows=2048,
)

PROBES = EXACT + FUSED + APPROXIMATE
