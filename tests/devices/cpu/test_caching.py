"""Machine code is kept on disk, and a session can tell which of it ran."""

import pytest

from specrun.data.contents import Contents
from specrun.devices.cpu.codegen import jit
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.protocol import SessionSettings
from specrun.plan.build import plan_case
from specrun.ptx import parser
from specrun.spec.cases import load
from tests.devices.cpu.kernels import Example

BRANCHING = Example(
    """
    .visible .entry k(.param .u64 y) {
      .reg .u64 p;  .reg .pred is_null;
      ld.param.u64 p, [y];
      setp.eq.u64 is_null, p, 0;
      @is_null bra never;
      st.global.u8 [p], 7;
      ret;
      never: trap;
    }""",
    "y: {type: u8, shape: 1}",
    "grid: 1, block: 1",
    "y: 7",
)


@pytest.fixture
def launch(write, tmp_path, monkeypatch):
    """Launch on a new device, and give the output and the PTX that ran."""
    (case,) = load(str(BRANCHING.write(write)), {})
    plan = plan_case(case, CpuDevice().target)
    module = plan.launches[0].module
    monkeypatch.setenv("SPECRUN_CACHE", str(tmp_path / "cache"))

    def launch():
        with CpuDevice().open(plan, Contents(plan.dataset), SessionSettings(coverage=True)) as session:
            session.launch(*plan.launches)
            ran = "".join(module.ptx[start:end] for start, end in session.coverage[module.key].blocks)
            return session.read("y").tolist(), ran

    return launch


def test_a_warm_run_neither_parses_nor_compiles(launch, monkeypatch):
    launch()
    monkeypatch.delattr(parser, "parse")
    monkeypatch.delattr(jit, "object_code")
    assert launch()[0] == [7]


def test_a_damaged_entry_is_made_again(launch, tmp_path):
    launch()
    entries = list((tmp_path / "cache" / jit.SECTION).iterdir())
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-3])
    assert launch()[0] == [7]


def test_a_session_knows_which_blocks_ran(launch):
    _, ran = launch()
    assert "st.global" in ran and "trap" not in ran
