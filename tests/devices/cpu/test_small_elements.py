"""Buffers that are accessed one or two bytes at a time are checked as closely as any other."""

import pytest

from tests.devices.cpu.kernels import Example, messages

TYPES = {"u8": "unsigned char", "u16": "unsigned short"}
pytestmark = [
    pytest.mark.parametrize("type", TYPES),
    pytest.mark.parametrize("mode", ["unoptimized", "optimized"]),
]

# The first access narrows the shadow cells, so each fault is in a later thread, to reach the fast path.
FAULTS = {
    "a write after a write": ("race", "y[t] = t; // there\nif (t == 40) y[39] = 7; // here", "fill: 0"),
    "a read after a write": ("race", "y[t] = t; // there\nif (t == 40) y[40] = y[39]; // here", "fill: 0"),
    "a write after a read": (
        "race",
        "int next = y[t < 60 ? t + 1 : t]; // there\ny[t] = next + 1; // here",
        "fill: 0",
    ),
    "a write past the end": ("out_of_bounds", "y[t + 1] = 1; // here", "fill: 0"),
    "a read past the end": ("out_of_bounds", "y[t] = y[t == 60 ? 61 : t] + 1; // here", "fill: 0"),
    "a value never written": ("uninitialized", "y[t] = t == 40 ? y[t] / 2 + 2 : 1; // here", ""),
    "a second owner": (
        "ownership",
        "y[t] = 2; // there\n__syncthreads();\nif (t == 40) y[39] = 1; // here",
        "owner: thread",
    ),
}


def over_61_elements(type, body, y, expect="1"):
    source = f"__global__ void k({TYPES[type]}* y) {{\nint t = threadIdx.x;\n{body}\n}}"
    return Example(source, f"y: {{type: {type}, shape: 61, {y}}}", "grid: 1, block: 61", f"y: {expect}")


@pytest.mark.parametrize(("kind", "body", "y"), FAULTS.values(), ids=FAULTS)
def test_the_fault_is_named_at_its_line(on_cpu, type, mode, kind, body, y):
    example = over_61_elements(type, body, y)
    result = on_cpu(example, mode)
    assert result.findings and result.findings[0].kind == kind, messages(result)
    finding = result.findings[0]
    assert {finding.position.line} == example.marked()
    if others := example.marked("there"):
        assert {note.position.line for note in finding.notes} == others


def test_threads_may_have_neighbouring_elements_of_one_word(on_cpu, type, mode):
    body = "y[t] += t; __syncthreads();\nint other = y[60 - t]; __syncthreads();\ny[t] += other;"
    result = on_cpu(over_61_elements(type, body, "fill: 1", "62"), mode)
    assert result.status == "passed", messages(result)
