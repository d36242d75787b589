"""The cpu device's results match those recorded on a GPU, bit for bit."""

import numpy as np
import pytest

from specrun.data.contents import Contents
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.cpu.host import programs
from specrun.devices.protocol import SessionSettings
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.spec.cases import load
from tests.conformance.suite import FAMILIES, recorded

SPEC = """
modules:
  main: {{file: probe.ptx}}
buffers:
  input: {{type: u8, file: input.bin}}
  output: {{type: u8, shape: {program.output_size}, fill: 0}}
launches:
  - {{kernel: probe, grid: {program.grid}, block: {program.block}, args: [input, output]}}
expect:
  output: 0
"""
PROGRAMS = [
    pytest.param(family, program, id=program.name) for family in FAMILIES for program in FAMILIES[family]
]
# Optimizing is slow, so families that repeat the same code with small changes are only sampled.
STEPS = {"comparisons": 4, "video": 5, "matrices": 7}
OPTIMIZED = [
    pytest.param(family, program, id=program.name)
    for family in FAMILIES
    for program in FAMILIES[family][:: STEPS.get(family, 1)]
]


@pytest.fixture(scope="module")
def cpu():
    return CpuDevice()


@pytest.fixture
def differences(cpu, write):
    def differences(family, program, ptx):
        write("probe.ptx", ptx)
        write("input.bin", program.input.tobytes())
        (case,) = load(str(write("probe.yaml", SPEC.format(program=program))), {})
        plan = plan_case(case, cpu.target)
        assert isinstance(plan, Plan), plan
        with cpu.open(plan, Contents(plan.dataset), SessionSettings()) as session:
            session.launch(*plan.launches)
            outputs = program.split(np.array(session.read("output")))
        expected = {probe.name: recorded(family)[probe.name, probe.fingerprint] for probe in program.probes}
        return [
            f"{probe.name}: {probe.difference(outputs[probe.name], expected[probe.name])}"
            for probe in program.probes
            if outputs[probe.name] != expected[probe.name]
        ]

    return differences


@pytest.mark.parametrize(("family", "program"), PROGRAMS)
def test_unoptimized_code_matches_the_recording(differences, family, program, monkeypatch):
    monkeypatch.setattr(programs, "_MIN_SECONDS_TO_OPTIMIZE", float("inf"))
    found = differences(family, program, program.ptx)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(("family", "program"), OPTIMIZED)
def test_optimized_code_matches_the_recording(differences, family, program, monkeypatch):
    monkeypatch.setattr(programs, "_MIN_SECONDS_TO_OPTIMIZE", -float("inf"))
    found = differences(family, program, program.ptx + "// optimised\n")
    assert not found, "\n".join(found)


def test_a_changed_instruction_is_noticed(differences):
    program = FAMILIES["floats"][0]
    (found,) = differences("floats", program, program.ptx.replace("add.rz.f32", "add.rn.f32"))
    assert found.startswith("add.rz.f32")
