"""The cpu device's results match those recorded on a GPU, bit for bit."""

import pytest

from specrun.devices.cpu.device import CpuDevice
from specrun.devices.cpu.host import programs
from tests.conformance.suite import FAMILIES, recorded

PROGRAMS = [
    pytest.param(family, program, id=program.name) for family in FAMILIES for program in FAMILIES[family]
]
# Optimizing is slow, so families that repeat the same code with small changes are only sampled.
STEPS = {
    "comparisons": 4,
    "video": 5,
    "matrices": 7,
    "sparse_matrices": 6,
    "warpgroups": 5,
    "bulk_copies": 2,
    "clusters": 2,
}
OPTIMIZED = [
    pytest.param(family, program, id=program.name)
    for family in FAMILIES
    for program in FAMILIES[family][:: STEPS.get(family, 1)]
]


@pytest.fixture(scope="module")
def cpu():
    return CpuDevice(engine="thread")


@pytest.fixture
def differences(cpu, tmp_path):
    def differences(family, program, ptx):
        outputs = program.run(cpu, tmp_path, ptx)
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
