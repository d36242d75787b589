"""Run one kernel named `k` on a few buffers: unoptimized, optimized, or compiled with `-G`.

In the mode `optimized`, it also runs in the wide engine, which must give the same bytes and findings.
"""

import textwrap
from dataclasses import dataclass, field
from hashlib import sha256

import pytest
import yaml

import specrun
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.cpu.host import programs
from specrun.execute.case.run_case import CaseOptions, run_case
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.spec.cases import load
from tests.devices.cpu.wide.widths import at_both_widths, unoptimized_wide_code

MODES = ("unoptimized", "optimized", "debug")


@dataclass
class Example:
    """A kernel and the parts of a spec that runs it.

    `buffers` are the kernel's arguments, in order, and `more` has any other keys of the spec.
    """

    source: str
    buffers: str
    launch: str
    expect: str
    more: str = "{}"
    options: list = field(default_factory=list)

    @property
    def is_ptx(self):
        return ".entry" in self.source

    @property
    def text(self):
        head = ".version 8.0\n.target sm_90\n.address_size 64\n" * (
            self.is_ptx and ".version" not in self.source
        )
        return head + textwrap.dedent(self.source).lstrip("\n")

    def marked(self, mark="here"):
        return {
            number for number, line in enumerate(self.text.splitlines(), 1) if line.endswith(f"// {mark}")
        }

    def write(self, write, mode="unoptimized"):
        # The path is part of the compile cache's key, so each source has one folder beside the tests' own.
        path = f"../source-{sha256(self.text.encode()).hexdigest()[:16]}/k.{'ptx' if self.is_ptx else 'cu'}"
        source = write(path, self.text).resolve()
        options = self.options + ["-G"] * (mode == "debug")
        module = {"file": str(source)} | ({"options": options} if options and not self.is_ptx else {})
        buffers = yaml.safe_load(f"{{{self.buffers}}}")
        spec = {
            "modules": {"main": module},
            "buffers": buffers,
            "launches": [{"kernel": "k", "args": list(buffers)} | yaml.safe_load(f"{{{self.launch}}}")],
            "expect": yaml.safe_load(f"{{{self.expect}}}"),
        }
        return write("spec.yaml", yaml.safe_dump(spec | yaml.safe_load(self.more), sort_keys=False))


def passing_tests(examples):
    """Make the two tests that every example passes: one for the cpu device, and one for a GPU."""
    each = pytest.mark.parametrize("example", examples.values(), ids=examples)

    @each
    @pytest.mark.parametrize("mode", MODES)
    def on_the_cpu(on_cpu, example, mode):
        result = on_cpu(example, mode)
        assert result.status == "passed", messages(result)

    @each
    @pytest.mark.gpu
    def on_a_gpu(write, example):
        (result,) = specrun.apply([example.write(write)], device="cuda").cases
        assert result.status == "passed", messages(result)

    return on_the_cpu, on_a_gpu


@pytest.fixture
def on_cpu(write, monkeypatch):
    """Run an example in this process, and return its result."""

    def on_cpu(example, mode="unoptimized"):
        monkeypatch.setattr(
            programs, "_MIN_SECONDS_TO_OPTIMIZE", float("-inf" if mode == "optimized" else "inf")
        )
        monkeypatch.setattr(programs.LoadedModule, "stored", lambda module, name: None)
        (case,) = load(str(example.write(write, mode)), {})
        device = CpuDevice(engine="thread")
        plan = plan_case(case, device.target)
        assert isinstance(plan, Plan), [finding.message for finding in plan.findings]
        if mode == "optimized":
            with unoptimized_wide_code():
                return at_both_widths(plan).result
        return run_case(device, plan, CaseOptions(), lambda launch: None).result

    return on_cpu


def messages(result):
    return "\n".join(f"{finding.position}: {finding.message}" for finding in result.findings)
