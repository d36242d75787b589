"""A case whose results could depend on the order of threads is run in other orders too."""

from dataclasses import replace

import pytest

import specrun
from specrun.devices.cpu.device import CpuDevice
from tests.devices.cpu.kernels import Example, messages
from tests.devices.cpu.test_memory_model import pair

GRID = "grid: 4, block: 16"
INDEX = "int i = blockIdx.x * 16 + t;\n"


def kernel(body, expect, launch=GRID):
    return pair("", "", INDEX + body, expect, launch)[2]


SLOTS = kernel("y[atomicAdd(z, 1)] = i;", "y: {formula: i}")
WRONG = {
    "slots in the order of threads": (1, SLOTS),
    "the last writer": (1, kernel("atomicExch(z, i);", '"z[0]": 63')),
    "updates that do not commute": (1, kernel("i ? atomicAdd(z, 1) : atomicMax(z, 9);", '"z[0]": 72')),
    "an atomic read and then an atomic write": (
        2,
        kernel("atomicExch(z, atomicAdd(z, 0) + 1);", '"z[0]": 64'),
    ),
    "a volatile increment from several blocks": (
        2,
        kernel("if (!t) *(volatile int*)z += 1;", '"z[0]": 4'),
    ),
}


@pytest.fixture
def orders(monkeypatch):
    """The order of each session that is opened."""
    seen, open_session = [], CpuDevice.open

    def watched(device, plan, contents, settings):
        seen.append(settings.order)
        return open_session(device, plan, contents, settings)

    monkeypatch.setattr(CpuDevice, "open", watched)
    return seen


@pytest.mark.parametrize(("order", "example"), WRONG.values(), ids=WRONG)
def test_the_finding_names_the_order_and_repeats(on_cpu, order, example):
    (finding,) = on_cpu(example).findings
    assert finding.kind == "nondeterministic" and f"order {order}," in finding.detail
    assert on_cpu(example, "optimized").findings == (finding,)


def test_a_race_in_another_order_has_both_its_lines(on_cpu):
    body = "y[i] = 1; __threadfence();\nif (atomicAdd(z, 1) && i)\nz[i] = y[i - 1];"
    finding = on_cpu(kernel(body, "y: 1")).findings[0]
    assert finding.kind == "race" and "another order" in finding.title
    assert {finding.position.line, finding.notes[0].position.line} == {4, 6}


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        (kernel("atomicAdd(z, i); atomicMax(z + 1, i);", '"z[:2]": [2016, 63]'), [0]),
        (kernel("y[i] = atomicAdd(z + i, 1); ((volatile int*)z)[i] = 0;", "y: 0"), [0]),
        (kernel("*(volatile int*)z = 1;", '"z[0]": 1'), [0]),
        (replace(SLOTS, more="{allow: [nondeterministic]}"), [0]),
        (replace(SLOTS, expect="y: {formula: i, order: any}"), [0, 1, 2, 3]),
    ],
)
def test_only_a_case_that_could_depend_on_the_order_is_rerun(on_cpu, orders, example, expected):
    result = on_cpu(example)
    assert (result.status, orders) == ("passed", expected), messages(result)


def test_blocks_may_wait_for_the_one_before_in_a_grid_too_large_to_be_resident(on_cpu):
    body = "if (!t) { while (*(volatile int*)z != blockIdx.x) {} atomicAdd(z, 1); }"
    result = on_cpu(kernel(body, '"z[0]": 5000', "grid: 5000, block: 1, timeout: 60"))
    assert result.status == "passed", messages(result)


def test_the_number_of_orders_can_be_set(write):
    spec = SLOTS.write(write)
    assert specrun.apply(spec, device="cpu", orders=0).cases[0].status == "passed"
    with pytest.raises(ValueError, match="not a number of orders"):
        specrun.apply(spec, device="cpu", orders=-1)


TWO_BUFFERS = kernel("y[atomicAdd(z, 1)] = i;", 'y: {formula: i}, "z[0]": 64')


@pytest.mark.parametrize(("fill", "status"), [("fill: 1", "passed"), ("fill: 0", "failed")])
def test_a_buffer_that_may_vary_excuses_only_itself(on_cpu, orders, fill, status):
    buffers = TWO_BUFFERS.buffers.replace(fill, f"{fill}, allow: [nondeterministic]")
    assert on_cpu(replace(TWO_BUFFERS, buffers=buffers)).status == status
    assert 1 in orders


def test_a_golden_must_match_in_other_orders(write):
    def apply(expect, **options):
        (case,) = specrun.apply(replace(SLOTS, expect=expect).write(write), device="cpu", **options).cases
        return [finding.kind for finding in case.findings]

    assert "nondeterministic" in apply("y: golden", update=True)
    assert apply("y: golden", orders=0) == ["golden_missing"]
    assert apply("y: golden", orders=0, update=True) == []
    assert apply("y: golden") == ["nondeterministic"]
    assert apply("y: {golden: true, order: any}") == []


def cancelling_sum(add, expect="y: golden"):
    """The comparison of a ticket makes the case run in other orders."""
    source = f"""__global__ void k(const float* x, float* y, int* z) {{
      if (atomicAdd(z, 1) < 1024) {add}(y, x[blockIdx.x * 64 + threadIdx.x]); }}"""
    buffers = (
        "x: {type: f32, shape: 1024, formula: 100 * cos(2 * pi * 37 * i / 1024)}, "
        "y: {type: f32, shape: 1, fill: 0}, z: {type: i32, shape: 1, fill: 0}"
    )
    return Example(source, buffers, "grid: 16, block: 64", expect)


@pytest.mark.parametrize(
    ("example", "status", "warnings"),
    [
        (cancelling_sum("atomicAdd"), "passed", ["nondeterministic"]),
        (cancelling_sum("atomicAdd", "y: {golden: true, atol: 0.01}, z: 1024"), "passed", []),
        (cancelling_sum("atomicAdd", "y: {golden: true, exact: true}"), "failed", []),
        (cancelling_sum("atomicExch"), "failed", []),
    ],
)
def test_rounding_in_another_order_is_only_a_warning(write, example, status, warnings):
    for update in (True, False)[: 1 + (status == "passed")]:
        (case,) = specrun.apply(example.write(write), device="cpu", update=update).cases
        found = [warning.kind for warning in case.warnings if warning.kind != "weak_check"]
        assert (case.status, found) == (status, warnings), messages(case)
