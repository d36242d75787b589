"""`mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`."""

import re

from tests.conformance.rowwise import expand
from tests.conformance.warpwise import FLOATS, PART, WarpProbe

BITS = {"b1": 1, "s4": 4, "u4": 4, "s8": 8, "u8": 8, "s32": 32} | {
    name: form.bits for name, form in FLOATS.items()
}
LAYOUT = "<.row,.col>"
SHAPES = "<.m16n16k16,.m32n8k16,.m8n32k16>"


class Fragment:
    """The registers that hold one of A, B, C and D."""

    def __init__(self, role, kind, count):
        self.size = 8 if kind == "f64" else 4
        self.offset = PART * "abc".find(role)
        self.names = [f"%{role.upper() if kind == 'f64' else role}{n}" for n in range(count)]
        self.bytes = 32 * self.size * count

    def __str__(self):
        return "{" + ", ".join(self.names) + "}"

    def load(self):
        at = [f"[%in{self.size}+{self.offset + 32 * self.size * n}]" for n in range(len(self.names))]
        return [
            f"ld.global.b{8 * self.size} {name}, {where}" for name, where in zip(self.names, at, strict=True)
        ]

    def store(self):
        at = [f"[%out{self.size}+{32 * self.size * n}]" for n in range(len(self.names))]
        return [
            f"st.global.b{8 * self.size} {where}, {name}" for name, where in zip(self.names, at, strict=True)
        ]


def extent(instruction, role):
    m, n, k = map(int, re.search(r"m(\d+)n(\d+)k(\d+)", instruction).groups())
    return {"a": (m, k), "b": (k, n)}.get(role, (m, n))


def fragment(instruction, role, kind):
    rows, columns = extent(instruction, role)
    copies = 4 if ".m8n8k4." in instruction and kind != "f64" else 1
    count = copies * rows * columns * BITS[kind] // 32 // max(32, BITS[kind])
    if instruction.startswith("wmma") and kind == "f16" and role in "ab":
        count = 8
    return Fragment(role, kind, count)


def kinds_in(instruction):
    return [word for word in instruction.split(".") if word in BITS]


def product(instruction):
    kinds = kinds_in(instruction)
    kinds = dict(zip("dabc", kinds if len(kinds) == 4 else (kinds[0], "f16", "f16", kinds[1]), strict=True))
    d, a, b, c = (fragment(instruction, role, kind) for role, kind in kinds.items())
    code = [*a.load(), *b.load(), *c.load(), f"{instruction} {d}, {a}, {b}, {c}", *d.store()]
    thorough = kinds["a"] in FLOATS and instruction.startswith("mma")
    return WarpProbe(
        instruction, ";\n".join(code), tuple(kinds[role] for role in "abc"), d.bytes, 9 if thorough else 2
    )


def transfer(instruction, padded):
    """A `wmma.load` or `wmma.store`, with no stride or with 16 bytes between rows."""
    role, (kind,) = instruction.split(".")[2], kinds_in(instruction)
    rows, columns = extent(instruction, role)
    lines, length = (rows, columns) if ".row" in instruction else (columns, rows)
    stride = length + padded * 128 // BITS[kind]
    suffix = f", {stride}" if padded else ""
    if role == "d":
        registers = fragment(instruction, "c", kind)
        code, size = (
            [*registers.load(), f"{instruction} [%out], {registers}{suffix}"],
            lines * stride * BITS[kind] // 8,
        )
    else:
        registers = fragment(instruction, role, kind)
        code, size = [f"{instruction} {registers}, [%in]{suffix}", *registers.store()], registers.bytes
    return WarpProbe(instruction + suffix, ";\n".join(code), ("u8",) * 3, size, 2 if BITS[kind] == 8 else 1)


def shared_transfer(instruction):
    """An `ldmatrix` or `stmatrix` whose rows lie out of order."""
    registers = Fragment("a", "f16", int(re.search(r"\.x(\d)", instruction)[1]))
    code = [
        "ld.global.v4.b32 {%b0, %b1, %b2, %b3}, [%in16+2048]; mad.lo.u32 %c0, %lane, 16, %tile",
        "st.shared.v4.b32 [%c0], {%b0, %b1, %b2, %b3}; bar.sync 0",
        "mul.lo.u32 %at, %lane, 5; and.b32 %at, %at, 31; mad.lo.u32 %at, %at, 16, %tile",
        "cvt.u64.u32 %wide, %at; cvta.shared.u64 %wide, %wide",
    ]
    address = "[%at]" if ".shared" in instruction else "[%wide]"
    if instruction.startswith("ld"):
        code += [f"{instruction} {registers}, {address}", *registers.store()]
    else:
        code += [*registers.load(), f"{instruction} {address}, {registers}; bar.sync 0"]
        code += [
            "ld.shared.v4.b32 {%b0, %b1, %b2, %b3}, [%c0]; st.global.v4.b32 [%out16], {%b0, %b1, %b2, %b3}"
        ]
    return WarpProbe(instruction, ";\n".join(code), ("u8",) * 3, 512, 1)


