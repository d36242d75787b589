"""Which kernels `specrun record` chooses, which of their launches it keeps, and what it says of the rest."""

import pytest

from specrun.record import report
from specrun.record.capture.recorder import CaptureSummary, MissedFault
from specrun.record.capture.selection import CaptureSettings, LaunchSelector, SeenKernel

FILTER = "_ZN3ops6filterIfLi3EEEvNS_3JobIT_EE"


@pytest.mark.parametrize(
    ("settings", "is_chosen"),
    [
        ({}, True),
        ({"patterns": ("filter",)}, True),
        ({"patterns": ("other", "ops::*<float, 3>")}, True),
        ({"patterns": (FILTER,)}, True),
        ({"patterns": ("Job",)}, False),
        ({"patterns": ("f.lter",)}, False),
        ({"names": frozenset({"ops::filter"})}, True),
        ({"names": frozenset({"filter"})}, False),
        ({"patterns": ("filter",), "names": frozenset({"other"})}, True),
    ],
)
def test_a_kernel_is_chosen_by_a_pattern_or_else_by_the_sources(settings, is_chosen):
    assert CaptureSettings(**settings).chooses(FILTER) == is_chosen


def test_the_first_launch_of_each_shape_is_kept_up_to_the_limits():
    selector = LaunchSelector(CaptureSettings(shapes=2, limit=3))
    first, second = selector.kernel("first"), selector.kernel("second")
    assert [selector.take(first, shape) for shape in "aabac"] == [True, False, True, False, False]
    assert [selector.take(second, shape) for shape in "ab"] == [True, False]
    assert list(report.problem_lines(CaptureSummary((first, second), 1), is_listing=False)) == [
        "left out: `first`: it has further shapes, and `--shapes` is 2.",
        "left out: `second`: `--limit` is 3, and that many launches came before.",
    ]


def test_a_launch_that_could_not_be_copied_leaves_room_for_a_few_more():
    selector, tried = LaunchSelector(CaptureSettings(shapes=1, limit=1)), 0
    kernel = selector.kernel("large")
    while selector.take(kernel, tried):
        selector.give_up(kernel, "too large")
        tried += 1
    assert tried == 4 and "too large" in kernel.left_out
    assert selector.take(selector.kernel("small"), 0)


def test_the_list_has_the_most_launched_kernel_first():
    kernels = (SeenKernel("saxpy", True, 2, is_in_graph=True), SeenKernel(FILTER, True, 1500))
    assert list(report.kernel_list(CaptureSummary((*kernels, SeenKernel("other", False, 9)), 1))) == [
        "launches  kernel",
        "   1,500  ops::filter<float, 3>",
        "       2  saxpy  (in a CUDA graph too)",
    ]


@pytest.mark.parametrize(
    ("summary", "says"),
    [
        (CaptureSummary((), 0), "did not use CUDA"),
        (CaptureSummary((), 1), "launched no kernel"),
        (CaptureSummary((SeenKernel("saxpy", False),), 1), "was chosen. It launched `saxpy`."),
        (
            CaptureSummary((SeenKernel("saxpy", True, is_in_graph=True),), 1),
            "`saxpy`: its launches in a CUDA graph",
        ),
        (CaptureSummary((), 1, (MissedFault("CUDA_ERROR_ASSERT", "saxpy"),)), "add `--until-fault`"),
    ],
)
def test_the_report_says_why_nothing_was_captured(summary, says):
    assert says in "\n".join(report.problem_lines(summary, is_listing=False))


@pytest.mark.parametrize(
    ("copies", "seconds", "until_fault", "goes_on"),
    [(999, 0.001, False, True), (1000, 0.001, False, False), (5, 1, False, False), (2000, 1, True, True)],
)
def test_launches_are_copied_in_case_they_fault_up_to_a_limit(copies, seconds, until_fault, goes_on):
    selector = LaunchSelector(CaptureSettings(until_fault=until_fault))
    for _ in range(copies):
        selector.count_spare_copy(seconds)
    assert selector.wants_spare_copies == goes_on


def test_a_static_kernel_of_a_relocatable_build_has_its_name_in_the_source():
    symbol = "__nv_static_28__b48bfa4a_7_misc_cu_fa1664cb__Z6nested6Params"
    assert CaptureSettings(names=frozenset({"nested"})).chooses(symbol)
