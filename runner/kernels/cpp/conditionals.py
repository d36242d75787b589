"""Find each `#if` that tests an undefined name after a missing header was skipped.

The header might have defined the name, and then the wrong branch is tested. Only the preprocessor knows which
directives it reaches, so the debug compile gets a `#warning` ahead of each one.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from specrun.kernels.compiler.diagnostics import diagnostics
from specrun.kernels.cpp.includes import CppFile
from specrun.kernels.cpp.libraries import ABSENT, STANDARD_HEADER, SYSTEM_HEADER
from specrun.kernels.cpp.selection import DeviceCodeSelection
from specrun.kernels.cpp.tokens import CppToken, Directive, Edit
from specrun.results import Finding, Position

_OPENING = ("if", "ifdef", "ifndef")
# The compiler or the build sets these, and no header does.
_NOT_FROM_A_HEADER = re.compile(
    r"defined|true|false|and|or|not|_\w*|N?DEBUG|WIN(32|64)|UNIX|APPLE|MACOSX|linux|(USE|WITH)_(ROCM|HIP)|(HIP|ROCM)_\w+"
)
_MAX_LISTED = 4
_PROBE = re.compile(r"#warning directive: (default|undefined) (\w+) (\d+)")


@dataclass(frozen=True)
class UndefinedName:
    """A name that an `#if` tested while it was undefined, with the headers that were skipped before it."""

    name: str
    file: str
    offset: int
    skipped: tuple[str, ...]

    def warning(self, position: Position) -> Finding:
        headers = ", ".join(f"`{name}`" for name in self.skipped[:_MAX_LISTED])
        headers += f" and {len(self.skipped) - _MAX_LISTED} more" * (len(self.skipped) > _MAX_LISTED)
        return Finding(
            "compile",
            f"`{self.name}` is tested here but is not defined, and a skipped header may define it",
            position,
            f"The module was compiled without {headers}, so this may not be the branch that you ship.",
            f"List the header's folder under `include`, or add `defines: {{{self.name}: ...}}`. "
            f"If it is meant to be undefined, add `options: [-U{self.name}]`.",
        )


def may_define_names(stub: str) -> bool:
    """Return whether a stub replaces a missing header whose macros specrun does not know in full."""
    return stub.startswith(ABSENT) and not STANDARD_HEADER.fullmatch(stub.removeprefix(ABSENT))


def probes(file: CppFile, selection: DeviceCodeSelection) -> Iterator[Edit]:
    """Yield the edits that make the compiler warn about each undefined name. Line numbers are preserved."""
    # For each open `#if`, the number of its `#elif`s that became an `#else` and a nested `#if`.
    nested: list[int] = []
    matters = _affecting_device_code(file, selection)
    for directive in file.scan.directives:
        if directive.name not in (*_OPENING, "elif", "else", "endif"):
            continue
        checks = "".join(_probe(token, directive, file) for token in _tested(directive, matters))
        resume = f"#line {file.position(directive.start).line}\n"
        if directive.name in _OPENING:
            nested.append(0)
            yield directive.start, directive.start, checks + resume
        elif nested and directive.name == "elif" and checks:
            nested[-1] += 1
            name_end = file.text.index("elif", directive.start) + len("elif")
            yield directive.start, name_end, f"#else\n{checks}{resume}#if  "
        elif nested and directive.name == "endif":
            yield directive.start, directive.start, "#endif\n" * nested.pop()
        # A `#line` in a branch that is not taken has no effect.
        yield directive.end, directive.end, f"\n#line {file.position(directive.end).line}\n"


def _tested(directive: Directive, matters: set[int]) -> list[CppToken]:
    if directive.start not in matters or any(token.text.startswith("__has_") for token in directive.tokens):
        return []
    names = (token for token in directive.tokens if token.text.isidentifier())
    return [token for token in names if not _NOT_FROM_A_HEADER.fullmatch(token.text)]


def _probe(token: CppToken, directive: Directive, file: CppFile) -> str:
    later = (other for other in file.scan.directives if other.start > directive.start)
    own = [other.tokens for other in later if other.name == "define" and other.tokens]
    definition = next((tokens for tokens in own if tokens[0].text == token.text), None)
    is_negated = directive.name == "ifndef" or directive.tokens[0].text == "!"
    if is_negated and definition and (len(definition) == 1 or definition[1].start == definition[0].end):
        return ""  # This is an include guard, or it supplies a function-like macro.
    kind = "default" if is_negated and definition else "undefined"
    return f"#ifndef {token.text}\n#warning {kind} {token.text} {token.start}\n#endif\n"


def _affecting_device_code(file: CppFile, selection: DeviceCodeSelection) -> set[int]:
    """Return the offsets of each `#if` and `#elif` around device code, or around a macro that it uses."""
    starts = sorted(
        [token.start for token in file.scan.tokens if selection.keeps(file, token.start)]
        + [include.start for include in file.includes if include.path]
        + [
            directive.start
            for directive in file.scan.directives
            if directive.name in ("define", "undef") and _is_used(directive, selection)
        ]
    )
    found, groups = set(), list[list[int]]()
    for directive in file.scan.directives:
        if directive.name in _OPENING:
            groups.append([directive.start])
        elif groups and directive.name == "elif":
            groups[-1].append(directive.start)
        elif groups and directive.name == "endif":
            group = groups.pop()
            is_inside = selection.keeps(file, directive.start)
            if is_inside or bisect_left(starts, group[0]) < bisect_left(starts, directive.start):
                found.update(group)
    return found


def _is_used(directive: Directive, selection: DeviceCodeSelection) -> bool:
    name = directive.tokens[0].text if directive.tokens else ""
    return name in selection.words or name in selection.tested


def undefined_names(log: str) -> list[UndefinedName]:
    """Read the first test of each undefined name from the log of a compile with `probes`."""
    skipped: dict[str, None] = {}
    found: dict[str, UndefinedName] = {}
    for warning in diagnostics(log):
        if may_define_names(warning.file):
            skipped[warning.file.removeprefix(ABSENT)] = None
        elif probe := _PROBE.match(warning.message):
            # A library's header is not where a program sets a value for which it has a default.
            suspects = [
                name for name in skipped if probe[1] != "default" or not SYSTEM_HEADER.fullmatch(name)
            ]
            if suspects:
                found.setdefault(
                    probe[2], UndefinedName(probe[2], warning.file, int(probe[3]), tuple(suspects))
                )
    return list(found.values())
