"""Reading compute-sanitizer's log and CUDA's error codes, which needs no GPU."""

import pytest

from specrun.devices.cuda.driver import DriverError
from specrun.devices.cuda.sanitizer import find_sanitizer, read_reports
from specrun.plan.build import plan_case
from specrun.spec.cases import load
from specrun.target import cpu_target
from tests.execute import specs

NOT_TRACKED = (
    "Internal Sanitizer Error: The Sanitizer encountered an error while launching add and didn't track the "
    "launch. Errors might go undetected."
)
UNKNOWN = "Malloc/Free error encountered : Double free\n    at add(float *)+0x10 in k.cu:3"
KNOWN = "Invalid __global__ read of size 4 bytes\n    at add(float *)+0x10 in k.cu:3"


@pytest.mark.parametrize(
    ("log", "has_failed", "faults", "warnings"),
    [
        ("COMPUTE-SANITIZER\n\nERROR SUMMARY: 0 errors", False, [], []),
        (f"COMPUTE-SANITIZER\n{NOT_TRACKED}\n", False, ["unsupported"], []),
        (f"{UNKNOWN}\n\n{UNKNOWN}", False, ["sanitizer"], []),
        ("Warning: Maximum number of hazards reached.", False, [], ["sanitizer"]),
        (f"{KNOWN}\n\n{NOT_TRACKED}", True, ["out_of_bounds"], ["unsupported"]),
        (UNKNOWN, True, [], ["sanitizer"]),
    ],
)
def test_no_report_is_dropped(write, tmp_path, log, has_failed, faults, warnings):
    specs.suite(write, a=specs.sizes(1))
    plan = plan_case(load(str(tmp_path / "a.yaml"), {})[0], cpu_target())
    text = "".join(f"========= {line}".rstrip() + "\n" for line in log.split("\n"))
    reports = read_reports(text, plan.launches[0], plan, {}, has_failed)
    assert ([each.kind for each in reports.faults], [each.kind for each in reports.warnings]) == (
        faults,
        warnings,
    )


def test_an_error_that_only_the_runtime_has_is_named_by_its_number():
    assert (DriverError(700).name, str(DriverError(98))) == ("ILLEGAL_ADDRESS", "runtime error 98")


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_wheels_sanitizer_is_used_only_if_it_has_its_launcher(is_whole, write, monkeypatch, tmp_path):
    program = str(write("nvidia/cu13/bin/compute-sanitizer", ""))
    if is_whole:
        write("nvidia/cu13/compute-sanitizer/TreeLauncherSubreaper", "")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setattr("cuda.pathfinder.find_nvidia_binary_utility", lambda _: program)
    assert find_sanitizer() == (program if is_whole else None)
