"""Run a case in both engines, and require the same bytes and the same findings."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, replace
from unittest import mock

from specrun.devices.cpu.codegen import jit
from specrun.devices.cpu.device import CpuDevice
from specrun.devices.cpu.host.programs import LoadedModule
from specrun.execute.case.run_case import CaseOptions, run_case
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.plan.ptx_edits import with_launches
from specrun.results import CaseResult
from specrun.spec.cases import load
from specrun.target import cpu_target


class WatchedDevice(CpuDevice):
    """Keeps what each session has left in memory, and how many launches the wide engine has finished."""

    def __init__(self, engine, cores=1):
        super().__init__(lambda: cores, engine)
        self.sessions, self.wide_launches = [], 0

    @contextmanager
    def open(self, plan, contents, settings):
        with super().open(plan, contents, settings) as session:
            yield session
            memory = {name: session.read(name).tobytes() for name in plan.dataset.items}
            self.sessions.append((settings, memory, session.printed, session.depends_on_order))
            self.wide_launches += session.wide_launches


@dataclass
class Compared:
    result: CaseResult
    wide_launches: int


def plans_of(spec, params=None):
    plans = [plan_case(case, cpu_target(), allow_python=True) for case in load(str(spec), params or {})]
    assert all(isinstance(plan, Plan) for plan in plans), plans
    return plans


def with_timeout(plan, seconds):
    return with_launches(plan, lambda launch: replace(launch, timeout=seconds))


@contextmanager
def unoptimized_wide_code():
    """Compile for the wide engine without optimizing, which takes a third of the time."""
    compile_ir, build = jit.object_code, LoadedModule.build_wide

    def build_wide(module, symbol):
        with (
            mock.patch.object(jit, "object_code", lambda text, optimize: compile_ir(text, False)),
            mock.patch.object(module, "_cached", lambda name, make: make()),
        ):
            return build(module, symbol)

    with mock.patch.object(LoadedModule, "build_wide", build_wide):
        yield


def at_both_widths(plan, cores=2):
    devices = WatchedDevice("thread"), WatchedDevice("wide", cores)
    one, wide = (
        replace(run_case(device, plan, CaseOptions(), lambda launch: None).result, seconds=0)
        for device in devices
    )
    if any(finding.kind == "timeout" for finding in one.findings):
        # Where a launch is when its time runs out depends on its speed.
        assert [finding.kind for finding in wide.findings] == [finding.kind for finding in one.findings]
    else:
        assert repr(wide) == repr(one)  # A finding may hold a NaN.
        is_same_memory = devices[1].sessions == devices[0].sessions
        assert is_same_memory
    return Compared(wide, devices[1].wide_launches)


def sample(config, items, count):
    """Return a seeded choice of `count` items, or all of them under `pytest --exhaustive`."""
    items = list(items)
    return items if config.getoption("exhaustive") else random.Random(0).sample(items, min(count, len(items)))
