"""`mma.sp`, with each sparsity selector."""

from tests.conformance.probes.matrices import Fragment, fragment, kinds_in, spellings
from tests.conformance.warpwise import FLOATS, METADATA_OFFSET, WarpProbe

FORMS = spellings(
    "mma<.sp,.sp::ordered_metadata>.sync.aligned<"
    "<.m16n8k16,.m16n8k32>.row.col<.f16.f16.f16.f16,.f32.f16.f16.f32,.f32.bf16.bf16.f32>,"
    "<.m16n8k8,.m16n8k16>.row.col.f32.tf32.tf32.f32,"
    ".m16n8k64.row.col.f32<.e4m3,.e5m2><.e4m3,.e5m2>.f32,"
    "<.m16n8k32,.m16n8k64>.row.col<,.satfinite>.s32<.s8,.u8><.s8,.u8>.s32,"
    "<.m16n8k64,.m16n8k128>.row.col<,.satfinite>.s32<.s4,.u4><.s4,.u4>.s32>"
)


def products(instruction):
    kinds = dict(zip("dabc", kinds_in(instruction), strict=True))
    d, dense, b, c = (fragment(instruction, role, kind) for role, kind in kinds.items())
    a = Fragment("a", kinds["a"], len(dense.names) // 2)
    is_thorough = "ordered" not in instruction
    selectors = (8 if kinds["a"] in ("f16", "bf16", "tf32") else 4) // len(a.names)
    for selector in range(selectors if is_thorough else 1):
        code = [*a.load(), *b.load(), *c.load(), f"ld.global.b32 %at, [%in4+{METADATA_OFFSET}]"]
        code += [f"{instruction} {d}, {a}, {b}, {c}, %at, {selector}", *d.store()]
        trials = (9 if kinds["a"] in FLOATS else 2) if is_thorough and not selector else 1
        roles = tuple(kinds[role] for role in "abc")
        yield WarpProbe(f"{instruction} {selector}", ";\n".join(code), roles, d.bytes, trials)


PROBES = [probe for form in FORMS for probe in products(form)]
