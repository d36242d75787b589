"""Run a plan on a device: make its launches, and check the outputs at each checkpoint."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from specrun.checks.checker import Checker
from specrun.checks.kinds.printed import check_printed, printed_lines
from specrun.checks.kinds.read_only import modified
from specrun.checks.kinds.unwritten import digest, parts_read
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.contents import Contents
from specrun.devices.protocol import Device, Fault, ModuleCoverage, Session, SessionSettings
from specrun.plan.model import Checkpoint, Launch, Plan
from specrun.plan.naming import AT_THE_END
from specrun.results import Finding

# Called with each launch before it starts, and with None when no kernel is running. Timeouts rely on it.
OnLaunch = Callable[[Launch | None], None]


@dataclass
class RunRecord:
    """What happened in one run of a plan, apart from the results that its `Checker` keeps."""

    faults: tuple[Finding, ...] = ()
    is_fatal: bool = False
    findings: list[Finding] = field(default_factory=list)
    # The label of the last checkpoint, unless the run ended in a fault.
    ended_after: str = AT_THE_END
    printed: str = ""
    warnings: tuple[Finding, ...] = ()
    uninitialized_loads: Mapping[int, Finding] = field(default_factory=dict)
    # For comparing runs: a digest of the checked values at each checkpoint after an uninitialized load.
    digests: dict[str, object] = field(default_factory=dict)
    coverage: Mapping[str, ModuleCoverage] = field(default_factory=dict)
    # In seconds. For a launch on several cores, it is what one core would have taken.
    longest_launch: float = 0.0
    depends_on_order: bool = False


@dataclass(frozen=True)
class PlanRunner:
    """Runs one plan as often as needed, each time from fresh data."""

    device: Device
    plan: Plan
    contents: Contents
    on_launch: OnLaunch

    def run(
        self, settings: SessionSettings, checker: Checker | None = None, until: str = AT_THE_END
    ) -> RunRecord:
        """Run up to the checkpoint `until`. Raises `Problem` if the device cannot run the plan."""
        record = RunRecord()
        with self.device.open(self.plan, self.contents, settings) as session:
            try:
                self._run_steps(session, record, settings, checker, until)
            except Fault as fault:
                record.faults, record.is_fatal = fault.findings, fault.fatal
            finally:
                self.on_launch(None)
            record.printed, record.uninitialized_loads = session.printed, dict(session.uninitialized_loads)
            record.coverage, record.warnings = session.coverage, tuple(session.warnings)
            record.depends_on_order = session.depends_on_order
        return record

    @contextmanager
    def after_launches(self) -> Iterator[Session]:
        """A session in which every launch has run, with nothing checked. Raises `Fault` if one fails."""
        with self.device.open(self.plan, self.contents, SessionSettings()) as session:
            for launch in self.plan.launches:
                self.on_launch(launch)
                session.launch(launch)
            self.on_launch(None)
            yield session

    def snapshot(self, session: Session) -> Snapshot:
        return Snapshot(session.read, self.contents)

    def _run_steps(
        self,
        session: Session,
        record: RunRecord,
        settings: SessionSettings,
        checker: Checker | None,
        until: str,
    ) -> None:
        verdict = self.plan.verdict

        def passes(checkpoint: Checkpoint, snapshot: Snapshot) -> bool:
            if settings.substituted_loads or session.uninitialized_loads:
                record.digests[checkpoint.label] = self._digest(checkpoint, snapshot, session)
            return not checker or bool(verdict.fault) or checker.run_checks(checkpoint, snapshot)

        for step in self.plan.steps:
            if isinstance(step, Launch):
                self._launch(session, step, record)
                if checker:
                    checker.launches.append(step)
                continue
            self.on_launch(None)
            if not passes(step, self.snapshot(session)) or step.label == until:
                record.ended_after = step.label
                break
        self.on_launch(None)
        session.finish()
        snapshot = self.snapshot(session)
        if record.ended_after == AT_THE_END:
            passes(Checkpoint(AT_THE_END, verdict.checks), snapshot)
        if checker and checker.saver:
            checker.saver.final(snapshot)
        if checker and not verdict.fault:
            for buffer in self.plan.dataset.buffers.values():
                if buffer.read_only:
                    record.findings += modified(buffer, snapshot, checker.launches)
            if verdict.printed and record.ended_after == AT_THE_END:
                record.findings += check_printed(verdict.printed, session.printed)

    def _launch(self, session: Session, launch: Launch, record: RunRecord) -> None:
        self.on_launch(launch)
        started, worked = time.monotonic(), time.process_time()
        try:
            session.launch(launch)
        finally:
            taken = max(time.monotonic() - started, time.process_time() - worked)
            record.longest_launch = max(record.longest_launch, taken)

    def _digest(self, checkpoint: Checkpoint, snapshot: Snapshot, session: Session) -> object:
        verdict = self.plan.verdict
        parts = [
            part for check in checkpoint.checks for part in parts_read(check, snapshot, only_outputs=False)
        ]
        if verdict.fault and not checkpoint.checks:
            parts = [part for name in snapshot.items_by_name for part in snapshot.select(name).parts]
        return digest(parts), printed_lines(session.printed) if verdict.printed else None


def forward_launches(original: Plan, changed: Plan, on_launch: OnLaunch) -> OnLaunch:
    """Report each launch of the changed plan as its original, which is what the worker's timeout knows."""
    originals = dict(zip(map(id, changed.launches), original.launches, strict=True))
    return lambda launch: on_launch(launch and originals[id(launch)])
