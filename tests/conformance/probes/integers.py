"""Integer, bit and carry instructions."""

from tests.conformance.rowwise import probes

INT = "<u16,s16,u32,s32,u64,s64>"
WORD = "<u32,s32,u64,s64>"
BITS = "<b16,b32,b64>"

ARITHMETIC = probes(
    f"<add,sub,mul.lo,mul.hi,div,rem,min,max>.{INT} x:T, a:T, b:T",
    "<add.sat.s32,sub.sat.s32,min.relu.s32,max.relu.s32> x:T, a:T, b:T",
    "<add,min,max>.<u16x2,s16x2> x:T, a:T, b:T",
    "<min,max>.relu.s16x2 x:T, a:T, b:T",
    "mul.wide.<u16,s16,u32,s32> x:W, a:T, b:T",
    "mad.wide.<u16,s16,u32,s32> x:W, a:T, b:T, c:W",
    f"<mad.lo,mad.hi,sad>.{INT} x:T, a:T, b:T, c:T",
    "<mad.hi.sat.s32,mad24.hi.sat.s32> x:T, a:T, b:T, c:T",
    "mul24.<lo,hi>.<u32,s32> x:T, a:T, b:T",
    "mad24.<lo,hi>.<u32,s32> x:T, a:T, b:T, c:T",
    "<abs,neg>.<s16,s32,s64> x:T, a:T",
    "<dp4a,dp2a.lo,dp2a.hi>.<u32,s32>.<u32,s32> x:T, a:T, b:T, c:T",
    f"<div,rem>.{INT} x:T, a:T, <7,-1>",
    max_rows=343,
)

BIT = probes(
    "<and,or,xor>.<pred,b16,b32,b64> x:T, a:T, b:T",
    "not.<pred,b16,b32,b64> x:T, a:T",
    "<and,or,xor>.pred x:T, !a:T, b:T",
    f"cnot.{BITS} x:T, a:T",
    f"<shl.{BITS},shr.{BITS},shr.{INT}> x:T, a:T, b:count",
    "shf.<l,r>.<clamp,wrap>.b32 x:T, a:T, b:T, c:count",
    "<popc,clz>.<b32,b64> x:u32, a:T",
    "brev.<b32,b64> x:T, a:T",
    f"bfind<,.shiftamt>.{WORD} x:u32, a:T",
    f"bfe.{WORD} x:T, a:T, b:count, c:count",
    "bfi.<b32,b64> x:T, a:T, b:T, c:count, d:count",
    "szext.<clamp,wrap>.<u32,s32> x:T, a:T, b:count",
    "bmsk.<clamp,wrap>.b32 x:T, a:count, b:count",
    "fns.b32 x:T, a:T, b:lane, c:offset",
    "prmt.b32<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16> x:T, a:T, b:T, c:T",
    "lop3.b32 x:T, a:T, b:T, c:T, <0,0x1a,0x80,0x96,0xca,0xe8,0xfe,0xff>",
    "lop3.<or,and>.b32 x:T|y:pred, a:T, b:T, c:T, 0x6a, d:pred",
    max_rows=512,
)

# The flag is set from an operand first, by an addition or a subtraction, and read by either afterwards.
CARRY = probes(
    f"<add,sub>.cc.{WORD} x:T, a:T, b:T; <addc,subc>.u32 y:u32, 0, 0",
    f"mad.<lo,hi>.cc.{WORD} x:T, a:T, b:T, c:T; addc.u32 y:u32, 0, 0",
    *(
        f"{setter}; <addc,subc><,.cc>.{WORD} x:T, a:T, b:T; addc.u32 y:u32, 0, 0"
        for setter in ("add.cc.u32 %t_32, c:few, -1", "sub.cc.u32 %t_32, 0, c:few")
    ),
    f"add.cc.u32 %t_32, d:few, -1; madc.<lo,hi><,.cc>.{WORD} x:T, a:T, b:T, c:T; addc.u32 y:u32, 0, 0",
    max_rows=256,
)

PROBES = ARITHMETIC + BIT + CARRY
