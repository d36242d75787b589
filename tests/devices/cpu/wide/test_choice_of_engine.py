"""Launches move between the engines, and over cores, with no change in what a case reports."""

import itertools
from dataclasses import replace

import pytest

from specrun.devices.cpu import session
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.cpu.host.wide import engine
from specrun.execute.case.run_case import CaseOptions, run_case
from tests.devices.cpu.kernels import Example, messages
from tests.devices.cpu.wide.widths import WatchedDevice, at_both_widths, plans_of

HEAD = "__global__ void k(int* y) {\nint t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;\n"
GRID, LENGTH = "grid: 512, block: 64", 512 * 64


@pytest.fixture
def plan_of(write):
    def plan_of(example):
        (plan,) = plans_of(example.write(write))
        return plan

    return plan_of


@pytest.fixture(autouse=True)
def _eight_cores(monkeypatch):
    monkeypatch.setattr(engine, "host_cores", lambda: 8)


def kernel(body, expected, launch=GRID, y="fill: 1", shape=LENGTH):
    return Example(f"{HEAD}{body}\n}}", f"y: {{type: i32, shape: {shape}, {y}}}", launch, f"y: '{expected}'")


def then(example, source, *launches):
    """Add kernels to an example, and give it these launches, each over the whole grid."""
    steps = ", ".join(f"{{kernel: {name}, {GRID}, args: [y]}}" for name in launches)
    return replace(example, source=f"{example.source}\n{source}", more=f"{{launches: [{steps}]}}")


def run(plan, device):
    return run_case(device, plan, CaseOptions(), lambda launch: None).result


@pytest.mark.parametrize(("length", "wide_launches"), [(1024, 0), (1 << 24, 1)])
def test_only_a_long_launch_is_compiled_for_the_wide_engine(plan_of, length, wide_launches):
    device = WatchedDevice("auto")
    result = run(plan_of(kernel("y[i] += 2;", 3, f"threads: {length}", shape=length)), device)
    assert (result.status, device.wide_launches) == ("passed", wide_launches), messages(result)


def test_a_launch_that_proves_long_starts_again_in_the_wide_engine(plan_of):
    # One block would take the one-thread engine seconds. Each thread changes its element first.
    body = "y[i] += 2;\nunsigned v = t;\nfor (int n = 0; n < 4000000; n++) v = v * v + 1;\nif (!v) y[i] = 0;"
    device = WatchedDevice("auto")
    result = run(plan_of(kernel(body, 3, "grid: 1, block: 256, timeout: 300", shape=256)), device)
    assert (result.status, device.wide_launches) == ("passed", 1), messages(result)


@pytest.mark.parametrize("seconds_to_repeat", [0, 1e9], ids=["from a copy", "by repeating"])
def test_an_attempt_that_gives_up_is_undone(plan_of, monkeypatch, seconds_to_repeat):
    monkeypatch.setattr(session, "_SECONDS_TO_REPEAT", seconds_to_repeat)
    prints = (
        "__global__ void prints(int* y) {\nint i = blockIdx.x * 64 + threadIdx.x;\n"
        f'y[i] *= 5;\nif (i == {LENGTH - 1}) printf("last");\n}}'
    )
    compared = at_both_widths(plan_of(then(kernel("y[i] += 2;", 17), prints, "k", "prints", "k")))
    assert (compared.result.status, compared.wide_launches) == ("passed", 2), messages(compared.result)


@pytest.mark.parametrize("cores", [1, 3, 8])
@pytest.mark.parametrize(
    ("body", "expected", "kind"),
    [
        ("y[i] += i;", "i + 1", None),
        ("atomicAdd(&y[t], 1);", "where(i < 64, 513, 1)", None),
        ("y[i] = i + 1;\nif (i == 30000) y[5] = 0;", "i + 1", "race"),
        ("y[i] = i == 5 ? y[30000] + 5 : i + 1;", "i + 1", "race"),
        ("if (i == 30000) y[i] = y[5];\nelse atomicMax(&y[t], 1);", "1", "race"),
        (f"y[i == 30000 ? {LENGTH} : i] = i + 1;", "i + 1", "out_of_bounds"),
    ],
    ids=["map", "histogram", "two writes", "a read and a write", "a read and atomics", "out of bounds"],
)
def test_findings_do_not_depend_on_the_cores(plan_of, cores, body, expected, kind):
    compared = at_both_widths(plan_of(kernel(body, expected)), cores)
    assert [finding.kind for finding in compared.result.findings] == [kind] * bool(kind)
    assert compared.wide_launches == (kind is None)


def test_floats_are_added_in_the_order_of_blocks_on_any_number_of_cores(plan_of):
    example = kernel("atomicAdd((float*)y, 1.0f / (i % 977 + 1));", 0, y="fill: 0")
    assert at_both_widths(plan_of(example), cores=8).wide_launches


@pytest.mark.parametrize(("sync", "kinds"), [("", ["race"]), ("__syncwarp();", [])])
def test_lanes_that_run_in_step_still_race(plan_of, sync, kinds):
    body = f"__shared__ int s[64];\ns[t] = t;\n{sync}\ny[i] = s[t ^ 1];"
    compared = at_both_widths(plan_of(kernel(body, "(i % 64) ^ 1")))
    assert [finding.kind for finding in compared.result.findings] == kinds
    assert compared.wide_launches == (not kinds)


@pytest.mark.parametrize(("skipped", "kinds"), [(-1, []), (777, ["uninitialized"])])
def test_what_a_wide_launch_has_left_unwritten_stays_uninitialized(plan_of, skipped, kinds):
    doubles = "__global__ void doubles(int* y) {\nint i = blockIdx.x * 64 + threadIdx.x;\ny[i] = y[i] / 2;\n}"
    example = then(kernel(f"if (i != {skipped}) y[i] = 6;", 3, y=""), doubles, "k", "doubles")
    compared = at_both_widths(plan_of(example))
    assert [finding.kind for finding in compared.result.findings][:1] == kinds
    assert compared.wide_launches


def test_a_timeout_names_the_loop_that_the_wide_engine_was_in(plan_of):
    body = "if (b == 500)\nfor (unsigned n = 1; n; n += 2) y[i] += y[i] >> n % 3; // here"
    example = kernel(body, 1, f"{GRID}, timeout: 0.3")
    (finding,) = run(plan_of(example), WatchedDevice("wide", cores=2)).findings
    assert (finding.kind, {finding.position.line}) == ("timeout", example.marked())
    assert finding.block[0] == 500


@pytest.mark.parametrize(("last", "kinds"), [("i", []), ("i ^ 1", ["race"])])
def test_a_block_that_touches_much_memory_remembers_its_first_access(plan_of, last, kinds):
    body = f"for (int at = t; at < 1 << 18; at += 64) y[at] = 2;\nif (y[{last}] != 2) y[i] = 0;"
    compared = at_both_widths(plan_of(kernel(body, 2, "grid: 1, block: 64", shape=1 << 18)))
    assert [finding.kind for finding in compared.result.findings] == kinds
    assert compared.wide_launches == (not kinds)


def test_cores_may_come_and_go_during_a_launch(plan_of, monkeypatch):
    monkeypatch.setattr(engine, "_SLICE_NANOSECONDS", 0)
    counts = itertools.cycle([4, 1, 1, 8, 2])
    plan = plan_of(kernel("y[i] += i;", "i + 1", "threads: 4194304", shape=4194304))
    result = run(plan, CpuDevice(lambda: next(counts), "wide"))
    assert result.status == "passed", messages(result)