def spellings(*patterns):
    return [text for pattern in patterns for text in expand(pattern)]


PRODUCTS = spellings(
    "mma.sync.aligned<.m16n8k8,.m16n8k16>.row.col<.f16.f16.f16.f16,.f32.f16.f16.f32,.f32.bf16.bf16.f32>",
    f"mma.sync.aligned.m8n8k4{LAYOUT}{LAYOUT}<.f16.f16.f16.f16,.f32.f16.f16.f32>",
    "mma.sync.aligned<.m16n8k4,.m16n8k8>.row.col.f32.tf32.tf32.f32",
    "mma.sync.aligned<.m8n8k4,.m16n8k4,.m16n8k8,.m16n8k16>.row.col<,.rn,.rz,.rm,.rp>.f64.f64.f64.f64",
    "mma.sync.aligned<.m16n8k16,.m16n8k32>.row.col<.f32<.e4m3,.e5m2><.e4m3,.e5m2>.f32,.f16<.e4m3,.e5m2><.e4m3,.e5m2>.f16>",
    "mma.sync.aligned<.m8n8k16,.m16n8k16,.m16n8k32>.row.col<,.satfinite>.s32<.s8,.u8><.s8,.u8>.s32",
    "mma.sync.aligned<.m8n8k32,.m16n8k32,.m16n8k64>.row.col<,.satfinite>.s32<.s4,.u4><.s4,.u4>.s32",
    "mma.sync.aligned<.m8n8k128,.m16n8k128,.m16n8k256>.row.col.s32.b1.b1.s32<.and,.xor>.popc",
    f"wmma.mma.sync.aligned{LAYOUT}{LAYOUT}{SHAPES}<<.f16,.f32><.f16,.f32>,.f32.bf16.bf16.f32>",
    f"wmma.mma.sync.aligned{LAYOUT}{LAYOUT}{SHAPES}.s32<.s8.s8,.u8.u8>.s32<,.satfinite>",
    f"wmma.mma.sync.aligned{LAYOUT}{LAYOUT}.m16n16k8.f32.tf32.tf32.f32",
    f"wmma.mma.sync.aligned{LAYOUT}{LAYOUT}.m8n8k4<,.rn,.rz,.rm,.rp>.f64.f64.f64.f64",
    "wmma.mma.sync.aligned.row.col.m8n8k32.s32<.s4.s4,.u4.u4>.s32<,.satfinite>",
    "wmma.mma<.and,.xor>.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
)
TRANSFERS = spellings(
    f"wmma.load<.a,.b>.sync.aligned{LAYOUT}<{SHAPES}.global<.f16,.bf16,.s8,.u8>,.m16n16k8.global.tf32,.m8n8k4.global.f64>",
    "wmma.load<.a.sync.aligned.row,.b.sync.aligned.col><.m8n8k32.global<.s4,.u4>,.m8n8k128.global.b1>",
    f"wmma<.load.c,.store.d>.sync.aligned{LAYOUT}{SHAPES}.global<.f16,.f32,.s32>",
    f"wmma<.load.c,.store.d>.sync.aligned{LAYOUT}<.m16n16k8.global.f32,.m8n8k4.global.f64,<.m8n8k32,.m8n8k128>.global.s32>",
)
TRANSPOSE = "movmatrix.sync.aligned.m8n8.trans.b16"

PROBES = [
    *map(product, sorted(PRODUCTS, key=lambda text: re.sub(r"\.row|\.col", "", text))),
    *(transfer(instruction, padded) for instruction in TRANSFERS for padded in (False, True)),
    *map(shared_transfer, spellings("<ld,st>matrix.sync.aligned.m8n8<.x1,.x2,.x4><,.trans><,.shared>.b16")),
    WarpProbe(
        TRANSPOSE,
        f"ld.global.b32 %a0, [%in4]; {TRANSPOSE} %d0, %a0; st.global.b32 [%out4], %d0",
        ("u8",) * 3,
        128,
        1,
    ),
]
