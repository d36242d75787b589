"""Replay drafts of a captured launch's spec, and keep the best one that gives the captured outputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.devices.protocol import DeviceMissing
from specrun.execute.settings import RunSettings
from specrun.execute.suite import run
from specrun.execute.suite.observer import SilentObserver
from specrun.kernels.module import ModuleSource
from specrun.kernels.names import demangle_all
from specrun.plan.naming import slug
from specrun.record.captures import CapturedLaunch, LaunchFolder, Unrecordable
from specrun.record.module_images import read_image
from specrun.record.specs.code import KernelCode, base_name, code_choices
from specrun.record.specs.drafting import DraftChoices, DraftedSpec, SpecInputs, draft_spec
from specrun.record.specs.spec_files import SpecFiles
from specrun.record.specs.variables import variables_to_set
from specrun.results import FAULT_KINDS, CaseResult, Problem
from specrun.target import Target

_MOST_END_POINTERS = 4
# A draft with a wrong choice may never end, so on a GPU it gets this long beyond ten times the real launch.
_SPARE_SECONDS = 5


@dataclass(frozen=True)
class SpecSettings:
    """Specs are written to `folder`, bound to `sources` where those have the kernel, and run on `target`."""

    folder: Path
    sources: Sequence[ModuleSource]
    target: Target


@dataclass(frozen=True)
class RecordedSpec:
    """What became of a captured launch: a `spec` that runs `code`, or else the `reason` why there is none.

    `remark` is a weakness of the spec or, for a launch that failed in the program, how the replay ended.
    """

    launch: CapturedLaunch
    spec: Path | None = None
    code: KernelCode | None = None
    reason: str = ""
    remark: str = ""


def record_spec(captured: LaunchFolder, settings: SpecSettings) -> RecordedSpec:
    launch, reasons = captured.read(), []
    stem = slug(base_name(launch).rpartition("::")[2]) + ("" if launch.outcome == "finished" else "-fault")
    with closing(SpecFiles(settings.folder, stem, launch, captured)) as files:
        try:
            image = read_image(captured.module(launch).read_bytes(), launch.compute)
            variables = variables_to_set(launch, captured, image)
            for code in code_choices(
                launch, image, variables, settings.sources, settings.folder, settings.target
            ):
                inputs = SpecInputs(launch, captured, code, variables, files.data_folder, settings.target)
                try:
                    remark = _Replayer(inputs, files).write_best()
                except Unrecordable as reason:
                    reasons.append(str(reason))
                    continue
                files.keep(code)
                return RecordedSpec(launch, files.spec, code, remark=remark)
        except Unrecordable as reason:
            reasons.append(str(reason))
        except Problem as problem:
            reasons.append(problem.findings[0].title)
    return RecordedSpec(launch, reason=reasons[0] if reasons else "its module has no code for this GPU")


class _Replayer:
    """Tries the drafts of one spec. The last one that it replays is left in the files."""

    def __init__(self, inputs: SpecInputs, files: SpecFiles) -> None:
        self._inputs, self._files = inputs, files
        is_gpu = inputs.target.kind == "cuda"
        self._timeout = round(_SPARE_SECONDS + 10 * inputs.launch.seconds) if is_gpu else None
        self._written: tuple[DraftChoices, CaseResult] | None = None

    def write_best(self) -> str:
        """Return the remark on the spec, or raise `Unrecordable`."""
        first = draft_spec(self._inputs, DraftChoices())
        if self._inputs.launch.outcome != "finished":
            return self._replay_fault()
        has_change = any(self._inputs.folder.after(buffer.index).exists() for buffer in first.buffers)
        choices = self._passing_choices(first) if has_change else DraftChoices()
        # An output that starts as poison shows a value that an edit no longer writes.
        for index in draft_spec(self._inputs, choices).possible_outputs:
            if self._passes(wider := replace(choices, outputs=choices.outputs | {index})):
                choices = wider
        if not (has_change or choices.outputs):
            reason = "it changed none of its buffers, so a spec would prove nothing"
            raise Unrecordable("; ".join([reason, *first.doubts]))
        result = self._replay(choices)
        if _weakness(result) and self._passes(exact := replace(choices, exact=True)):
            choices = exact
        if (result := self._replay(choices)).status != "passed":
            raise Unrecordable(f"its results differ from one replay to the next: {_cause(result)}")
        return "; ".join(filter(None, (_weakness(result), *first.unchecked)))

    def _passing_choices(self, first: DraftedSpec) -> DraftChoices:
        result = self._replay(DraftChoices(timeout=self._timeout))
        if result.status == "passed":
            return DraftChoices()
        for place in first.possible_ends[:_MOST_END_POINTERS] if result.status == "failed" else ():
            if self._passes(DraftChoices(end_pointer=place)):
                return DraftChoices(end_pointer=place)
        code = self._inputs.code
        subject = f"the replay of `{code.source.origin.file}`" if code.is_source else "the replay"
        failure = "does not give the recorded outputs" if result.status == "failed" else "cannot be run"
        failure = "faults" if _fault(result) else failure
        raise Unrecordable("; ".join([f"{subject} {failure}: {_cause(result)}", *first.doubts]))

    def _replay_fault(self) -> str:
        """A spec of a fault has no goldens, so it cannot pass whatever its replay does."""
        if self._inputs.launch.outcome == "unfinished":
            # Another thread may have seen its fault and ended the program. More often that was Ctrl-C.
            brief = self._replay(DraftChoices(timeout=self._timeout))
            if not _fault(brief) or any(each.kind == "timeout" for each in brief.findings):
                raise Unrecordable("the program ended while it ran")
        result = self._replay(DraftChoices())
        if fault := _fault(result):
            return f"The replay fails too: {fault}"
        if result.status != "failed" and result.status != "passed":
            raise Unrecordable(f"the replay cannot be run: {_cause(result)}")
        return "The replay does not fault. Try `--device cpu` or `--sanitize`, which see more"

    def _passes(self, choices: DraftChoices) -> bool:
        return self._replay(replace(choices, timeout=self._timeout)).status == "passed"

    def _replay(self, choices: DraftChoices) -> CaseResult:
        if self._written and self._written[0] == choices:
            return self._written[1]
        self._files.write(draft_spec(self._inputs, choices), self._inputs.code)
        settings = RunSettings(device=self._inputs.target.kind, jobs=1, allow_python=True, orders=0)
        done = run.apply(
            [str(self._files.hidden_spec)], settings, SilentObserver(), self._files.write_goldens
        )
        if done.interrupted:
            raise KeyboardInterrupt
        if not done.cases:
            raise DeviceMissing(done.message)
        self._written = choices, done.cases[0]
        return done.cases[0]


def _fault(result: CaseResult) -> str:
    return next((demangle_all(each.title) for each in result.findings if each.kind in FAULT_KINDS), "")


def _cause(result: CaseResult) -> str:
    return _fault(result) or (result.findings[0].title if result.findings else result.reason)


def _weakness(result: CaseResult) -> str:
    return next((each.title for each in result.warnings if each.kind == "weak_check"), "")
