"""`wgmma`: each type, shape and operand form, and the layouts of its matrices in shared memory."""

import re
from functools import partial

import numpy as np

from tests.conformance.blockwise import THREADS, BlockProbe
from tests.conformance.probes.matrices import kinds_in, spellings
from tests.conformance.warpwise import FLOATS, metadata, trials_of

# The input of a trial: A and B in shared memory, and then A, C and the metadata for the registers.
B_START, TILE = 10 << 10, 28 << 10
REGISTER = 4 * THREADS
A_REGISTERS, C_REGISTERS, METADATA = TILE, TILE + 4 * REGISTER, TILE + 8 * REGISTER
SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}


def inputs(kinds, trials):
    d, a, b = kinds
    parts = [
        trials_of(a, "a", B_START),
        trials_of(b, "b", TILE - B_START),
        trials_of(a, "a", 4 * REGISTER),
        trials_of(d, "c", 4 * REGISTER),
        metadata(a, REGISTER),
    ]
    return np.concatenate([part[:trials] for part in parts], axis=1)


def descriptor(register, start, leading=128, stride=256, swizzle=0, base=0):
    fields = leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | SWIZZLES[swizzle] << 62
    return (
        f"add.u32 %r0, %tile, {start}; bfe.u32 %r0, %r0, 4, 14; cvt.u64.u32 {register}, %r0; "
        f"or.b64 {register}, {register}, {fields:#x}"
    )


def product(instruction, trials=1, a=(), b=(), scales=(1, 1, 1), transposed=(0, 0), selector=0):
    """A probe of one `wgmma`. `a` and `b` are fields of descriptors. If `a` is None, A is in registers."""
    kinds, is_sparse = tuple(kinds_in(instruction)), ".sp." in instruction
    count = int(re.search(r"m64n(\d+)", instruction)[1]) // (4 if kinds[0] == "f16" else 2)
    b = b or (0, 128, 512 if is_sparse else 256)
    code = [descriptor("%w1", B_START + b[0], *b[1:]), descriptor("%w0", *(a or (0,)))]
    code += [f"ld.global.b32 %a{n}, [%in4+{A_REGISTERS + REGISTER * n}]" for n in range(4)]
    code += [f"ld.global.b32 %d{n}, [%in4+{C_REGISTERS + REGISTER * (n % 4)}]" for n in range(count)]
    code += [f"ld.global.b32 %r1, [%in4+{METADATA}]; setp.ne.u32 %p0, {scales[0]}, 0"]
    operands = ["{" + ", ".join(f"%d{n}" for n in range(count)) + "}"]
    operands += ["{%a0, %a1, %a2, %a3}" if a is None else "%w0", "%w1", *("%r1", selector) * is_sparse, "%p0"]
    operands += scales[1:] if kinds[1] in FLOATS else ()
    operands += transposed[a is None :] if kinds[1] in ("f16", "bf16") else ()
    code += ["wgmma.fence.sync.aligned", f"{instruction} {', '.join(map(str, operands))}"]
    code += ["wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"]
    code += [f"st.global.b32 [%out4+{REGISTER * n}], %d{n}" for n in range(count)]
    name = f"{instruction} a={a} b={b} scales={scales} transposed={transposed} selector={selector}"
    return BlockProbe(name, ";\n".join(code), partial(inputs, kinds, trials), TILE, REGISTER * count)


def forms(sparse, n):
    start = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.m64n{n}k"
    return spellings(
        f"{start}{16 << sparse}<.f16.f16.f16,.f32.f16.f16,.f32.bf16.bf16>",
        f"{start}{8 << sparse}.f32.tf32.tf32",
        f"{start}{32 << sparse}<.f16,.f32><.e4m3,.e5m2><.e4m3,.e5m2>",
        f"{start}{32 << sparse}<,.satfinite>.s32<.s8,.u8><.s8,.u8>",
        *[f"{start}256.s32.b1.b1.and.popc"] * (not sparse),
    )


def types():
    for sparse in (False, True):
        for form in forms(sparse, 8):
            is_float = kinds_in(form)[1] in FLOATS
            yield product(form, 9 if is_float else 2)
            yield product(form, a=None, scales=(1, -1, 1), selector=int(sparse and "k64" not in form))
            if re.search(r"f16$|tf32$|e4m3.e5m2$|s8.u8$|popc$", form):
                yield product(form, 9 if ".f16.f16.f16" in form else 1, scales=(0, 1, -1))


def layouts():
    """Each swizzle with K or with M and N contiguous, from starts inside a row and with base offsets."""
    dense, sparse = (forms(sparse, 16)[0] for sparse in (False, True))
    for form in (dense, sparse):
        for swizzle in SWIZZLES:
            for transposed in (0, 1):
                layout = (0, 2048 if transposed else 1024 + 128 * (not swizzle), 1024, swizzle)
                yield product(form, a=layout, b=layout, transposed=(transposed, transposed))
    for swizzle in (32, 64, 128):
        for start, base in dict.fromkeys(((16, 0), (swizzle - 16, 0), (384, 0), (384, 3), (0, 5))):
            for transposed in (0, 1):
                layout = (start, 2048, 1024, swizzle, base)
                yield product(dense, a=None, b=layout, transposed=(0, transposed))
        wide = (0, 1024, 8192, swizzle)
        yield product(forms(False, 128)[2], b=wide, transposed=(0, 1))
    for form in (form for sparse in (False, True) for form in forms(sparse, 16)[3::9]):
        yield product(form, a=(32, 16, 1024, 128), b=(64, 16, 1024, 128))


def shapes():
    yield from (product(forms(False, n)[1], 2 if n > 40 else 1) for n in (24, 48, 104, 256))
    yield from (product(form) for form in forms(False, 208)[::6] + forms(True, 192)[::6])


PROBES = [*types(), *layouts(), *shapes()]
