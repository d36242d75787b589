"""The analyses, on PTX that is small enough that the answers can be read from it."""

import pytest

from specrun.ptx.analysis.call_graph import CallGraph
from specrun.ptx.analysis.control_flow import basic_blocks, only_use
from specrun.ptx.analysis.dataflow import Dataflow
from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.analysis.parameter_usage import usage_of
from specrun.ptx.analysis.register_uses import find_register_uses
from specrun.ptx.parser import parse, parse_kernel_headers

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"


def kernel(body):
    return parse(f"{HEAD}.entry k() {{ {body} }}").functions["k"]


@pytest.mark.parametrize(
    ("text", "written", "read"),
    [
        ("@!p add.s32 a, b, 1;", ["a"], ["b", "p"]),
        ("mov.u32 a, %tid.x;", ["a"], ["%tid"]),
        ("st.global.v2.f32 [a+8], {b, c};", [], ["a", "b", "c"]),
        ("setp.lt.s32 p|q, a, b;", ["p", "q"], ["a", "b"]),
        ("tex.1d.v2.f32.s32 {a, b}, [t, {x}];", ["a", "b"], ["t", "x"]),
        ("bar.sync a;", [], ["a"]),
        ("bar.red.popc.u32 a, 0, p;", ["a"], ["p"]),
        ("nanosleep.u32 a;", [], ["a"]),
        ("call f, (a);", [], ["f", "a"]),
        ("call (r), f, (a);", ["r"], ["f", "a"]),
    ],
)
def test_what_an_instruction_writes_and_reads(text, written, read):
    (instruction,) = kernel(text).instructions
    assert (written_by(instruction), read_by(instruction)) == (written, read)


def test_a_loop_keeps_its_registers_live():
    body = "mov.u32 i, 0; L: add.s32 i, i, step; setp.lt.s32 p, i, n; @p bra L; st.u32 [out], i; ret;"
    before, loop, after = basic_blocks(kernel(body).body)
    assert (before.successors, loop.successors, after.successors) == ([1], [1, 2], [])
    assert (before.starts_loop, loop.starts_loop) == (False, True)
    assert before.live_in - {"L"} == {"step", "n", "out"}
    assert after.live_in == {"i", "out"}


@pytest.mark.parametrize(
    ("rest", "use"),
    [
        ("mov.f32 z, y; add.f32 s, m, y;", 2),
        ("add.f32 s, m, m;", None),
        ("add.f32 s, m, y; L: add.f32 t, m, y;", None),
        ("add.f32 s, m, y; mov.f32 m, y; add.f32 t, m, y;", 1),
        ("add.f32 s, m, y; @p mov.f32 m, y; add.f32 t, m, y;", None),
    ],
)
def test_the_only_use_of_a_result(rest, use):
    assert only_use(basic_blocks(kernel(f"mul.f32 m, x, y; {rest}").body)[0], 0) == use


CALLS = """
.extern .func outside();
.func leaf() { ret; }
.func twice() { call leaf; call leaf; call outside; }
.func in_table() { ret; }
.func moved() { ret; }
.func again() { call again; }
.global .u64 table[1] = {in_table};
.entry direct() { call twice; call leaf; }
.entry indirect() { mov.u64 f, moved; call f, (), prototype; }
.entry recursive() { call again; }
"""


@pytest.mark.parametrize(
    ("name", "called", "referenced", "has_recursion"),
    [
        ("direct", ["twice", "leaf"], {"twice", "leaf"}, False),
        ("indirect", ["in_table", "moved"], {"moved"}, False),
        ("recursive", ["again"], {"again"}, True),
    ],
)
def test_the_call_graph(name, called, referenced, has_recursion):
    module = parse(HEAD + CALLS)
    graph, entry = CallGraph(module), module.functions[name]
    assert [function.name for function in graph.called_from(entry)] == [name, *called]
    assert {function.name for function in graph.referenced_from([name])} == {name, *referenced}
    assert graph.has_recursion(entry) == has_recursion


SCALE = """
.entry k(.param .u64 x, .param .u64 y, .param .u32 n) {
    ld.param.u64 px, [x]; ld.param.u64 py, [y]; ld.param.u32 count, [n];
    mov.u32 i, %tid.x; setp.ge.u32 p, i, count; @p ret;
    mul.wide.u32 bytes, i, 4; add.s64 ax, px, bytes; add.s64 ay, py, bytes;
    ld.global.f32 a, [ax]; ld.global.f32 b, [ay]; add.f32 sum, a, b; mov.f32 copy, sum;
    st.global.f32 [ay], copy;
}
"""


def test_addresses_and_the_origins_of_values():
    flow = Dataflow(parse(HEAD + SCALE).functions["k"].instructions, is_kernel=True)
    assert {"px", "py", "ax", "ay"} <= flow.addresses and "bytes" not in flow.addresses
    assert flow.offsets == {"bytes"}
    assert [flow.origins(name) for name in ("bytes", "copy", "count")] == [{"thread"}, {"data"}, set()]


def test_the_uses_of_registers():
    function = parse(HEAD + SCALE).functions["k"]
    uses = find_register_uses(basic_blocks(function.body), set())
    assert {"sum", "copy"} <= uses.bitwise and uses.bitwise.isdisjoint({"a", "b"})
    assert (uses.origins["ax"].base, uses.origins["ay"].base) == ("x", "y")
    assert [(HEAD + SCALE)[slice(*span)] for span in uses.overwritten] == ["ld.global.f32 b, [ay];"]


def test_the_uses_of_parameters():
    x, y, n = (usage_of(HEAD + SCALE, "k").uses[index] for index in range(3))
    assert (x.read, x.written, y.read, y.written) == (True, False, True, True)
    assert (y.element.name, n.bounds_axes) == ("f32", {"x"})


def test_kernel_headers_are_read_from_ptx_that_does_not_parse():
    text = """.future directive;
    // .entry in_comment() {}
    .file 1 ".entry in_string() {"
    .extern .entry declared(.param .u32 n);
    .entry k(.param .u64 p /* , .param .u8 no */, .param .align 8 .b8 row[24])
    .maxntid 64 { .global .future ??? }
    .entry unreadable(.param .future p) {}
    .entry bare {}
    """
    k, bare = parse_kernel_headers(text)
    assert (k.name, k.line, bare.name, bare.line) == ("k", 5, "bare", 8)
    assert [(parameter.name, parameter.size) for parameter in k.parameters] == [("p", 8), ("row", 24)]
