"""Every example in specs/ passes, on each device."""

from pathlib import Path

import pytest

import specrun

SPECS = Path(__file__).parent.parent / "specs"


@pytest.mark.parametrize("spec", sorted(SPECS.rglob("[!_.]*.yaml")), ids=lambda path: path.stem)
def test_the_example_passes(spec, device):
    result = specrun.apply([spec], device=device, allow_python=True)
    if reasons := [case.reason for case in result.cases if "pip install" in case.reason]:
        pytest.skip(reasons[0])
    assert [(case.id, case.findings) for case in result.cases if case.status != "passed"] == []
    assert result.exit_code == 0
