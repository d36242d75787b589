import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.ptx.parser import parse
from specrun.ptx.syntax import (
    Address,
    AddressOf,
    Float,
    Integer,
    Label,
    Location,
    Name,
    Pair,
    PtxError,
    Vector,
)

HEAD = ".version 8.0\n.target sm_90, debug\n.address_size 64\n"
MODULE = (
    HEAD
    + """
.extern .func (.param .b32 out) vprintf(.param .b64 format, .param .b64 values);
.global .align 8 .u8 packed[] = {1, 0xFF00(generic(table) + 4)};
.const .s32 table[2][2] = {{-1}, {2, 3}};
.visible .entry k(.param .u64 .ptr .global .align 16 p, .param .align 8 .b8 row[24]) .maxntid 64, 2, 1
{
    .reg .b32 %r<10>, x;
    .reg .pred %p;
    .loc 1 7 3
    .loc 2 90 1, function_name $L__info_string0, inlined_at 1 7 3
    @!%p add.s32 %r1, %r9, x;  // a } in a comment
    { .reg .b32 x; bra again; again: mov.b32 x, %r1; }
again:
    ret;
}
.file 1 "k.cu"
.file 2 "header.h", 1700000000, 42
.section .debug_info { .b8 1, 2
$L__info_string0: .b32 .debug_abbrev }
"""
)


def operands(text):
    (instruction,) = parse(f"{HEAD}.entry k {{ op {text}; }}").functions["k"].body.instructions
    return instruction.operands


def test_a_module_gives_its_header_files_and_signatures():
    program = parse(MODULE)
    assert (program.version, program.target) == ((8, 0), ("sm_90", "debug"))
    assert program.files == {1: "k.cu", 2: "header.h"}
    kernel = program.functions["k"]
    assert [(found.size, found.align) for found in kernel.parameters] == [(8, 8), (24, 8)]
    assert kernel.directives == {"maxntid": (64, 2, 1)}
    assert program.functions["vprintf"].body is None


def test_initialisers_are_flat_and_padded():
    variables = parse(MODULE).variables
    assert [value.value for value in variables["table"].initial] == [-1, 0, 2, 3]
    assert variables["packed"].shape == (2,)
    assert variables["packed"].initial[1] == AddressOf("table", 4, 0xFF00)


def test_an_instruction_knows_its_text_and_its_source():
    first = next(parse(MODULE).functions["k"].body.instructions)
    assert MODULE[slice(*first.span)] == "@!%p add.s32 %r1, %r9, x;"
    assert "add.s32" in MODULE.splitlines()[first.line - 1]
    assert first.guard == Name("%p", negated=True)
    assert first.location == Location(2, 90, 1, Location(1, 7, 3))


def test_a_nested_block_has_names_of_its_own():
    body = parse(MODULE).functions["k"].body
    _, branch, inner, move, outer, _ = body.statements
    assert inner == Label(branch.operands[0].name) != outer
    assert move.operands[0] != Name("x") and move.operands[1] == Name("%r1")
    assert set(body.registers) == {"%p", "%r1", "%r9", "x", move.operands[0].name}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("[a+-8]", Address("a", -8)),
        ("[a - 4 + 1]", Address("a", -3)),
        ("[0x40]", Address(None, 64)),
        ("[t, {x, y}]", Address("t", 0, (Vector((Name("x"), Name("y"))),))),
        ("{a, _}|p", Pair(Vector((Name("a"), Name("_"))), Name("p"))),
        ("-a.h1", Name("a.h1", negated=True)),
        ("010", Integer(8)),
        ("0b101U", Integer(5)),
        ("(1 << 4 | 3) * -2 + -7 / 2", Integer(-41)),
        ("WARP_SZ > 16 ? 1 : 2", Integer(1)),
        ("-0f3F800000", Float(0xBF800000, 32)),
        ("1.5e-3", Float(*struct.unpack("<Q", struct.pack("<d", 0.0015)), 64)),
    ],
)
def test_operands(text, wanted):
    assert operands(text) == (wanted,)


@pytest.mark.parametrize(
    ("text", "says", "line"),
    [
        (".entry k {\nadd.s32 a, b c;\n}", "`c`", 5),
        ("\n.entry k {\nret;", "never closed", 5),
        (".global .u33 x;", "not a type", 4),
        (".global .u32 x = 1 / 0;", "cannot be computed", 4),
        (".global .u32 x = " + "(" * 5000, "too deeply", 4),
    ],
    ids=range(5),
)
def test_an_error_has_its_line(text, says, line):
    with pytest.raises(PtxError) as raised:
        [function.body for function in parse(HEAD + text).functions.values()]
    assert says in raised.value.message and raised.value.line == line


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.integers(0, len(MODULE)), st.integers(0, 30), st.text('{}[]();,.<>@!-+0x9e%"\n é', max_size=4))
def test_damaged_text_parses_or_is_refused_at_one_of_its_lines(start, length, inserted):
    text = MODULE[:start] + inserted + MODULE[start + length :]
    try:
        [function.body for function in parse(text).functions.values()]
    except PtxError as error:
        assert 1 <= error.line <= text.count("\n") + 1
