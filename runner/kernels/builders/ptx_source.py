"""Build a module from PTX that the user wrote, and check it with the assembler inside NVRTC."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path

from specrun.kernels.builders.build import Build
from specrun.kernels.cache import digest
from specrun.kernels.compiler import nvrtc
from specrun.kernels.compiler.diagnostics import assembler_errors, in_backticks, problem_of
from specrun.kernels.compiler.options import Architecture, architecture_for, parse_architecture
from specrun.kernels.module import ModuleSource, source_text
from specrun.kernels.reflection.cubin import Cubin, read_cubin
from specrun.kernels.reflection.ptx_entries import entries, with_ptx_types
from specrun.results import Finding, Position, mistake
from specrun.target import Target

_HEADER = re.compile(
    r"\s*\.version\s+\d+\.\d+\s+\.target\s+(?P<target>[\w, ]+?)\s*(?=\n|\.|\Z)"
    r"(\s*\.address_size\s+(?P<bits>\d+))?"
)
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_DEBUG_LINES = re.compile(r"\.(file|loc)\s.*|\.section\s+\.debug\w+\s*\{[^}]*\}")
# The driver still accepts these instructions in old PTX versions, but NVRTC assembles only its own version.
_RETIRED = re.compile(r"without '\.sync' is not supported")
_WRAPPER = Path(__file__).with_name("assemble.cu")


def build_ptx(source: ModuleSource, target: Target) -> Build:
    ptx = source_text(source.code, source.origin)
    plain = _without_comments(ptx)
    body, architecture = _body(plain, source)
    architecture_for(architecture, source, target)
    cubin = _assemble(
        body, architecture_for(architecture if architecture.suffix else None, source, target), source
    )
    declared = {kernel.symbol: (kernel, line) for kernel, line in entries(plain)}
    checked = {kernel.symbol: kernel for kernel in with_ptx_types(cubin.kernels, plain)} if cubin else {}
    kernels = (
        replace(checked.get(symbol, kernel), position=source.place(line))
        for symbol, (kernel, line) in declared.items()
    )
    # The driver refuses bytes outside ASCII, even in a comment.
    return Build(
        digest(ptx, repr(source.origin)),
        ptx,
        plain.encode("ascii", "replace"),
        tuple(kernels),
        cubin.variables if cubin else (),
    )


def machine_code(ptx: str, origin: Position, target: Target) -> bytes | None:
    """Assemble PTX to an optimized cubin, which has no register names and no line numbers."""
    source = ModuleSource("ptx", ptx, origin)
    body, architecture = _body(_without_comments(ptx), source)
    architecture = architecture_for(architecture if architecture.suffix else None, source, target)
    output = nvrtc.run(_wrapped(body, source), [f"-arch=sm_{architecture}"])
    return output.cubin if output.succeeded else None


def _without_comments(ptx: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), ptx)


def _body(plain: str, source: ModuleSource) -> tuple[str, Architecture]:
    header, architecture = _header(plain, source)
    body = _DEBUG_LINES.sub(lambda match: _blank(match[0]), plain[header.end() :])
    return _blank(header[0]) + body, architecture


def _blank(text: str) -> str:
    return "\n" * text.count("\n")


def _header(ptx: str, source: ModuleSource) -> tuple[re.Match[str], Architecture]:
    header = _HEADER.match(ptx)
    architecture = parse_architecture(header["target"].split(",")[0]) if header else None
    if header and header["bits"] == "32":
        place = source.place(ptx.count("\n", 0, header.end()) + 1)
        fix = "Compile it again for 64 bits."
        raise mistake("this PTX has 32-bit addresses, which CUDA no longer runs", place, fix, kind="compile")
    if not header or not architecture or header["bits"] != "64":
        line = ptx.count("\n", 0, len(ptx) - len(ptx.lstrip())) + 1
        fix = "Begin it with three lines such as `.version 8.0`, `.target sm_75` and `.address_size 64`."
        raise mistake(
            "this PTX does not begin with its version, target and address size",
            source.place(line),
            fix,
            kind="compile",
        )
    return header, architecture


def _wrapped(body: str, source: ModuleSource) -> nvrtc.NvrtcProgram:
    """Wrap PTX as inline assembly. NVIDIA's wheels have no `ptxas`, but NVRTC has the assembler built in."""
    literal = json.dumps(body.encode("ascii", "replace").decode().replace("\f", " "))
    return nvrtc.NvrtcProgram(_WRAPPER.name, _WRAPPER.read_text("utf-8"), source.place(1), {"ptx": literal})


def _assemble(body: str, architecture: Architecture, source: ModuleSource) -> Cubin | None:
    program = _wrapped(body, source)
    output = nvrtc.run(program, [f"-arch=sm_{architecture}"])
    if output.succeeded:
        return read_cubin(output.cubin)
    errors = assembler_errors(output.log) or [(0, "this PTX cannot be assembled")]
    if all(_RETIRED.search(message) for _, message in errors):
        return None
    wrapped = nvrtc.run(program, [f"-arch=compute_{architecture}"]).ptx
    lines_before, last = wrapped.partition("ret; }\n")[0].count("\n") + 1, body.rstrip().count("\n") + 1
    findings = []
    for line, message in errors:
        if line - lines_before > last:
            message = "this PTX ends too early: a `}` or a `;` is missing"
        if not _RETIRED.search(message):
            findings.append(
                Finding(
                    "compile", in_backticks(message), source.place(min(max(line - lines_before, 1), last))
                )
            )
    raise problem_of(findings)
