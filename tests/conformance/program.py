"""The base class of the PTX programs that run probes. A probe is a few instructions with their inputs."""

import json

import numpy as np

from specrun.data.contents import Contents
from specrun.devices.protocol import SessionSettings
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.spec.cases import load


class Program:
    """PTX with a kernel `probe(input, output)`. The output starts as zeros.

    Each of `probes` has a `name`, a `fingerprint` of its inputs, and `difference(got, expected)`.
    """

    name: str
    probes: tuple
    ptx: str
    grid: int
    block: int
    input: np.ndarray
    output_size: int
    max_probes: int

    @classmethod
    def batches(cls, family, probes):
        """Divide a family's probes among as few programs as will take them."""
        starts = range(0, len(probes), cls.max_probes)
        return [
            cls(f"{family}-{n}", tuple(probes[start:][: cls.max_probes])) for n, start in enumerate(starts)
        ]

    def spec(self, folder):
        """Write the program's data to a folder, and return a spec that launches it."""
        (folder / "input.bin").write_bytes(self.input.tobytes())
        return {
            "modules": {"main": {"file": "probe.ptx"}},
            "buffers": {
                "input": {"type": "u8", "file": "input.bin"},
                "output": {"type": "u8", "shape": self.output_size, "fill": 0},
            },
            "launches": [
                {"kernel": "probe", "grid": self.grid, "block": self.block, "args": ["input", "output"]}
            ],
            "expect": {"output": 0},
        }

    def run(self, device, folder, ptx=None):
        """Run the program on a device, and return each probe's output bytes by the probe's name."""
        (folder / "probe.ptx").write_text(ptx or self.ptx)
        (folder / "probe.yaml").write_text(json.dumps(self.spec(folder)))
        (case,) = load(str(folder / "probe.yaml"), {})
        plan = plan_case(case, device.target)
        assert isinstance(plan, Plan), plan
        with device.open(plan, Contents(plan.dataset), SessionSettings()) as session:
            session.launch(*plan.launches)
            return self.outputs(lambda name: np.array(session.read(name)))

    def outputs(self, read):
        """Divide the results among the probes. `read` returns the bytes of a buffer."""
        raise NotImplementedError
