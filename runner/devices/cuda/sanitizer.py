"""Run a worker under compute-sanitizer, and turn what it logs into findings."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from specrun.devices.protocol import DeviceMissing
from specrun.results import Finding, Kind, Note, Position, counted, distinct

if TYPE_CHECKING:
    from specrun.plan.model import Launch, Plan

# One process runs under one tool, so a case runs once under each.
TOOLS = ("memcheck", "racecheck", "synccheck")

_PROGRAM = "compute-sanitizer"
_LOG_VARIABLE = "SPECRUN_SANITIZER_LOG"
_MAX_REPORT_LINES = 12
_MARGIN = re.compile(r"^=+ ?", re.MULTILINE)
_LOCATION = re.compile(r"(?:(Read|Write) access )?(?:at|Device Frame:) ?.*? in (.+?):(\d+)")
_THREAD = re.compile(r"by thread \((\d+),(\d+),(\d+)\) in block \((\d+),(\d+),(\d+)\)")
_ACCESS = re.compile(r"Invalid (?:__(\w+)__ )?(\w+) of size (\d+)")
_ADDRESS = re.compile(r"(?:Address|Access (?:to|at)) (0x[0-9a-f]+)")
_NO_REPORT = re.compile(r"COMPUTE-SANITIZER|(?:ERROR|RACECHECK|LEAK) SUMMARY|\s*$")
_ALLOCATION = re.compile(r"allocation at (0x[0-9a-f]+)")


def find_sanitizer() -> str | None:
    """A toolkit's compute-sanitizer, which suits the machine's driver, or else that of the extra."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(_PROGRAM) or shutil.which(_PROGRAM, path=toolkit) or _found_by_pathfinder()


def _found_by_pathfinder() -> str | None:
    from cuda.pathfinder import find_nvidia_binary_utility

    program: str | None = find_nvidia_binary_utility(_PROGRAM)
    if program and Path(program).match("nvidia/*/bin/*"):
        # Wheels before 13.4.92 lack this helper, through which the sanitizer starts every program.
        return program if (Path(program).parents[1] / _PROGRAM / "TreeLauncherSubreaper").is_file() else None
    return program


def wrap(tool: str, log: Path) -> tuple[list[str], dict[str, str]]:
    """The command prefix and the extra environment variables that run a worker under a tool."""
    if not (program := find_sanitizer()):
        raise DeviceMissing(
            "--sanitize needs compute-sanitizer. Install specrun with the extra `[sanitize]`, put that of a "
            "CUDA toolkit on PATH, or use --device cpu, which finds the same faults."
        )
    options = {"tool": tool, "log-file": str(log), "report-api-errors": "no", "show-backtrace": "device"}
    # The print limit covers the whole process. Only races leave the process alive, so racecheck gets none.
    options |= {"strip-paths": "no", "print-limit": "0" if tool == "racecheck" else "100"}
    return [program, *(f"--{name}={value}" for name, value in options.items())], {_LOG_VARIABLE: str(log)}


@dataclass(frozen=True)
class SanitizerReports:
    """What the sanitizer logged during one launch."""

    faults: tuple[Finding, ...]
    warnings: tuple[Finding, ...]


class SanitizerLog:
    """The log of the sanitizer that this process runs under. It is read after each launch."""

    def __init__(self) -> None:
        self.path = Path(os.environ[_LOG_VARIABLE])
        self.read_up_to = 0

    def new_text(self) -> str:
        """What was logged since the last call."""
        with self.path.open("rb") as file:
            file.seek(self.read_up_to)
            text = file.read().decode(errors="replace")
            self.read_up_to = file.tell()
        return text


def read_reports(
    text: str, launch: Launch, plan: Plan, names: dict[int, str], has_failed: bool = False
) -> SanitizerReports:
    """One finding for each kind and line, however many threads were reported there.

    `names` maps each buffer's address to its name. A report of an unknown form fails the case, unless it
    calls itself a warning, or may just follow from a known fault or from a launch that `has_failed`.
    """
    firsts: dict[tuple[Kind, Position | None], Finding] = {}
    unknown = []
    for report in re.split(r"\n(?=\S)", _MARGIN.sub("", text)):
        if finding := _read_report(report, launch, plan, names):
            firsts.setdefault((finding.kind, finding.position), finding)
        elif not _NO_REPORT.match(report.strip()):
            unknown.append(_unknown_report(report.strip(), launch, plan))
    faults = [
        finding
        for finding in firsts.values()
        if finding.kind not in plan.allow and not plan.allows_finding(finding)
    ]
    is_explained = has_failed or bool(faults)
    warnings: list[Finding] = []
    for finding in distinct(unknown):
        is_warning = is_explained or finding.detail.lower().startswith("warning")
        (warnings if is_warning else faults).append(finding)
    return SanitizerReports(tuple(faults), tuple(warnings))


