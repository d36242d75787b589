"""One run of a plan on a device: launch, look, judge."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from specrun.checks.checker import Checker
from specrun.checks.kinds.printed import check_printed, printed_lines
from specrun.checks.kinds.read_only import modified
from specrun.checks.kinds.unwritten import digest, parts_read
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, Poison, Session
from specrun.plan.model import Checkpoint, Launch, Plan
from specrun.plan.naming import AT_THE_END
from specrun.results import Finding

OnLaunch = Callable[[Launch | None], None]


@dataclass
class RunRecord:
    """What one run showed, beside its judge's rulings. It `ended_after` a checkpoint, if it did not fault.

    `traces` tell if the checked values changed between runs. They are taken only once a load was unset.
    """

    faults: tuple[Finding, ...] = ()
    is_fatal: bool = False
    findings: list[Finding] = field(default_factory=list)
    ended_after: str = AT_THE_END
    printed: str = ""
    unset_loads: Mapping[int, Finding] = field(default_factory=dict)
    traces: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class PlanRunner:
    """Runs one plan as often as needed, each time from fresh data."""

    device: Device
    plan: Plan
    contents: Contents
    on_launch: OnLaunch

    def run(self, poison: Poison, judge: Checker | None, until: str = AT_THE_END) -> RunRecord:
        """Raises `Problem` if the device cannot run the plan. Without a judge, only traces are taken."""
        trial = RunRecord()
        with self.device.open(self.plan, self.contents, poison) as session:
            try:
                self._steps(session, trial, poison, judge, until)
            except Fault as fault:
                trial.faults, trial.is_fatal = fault.findings, fault.fatal
            finally:
                self.on_launch(None)
            trial.printed, trial.unset_loads = session.printed, dict(session.unset_loads)
        return trial

    def _steps(
        self, session: Session, trial: RunRecord, poison: Poison, judge: Checker | None, until: str
    ) -> None:
        for step in self.plan.steps:
            if isinstance(step, Launch):
                self.on_launch(step)
                session.launch(step)
                if judge:
                    judge.launches.append(step)
                continue
            self.on_launch(None)
            if (
                not self._look(step, self._moment(session), session, trial, poison, judge)
                or step.label == until
            ):
                trial.ended_after = step.label
                break
        self.on_launch(None)
        session.finish()
        moment, verdict = self._moment(session), self.plan.verdict
        if trial.ended_after == AT_THE_END:
            self._look(Checkpoint(AT_THE_END, verdict.checks), moment, session, trial, poison, judge)
        if judge and judge.saver:
            judge.saver.final(moment)
        if judge and not verdict.fault:
            for buffer in self.plan.dataset.buffers.values():
                if buffer.read_only:
                    trial.findings += modified(buffer, moment, judge.launches)
            if verdict.printed and trial.ended_after == AT_THE_END:
                trial.findings += check_printed(verdict.printed, session.printed)

    def _moment(self, session: Session) -> Snapshot:
        return Snapshot(session.show, self.contents, self.device.target)

    def _look(
        self,
        checkpoint: Checkpoint,
        moment: Snapshot,
        session: Session,
        trial: RunRecord,
        poison: Poison,
        judge: Checker | None,
    ) -> bool:
        if poison.swapped or session.unset_loads:
            trial.traces[checkpoint.label] = self._trace(checkpoint, moment, session)
        return not judge or bool(self.plan.verdict.fault) or judge.judge(checkpoint, moment)

    def _trace(self, checkpoint: Checkpoint, moment: Snapshot, session: Session) -> object:
        verdict = self.plan.verdict
        parts = [
            part for check in checkpoint.checks for part in parts_read(check, moment, only_outputs=False)
        ]
        if verdict.fault and not checkpoint.checks:
            parts = [part for name in moment.items_by_name for part in moment.select(name).parts]
        return digest(parts), printed_lines(session.printed) if verdict.printed else None
