"""Kernels in which running in step, or the choice of engine, could change what a case reports."""

from dataclasses import replace

import pytest

from specrun.devices.cpu.host.wide.engine import WideRun
from specrun.devices.cpu.loaded_plan import LoadedPlan
from tests.devices.cpu.kernels import Example, messages
from tests.devices.cpu.wide.widths import at_both_widths, plans_of, unoptimized_wide_code

TICKETS = (
    "__global__ void tickets(int* y) { y[128 + atomicAdd(&y[127], 1)] = blockIdx.x * 64 + threadIdx.x; }"
)


@pytest.fixture
def compare(write):
    def compare(example):
        (plan,) = plans_of(example.write(write))
        with unoptimized_wide_code():
            return at_both_widths(plan)

    return compare


def kernel(body, expect, launch="grid: 1, block: 32", before=""):
    source = f"{before}\n__global__ void k(int* y) {{\nint t = threadIdx.x;\n{body}\n}}"
    return Example(source, "y: {type: i32, shape: 512, fill: 0}", launch, expect)


def before_tickets(body):
    """A case whose second launch depends on the order of threads, so that both run in every order."""
    launches = (
        "[{kernel: k, grid: 1, block: 64, args: [y]}, {kernel: tickets, grid: 2, block: 64, args: [y]}]"
    )
    return replace(kernel(body, '"y[127]": 128', before=TICKETS), more=f"{{launches: {launches}}}")


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize(("sync", "warnings"), [("", ["race"]), ("__syncwarp();", [])])
def test_an_update_of_what_another_lane_stored_with_wmma_is_warned_of(compare, sync, warnings):
    body = (
        "fragment<accumulator, 16, 16, 16, int> c;\nfill_fragment(c, 3);\n"
        f"store_matrix_sync(y, c, 16, mem_row_major);\n{sync}\ny[t] += 2;"
    )
    compared = compare(kernel(body, '"y[:32]": 5', before="#include <mma.h>\nusing namespace nvcuda::wmma;"))
    assert (compared.result.status, kinds(compared.result.warnings)) == ("passed", warnings)
    assert compared.wide_launches == (not warnings)


def test_a_random_order_does_not_depend_on_the_engine_of_an_earlier_launch(compare):
    compared = compare(before_tickets("y[t] = t;"))
    assert (compared.result.status, compared.wide_launches) == ("passed", 4), messages(compared.result)


def test_stores_that_are_equal_only_in_the_first_order_race_in_another(compare):
    body = 'if (t == 0) y[0] = 2;\nasm volatile("" ::: "memory");\nif (t % 32 == 0) y[0] = 1;'
    assert kinds(compare(before_tickets(body)).result.findings) == ["race"]


@pytest.mark.parametrize(("count", "wide_launches"), [(100, 1), (100_000, 0)])
def test_lanes_may_not_have_met_again_after_a_very_long_loop(compare, count, wide_launches):
    body = f"unsigned v = t;\n#pragma unroll 1\nfor (int n = 0; n < {count}; n++) v = v * v + 1;\n"
    compared = compare(kernel(body + "y[t] = __activemask();\ny[t + 32] = v;", '"y[64]": 0'))
    assert (compared.result.status, compared.wide_launches) == ("passed", wide_launches)


def test_a_local_variable_that_a_generic_load_names_is_each_lanes_own(compare):
    source = """
        .visible .entry k(.param .u64 y) {
        .local .b32 own;
        .reg .b32 %t, %loaded;
        .reg .b64 %y;
        mov.u32 %t, %tid.x;
        st.u32 [own], %t;
        ld.u32 %loaded, [own];
        ld.param.u64 %y, [y];
        mad.wide.u32 %y, %t, 4, %y;
        st.global.u32 [%y], %loaded;
        }
    """
    compared = compare(Example(source, "y: {type: i32, shape: 32}", "grid: 1, block: 32", "y: i"))
    assert (compared.result.status, compared.wide_launches) == ("passed", 1), messages(compared.result)


@pytest.mark.parametrize(("place", "status", "wide_launches"), [(1, "passed", 1), (0, "failed", 0)])
def test_atomics_of_two_kinds_commute_only_on_different_elements(compare, place, status, wide_launches):
    body = f"blockIdx.x ? atomicAdd(y, 1) : atomicMax(y + {place}, t);"
    compared = compare(kernel(body, f'"y[0]": {32 if place else 63}', "grid: 2, block: 32"))
    assert (compared.result.status, compared.wide_launches) == (status, wide_launches)


def test_the_one_thread_engine_has_the_whole_timeout_after_the_wide_one_has_used_it(compare, monkeypatch):
    timeouts, run, run_wide = [], LoadedPlan.run, WideRun.run

    def watched(loaded, launch, timeout, *more):
        timeouts.append(timeout)
        return run(loaded, launch, timeout, *more)

    monkeypatch.setattr(LoadedPlan, "run", watched)
    monkeypatch.setattr(WideRun, "run", lambda attempt, timeout: run_wide(attempt, 1e-9))
    body = "#pragma unroll 1\nfor (int n = 0; n < 20000; n++) y[t] = (y[t] + y[n % 32 + 32] + 1) % 30000;"
    compared = compare(kernel(body, '"y[:32]": 20000', "grid: 1, block: 32, timeout: 60"))
    assert (compared.result.status, compared.wide_launches, timeouts) == ("passed", 0, [60, 60])