def _unknown_report(report: str, launch: Launch, plan: Plan) -> Finding:
    lines = report.splitlines()
    title, fix = f"compute-sanitizer reports: {lines[0][:200]}", ""
    kind: Kind = "sanitizer"
    if report.startswith("Internal Sanitizer Error"):
        kind, title = "unsupported", f"compute-sanitizer could not check `{launch.kernel.name}`"
        fix = "Try smaller data, or --device cpu, which finds the same faults."
    detail = "\n".join(lines[:_MAX_REPORT_LINES])
    return Finding(kind, title, _position(report, launch, plan), detail, fix, launch=launch.label)


def _places(report: str) -> list[tuple[str, Position]]:
    return [(verb.lower(), Position(file, int(line))) for verb, file, line in _LOCATION.findall(report)]


def _position(report: str, launch: Launch, plan: Plan) -> Position:
    """The report's first place in the user's own files, or else its first place, or else the kernel."""
    places = [place for _, place in _places(report)]
    own = [place for place in places if place.file in (*launch.module.files, plan.spec)]
    return next(iter(own or places), launch.kernel.position or launch.position)


def _read_report(report: str, launch: Launch, plan: Plan, names: dict[int, str]) -> Finding | None:
    places, position = _places(report), _position(report, launch, plan)
    name = f"`{launch.kernel.name}`"
    if access := _ACCESS.match(report):
        finding = _bad_access(report, name, access, plan, names)
    elif "Race reported" in report:
        finding = Finding(
            "race",
            f"two threads of {name} use the same shared memory without synchronization",
            mend="Put __syncthreads() between the two, or make both atomic.",
            notes=tuple(Note(f"The other side is this {verb}", place) for verb, place in places[1:4]),
        )
    elif report.startswith("Barrier error"):
        cause = report.partition("\n")[0].removeprefix("Barrier error detected.").strip()
        finding = Finding("barrier", f"not all threads of {name} reach a barrier together", detail=cause)
    elif report.startswith("Trace/breakpoint trap"):
        finding = Finding("trap", f"{name} stopped at a trap")
    elif "Device not supported" in report:
        finding = Finding(
            "unsupported", "compute-sanitizer does not support this GPU", mend="Use --device cpu."
        )
    else:
        return None
    if thread := _THREAD.search(report):
        x, y, z, block_x, block_y, block_z = map(int, thread.groups())
        finding = replace(finding, thread=(x, y, z), block=(block_x, block_y, block_z))
        where = f"It was thread {finding.thread} of block {finding.block}."
        finding = replace(finding, detail=f"{finding.detail}\n{where}".strip())
    return replace(finding, position=position, launch=launch.label)


def _bad_access(
    report: str, kernel: str, access: re.Match[str], plan: Plan, names: dict[int, str]
) -> Finding:
    space, verb, size = access.groups()
    what = f"a {size}-byte {verb} by {kernel}"
    if "misaligned" in report:
        return Finding("misaligned", f"{what} has an address that is not a multiple of {size}")
    address, allocation = _ADDRESS.search(report), _ALLOCATION.search(report)
    if not (address and allocation and (start := int(allocation[1], 16)) in names):
        return Finding("out_of_bounds", f"{what} is outside its {space or 'own'} memory")
    buffer = plan.dataset.buffers[names[start]]
    offset = int(address[1], 16) - start
    index = buffer.layout.element_at(offset) if buffer.layout else offset // buffer.type.size
    length = counted(buffer.nbytes // buffer.type.size, "element")
    return Finding(
        "out_of_bounds",
        f"{what} is outside `{buffer.name}`",
        detail=f"It is at `{buffer.name}[{index}]`, and `{buffer.name}` has {length}.",
        buffer=buffer.name,
        first_index=(index,),
    )
