"""An arithmetic instruction with no recording in tests/conformance is unsupported, never approximated."""

import pytest

KERNEL = """
.version 8.7
.target sm_90
.address_size 64
.visible .entry run(.param .u64 result)
{{
    .reg .b16 %h;
    .reg .b32 %r;
    .reg .b64 %address;
    mov.b16 %h, 1;
    mov.b32 %r, 1;
    {instruction};
    ld.param.u64 %address, [result];
    st.u32 [%address], %r;
}}
"""
SPEC = """
modules: {main: {file: run.ptx}}
buffers: {result: {type: u32, shape: 1}}
launches: [{kernel: run, threads: 1, args: [result]}]
expect: {result: 1}
"""


@pytest.mark.parametrize(
    "instruction",
    [
        "fma.rz.bf16 %h, %h, %h, %h",
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f16 "
        "{%r, %r, %r, %r, %r, %r, %r, %r}, {%r, %r}, {%r, %r}, {%r, %r, %r, %r}",
    ],
)
def test_a_form_with_no_recording_is_unsupported(write, run_case, instruction):
    write("run.ptx", KERNEL.format(instruction=instruction))
    (finding,) = run_case(SPEC).findings
    assert (finding.kind, finding.position.line) == ("unsupported", 11)
    assert instruction.split()[0] in finding.title
