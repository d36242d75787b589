"""`specrun record` from start to end: run the program, write its specs, and report."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from specrun.devices.protocol import DeviceMissing
from specrun.record import report
from specrun.record.capture.program import capture_program
from specrun.record.capture.selection import CaptureSettings
from specrun.record.captures import LaunchFolder, launches_in
from specrun.record.specs.code import kernel_names
from specrun.record.specs.replay import RecordedSpec, SpecSettings, record_spec
from specrun.results import mistake

Printer = Callable[[str], None]


def list_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    settings: CaptureSettings,
    out: Printer,
    say: Printer,
) -> int:
    """Print the program's kernels with `out`, and remarks with `say`. Return its exit code."""
    with tempfile.TemporaryDirectory(prefix="specrun-") as capture:
        code, summary = capture_program(command, environment, replace(settings, limit=0), Path(capture))
    for line in report.kernel_list(summary):
        out(line)
    for line in report.problem_lines(summary, is_listing=True):
        say(line)
    return code


def record_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    settings: CaptureSettings,
    specs: SpecSettings,
    say: Printer,
) -> int:
    """Write the specs of the program's launches, and return its exit code."""
    names = [kernel_names(source, specs.target) for source in specs.sources]
    for source in (source for source, found in zip(specs.sources, names, strict=True) if not found):
        fix = "Name the file that defines the `__global__` or `@triton.jit` function."
        fix += " CUDA C++ in a Python string must be saved as a `.cu` file."
        raise mistake(f"`{source.origin.file}` has no kernel", None, fix)
    settings, recorded = replace(settings, names=frozenset().union(*names)), []
    try:
        specs.folder.mkdir(parents=True, exist_ok=True)
        # The capture is as large as the specs' data, so it goes on the same disk.
        with tempfile.TemporaryDirectory(prefix=".capture-", dir=specs.folder) as capture:
            code, summary = capture_program(command, environment, settings, Path(capture))
            for launch in launches_in(Path(capture)):
                recorded.append(_spec_or_reason(launch, specs))
                say(report.spec_line(recorded[-1]))
    except OSError as error:
        raise mistake(f"`{specs.folder}` cannot be written: {error.strerror}", None, kind="limit") from None
    for line in (*report.problem_lines(summary, is_listing=False), report.totals(summary, recorded)):
        say(line)
    if languages := {each.code.source.language for each in recorded if each.code}:
        flag = " --allow-python" if "triton" in languages else ""
        say(f"To run them: specrun apply {shlex.quote(str(specs.folder))}{flag}")
    return code


def _spec_or_reason(launch: LaunchFolder, specs: SpecSettings) -> RecordedSpec:
    """The program may have run for hours, so a bug that one launch meets must not cost the others."""
    try:
        return record_spec(launch, specs)
    except (OSError, DeviceMissing):
        raise
    except Exception as error:
        if os.environ.get("SPECRUN_DEBUG"):
            raise
        return RecordedSpec(launch.read(), reason=f"a bug in specrun raised {error!r}. Please report it")
