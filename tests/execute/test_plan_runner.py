"""A run reports the code that it executed, if it is asked to."""

import pytest

from specrun.data.contents import Contents
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.protocol import SessionSettings
from specrun.execute.case.plan_runner import PlanRunner
from specrun.execute.settings import CaseFilter, RunSettings
from specrun.execute.suite.planning import plan_one
from specrun.execute.suite.selection import select_cases

KERNEL = """\
__global__ void pick(volatile int* y, int n) {
  if (n > 0) {
    y[0] = 1;
  } else {
    y[1] = 2; y[2] = 3; y[3] = 4;
  }
}
"""
SPEC = """\
modules: {main: {file: pick.cu}}
buffers: {y: {type: i32, shape: 4, fill: 0}}
launches: [{kernel: pick, threads: 1, args: [y, %d]}]
assert: sum(y) > 0
"""


@pytest.mark.parametrize(("n", "taken", "skipped"), [(1, 3, 5), (0, 5, 3)])
def test_coverage_has_the_branch_that_ran_and_not_the_other(tmp_path, n, taken, skipped):
    (tmp_path / "pick.cu").write_text(KERNEL)
    (tmp_path / "spec.yaml").write_text(SPEC % n)
    device = CpuDevice()
    [case] = select_cases([str(tmp_path / "spec.yaml")], CaseFilter()).cases
    plan = plan_one(case, device.target, RunSettings())
    runner = PlanRunner(device, plan, Contents(plan.dataset), lambda launch: None)

    module = plan.launches[0].module
    coverage = runner.run(SessionSettings(coverage=True)).coverage[module.key]
    lines = {position.line for position in coverage.lines}
    assert taken in lines and skipped not in lines
    stores = sum(module.ptx[start:end].count("st.volatile") for start, end in coverage.blocks)
    assert stores == (1 if n else 3)
    assert runner.run(SessionSettings()).coverage == {}
