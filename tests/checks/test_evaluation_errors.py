"""A check that cannot be evaluated is a failure if the results are the cause, and otherwise an error."""

import pytest

from tests.checks.outcomes import only, passes


def three(last):
    return f"type: i32, values: [1, 2, {last}]"


@pytest.mark.parametrize(
    ("last", "check", "kind"),
    [
        (99, 'expect: {"y[:y[2]]": [1, 2]}', "mismatch"),
        (-1, 'expect: {"y[:y[2]]": [1, 2]}', "mismatch"),
        (99, 'expect: {"x[0]": {formula: "x[final(y)[2]]"}}', "mismatch"),
        (99, 'assert: ["before(x)[y[2]] == 2"]', "assertion"),
        (0, 'assert: ["4 // y[2] == 2"]', "assertion"),
    ],
)
def test_results_that_break_a_check_fail_the_case(leaves, last, check, kind):
    case = leaves(three(last), check)
    assert case.status == "failed"
    only(case, kind)


def test_a_count_may_still_be_taken_from_the_end(leaves):
    passes(leaves(three(1), 'expect: {"y[:-y[2]]": [1, 2]}'))


@pytest.mark.parametrize(
    "check",
    [
        'assert: ["y[7] == 2"]',
        'assert: ["y[0] // 0 == 2"]',
        "assert: [y > 0]",
        "expect: {y: {formula: x / 2}}",
    ],
)
def test_a_check_that_no_result_could_mend_is_an_error(leaves, check):
    only(leaves(three(2), check), "spec")


def test_an_assertion_that_is_only_a_message_shows_the_message(launch):
    rest = "launches: [{kernel: stop, grid: 1, block: 1}]\nexpect_printed: []"
    case = launch('__global__ void stop() { assert(!"out of room"); }', rest)
    assert only(case, "trap").title.endswith(": out of room")
