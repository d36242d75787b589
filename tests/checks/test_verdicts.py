"""`assert`, `expect_printed`, `expect_fault`, `xfail`, and checks within launches."""

import pytest

from tests.checks.outcomes import kinds, only, passes

SORTED = "type: i32, values: [1, 5, 3, 4]"
BUMP = "__global__ void bump(int* y, int at) { y[at] += y[at] < 3; }"
SAY = '__global__ void say() { printf("thread %d\\n", threadIdx.x / 2); }'


def bumps(at, checks):
    return f"""
buffers: {{y: {{type: i32, values: [0]}}, z: {{type: i32, values: [0]}}}}
launches: [{{kernel: bump, grid: 1, block: 1, args: [y, {at}]}}]
{checks}
"""


def test_a_false_assertion_shows_the_first_place_and_its_values(leaves):
    finding = only(leaves(SORTED, "assert:\n  - all(y[:-1] <= y[1:])"), "assertion")
    assert (finding.count, finding.first_index) == (1, (1,))
    assert "`y[:-1]` is 5, and `y[1:]` is 3" in finding.detail


def test_an_assertion_sees_the_end_and_before_the_start(leaves):
    passes(leaves(SORTED, "assert: [sum(y) == 13, sum(before(y)) == 0]", y="fill: 0"))
    assert "`sum(y)` is 13" in only(leaves(SORTED, "assert: [sum(y) == 0]", y="fill: 0"), "assertion").detail


@pytest.mark.parametrize("formula", ["y > 0", "sum(y)"])
def test_an_assertion_must_give_one_truth(leaves, formula):
    only(leaves(SORTED, f"assert:\n  - {formula}"), "spec")


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        ("[thread 1, thread 0, thread 0]", None),
        ("[thread 0, thread 1]", 'not expected: "thread 0"'),
        ("[thread 0, thread 0, thread 1, thread 2]", '"thread 2"'),
        ("[]", "3 lines are not expected"),
    ],
)
def test_every_printed_line_is_expected_as_often_as_it_comes(launch, lines, says):
    case = launch(SAY, f"launches: [{{kernel: say, grid: 1, block: 3}}]\nexpect_printed: {lines}")
    assert says in only(case, "printed").message if says else passes(case)


@pytest.mark.parametrize(
    ("at", "fault", "found"),
    [
        (1, "out_of_bounds", []),
        (1, "{kind: out_of_bounds, buffer: y}", []),
        (1, "{kind: out_of_bounds, buffer: z}", ["out_of_bounds", "no_fault"]),
        (1, "trap", ["out_of_bounds", "no_fault"]),
        (0, "out_of_bounds", ["no_fault"]),
    ],
)
def test_expect_fault_passes_only_on_that_fault(launch, at, fault, found):
    source = "__global__ void bump(int* y, int at) { y[at] = 1; }"
    case = launch(source, bumps(at, f"expect: {{y: [9]}}\nexpect_fault: {fault}"))
    assert (case.status, kinds(case)) == ("failed" if found else "passed", found)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
def test_a_fault_that_a_gpu_cannot_see_is_a_skip(launch):
    case = launch(BUMP, bumps(0, "expect_fault: race"))
    assert case.status == "skipped"
    assert "--device cpu" in case.reason


@pytest.mark.parametrize(
    ("xfail", "want", "status", "found"),
    [
        ("known", "[2]", "xfailed", "mismatch"),
        ("known", "[1]", "failed", "unexpected_pass"),
        ("known", "golden", "failed", "golden_missing"),
        ("known", '{formula: "y[[5]]"}', "error", "spec"),
        ("{reason: known, kind: mismatch}", "[2]", "xfailed", "mismatch"),
        ("{reason: known, kind: race}", "[2]", "failed", "mismatch"),
        ("{reason: known, if: 1 > 2}", "[2]", "failed", "mismatch"),
    ],
)
def test_xfail_covers_only_the_failure_that_it_names(launch, xfail, want, status, found):
    case = launch(BUMP, bumps(0, f"expect: {{y: {want}}}\nxfail: {xfail}"))
    assert (case.status, kinds(case)) == (status, [found])


def test_xfail_for_the_other_device_does_not_apply(launch, device):
    other = "cuda" if device == "cpu" else "cpu"
    passes(launch(BUMP, bumps(0, f"expect: {{y: [1]}}\nxfail: {{reason: known, device: {other}}}")))


LOOP = """
buffers: {y: {type: i32, values: [0]}}
launches:
  - {kernel: bump, grid: 1, block: 1, args: [y, 0], for: {step: range(PASSES)}, CHECK}
"""


@pytest.mark.parametrize(
    ("check", "kind"),
    [("expect: {y: {formula: y + step + 1}}", "mismatch"), ('assert: ["y[0] > step"]', "assertion")],
)
def test_a_launch_is_checked_after_each_pass_until_one_fails(launch, check, kind):
    passes(launch(BUMP, LOOP.replace("PASSES", "3").replace("CHECK", check)))
    assert "step=3" in only(
        launch(BUMP, LOOP.replace("PASSES", "9").replace("CHECK", check)), kind
    ).title.replace(" ", "")


def test_a_case_whose_checks_never_run_is_an_error(launch):
    assert "checks nothing" in only(launch(BUMP, bumps(0, "")), "spec").title
    case = launch(BUMP, LOOP.replace("PASSES", "0").replace("CHECK", "expect: {y: [1]}"))
    assert "checks nothing" in only(case, "spec").title


@pytest.mark.parametrize("formula", ["true", "size(y) == 1", "all(before(y) == 0)"])
def test_assertions_that_read_no_result_check_nothing(launch, formula):
    assert "checks nothing" in only(launch(BUMP, bumps(0, f"assert: [{formula}]")), "spec").title
    passes(launch(BUMP, bumps(0, f"assert: [{formula}, all(y == 1)]")))
