"""Pools that take turns, as the sanitizer's tools do on a GPU in exclusive-process mode."""

from functools import partial

from specrun.execute.case.run_case import CaseOptions, run_case
from specrun.execute.workers.channel import LocalChannel
from specrun.execute.workers.exclusive import ExclusivePools
from specrun.execute.workers.jobs import Job
from specrun.execute.workers.pool import WorkerPool
from specrun.execute.workers.process import DeviceSlot
from specrun.execute.workers.sanitize import submit_to_each
from specrun.plan.build import plan_case
from specrun.spec.cases import load
from specrun.target import cpu_target
from tests.execute import specs


def test_a_pool_is_closed_before_the_next_one_opens(write, tmp_path):
    events = []

    class RecordingChannel(LocalChannel):
        def __init__(self, poll):
            events.append("open")
            super().__init__(DeviceSlot("cpu"), poll)

        def close(self, keep):
            super().close(keep)
            events.append("close")

    specs.suite(write, a=specs.sizes(1, 2, 3))
    plans = [plan_case(case, cpu_target()) for case in load(str(tmp_path / "a.yaml"), {})]
    pools = ExclusivePools(
        [partial(WorkerPool, [RecordingChannel], eager=True, budget=1e9, keep_warm=False)] * 2
    )
    tools = [partial(pools.submit, number) for number in range(2)]
    try:
        futures = [submit_to_each(tools, Job(plan, run_case, CaseOptions())) for plan in plans]
        assert [future.result(120).result.status for future in futures] == ["passed"] * 3
    finally:
        pools.close()
    assert len(events) >= 4 and events == ["open", "close"] * (len(events) // 2)
