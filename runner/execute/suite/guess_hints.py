"""When a draft of `specrun init` fails, name the guesses that may be the cause in place of the kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.encoding import decode_text
from specrun.results import FAULT_KINDS, CaseResult, Finding
from specrun.spec.guesses import guesses_in

_MAX_LISTED = 6
# These follow from the sizes of the buffers and of the launch, whatever the values are.
_ABOUT_SIZES = ("unwritten", "race", "barrier", "uninitialized")
_ABOUT_THE_RUN = {*FAULT_KINDS, *_ABOUT_SIZES, "mismatch", "assertion", "modified", "nondeterministic"}
_SECTION = re.compile(r"(\w+):")
_KEY = re.compile(r'[ -]+"?(\w+)"?:')


@dataclass(frozen=True)
class _SpecLine:
    """A line of a draft, which has one entry on each. `words` are those of the value."""

    number: int
    section: str
    key: str
    words: frozenset[str]


def with_guesses_named(result: CaseResult) -> CaseResult:
    """Add the guesses that bear on a case's first finding to its detail, the nearest first."""
    try:
        text = decode_text(Path(result.spec).read_bytes()) if Path(result.spec).is_file() else ""
    except OSError:
        return result
    guesses = {guess.line: guess.text for guess in guesses_in(text)}
    first, *others = result.findings
    lines = _lines_behind(first, result.spec, list(_entries(text))) if guesses else []
    numbers = [number for number in dict.fromkeys(line.number for line in lines) if number in guesses]
    if not numbers:
        return result
    heading = "The cause may be a guess that `specrun init` made, and not the kernel:"
    listed = (f"  {result.spec}:{number}: {guesses[number]}" for number in numbers[:_MAX_LISTED])
    detail = "\n".join([first.detail, heading, *listed]).lstrip("\n")
    return replace(result, findings=(replace(first, detail=detail), *others))


def _entries(text: str) -> Iterator[_SpecLine]:
    section = ""
    for number, line in enumerate(text.split("\n"), 1):
        if heading := _SECTION.match(line):
            section = heading[1]
        elif not line.lstrip().startswith("#"):
            key = _KEY.match(line)
            words = re.findall(r"\w+", line[key.end() if key else 0 :])
            yield _SpecLine(number, section, key[1] if key else "", frozenset(words))


def _lines_behind(finding: Finding, spec: str, lines: list[_SpecLine]) -> list[_SpecLine]:
    """The lines that a finding depends on. Each follows the params that it uses."""
    found = []
    if finding.kind in ("spec", "limit") and finding.position and finding.position.file == spec:
        found = [line for line in lines if line.number == finding.position.line]
    elif finding.kind in _ABOUT_THE_RUN:
        data = [line for line in lines if line.section in ("buffers", "arrays")]
        checks = [line for line in lines if line.section == "expect" and finding.kind == "mismatch"]
        found = [line for line in checks + data if line.key == finding.buffer]
        found += [line for line in lines if line.section == "launches"]
        found += [] if finding.kind in _ABOUT_SIZES else data
    params = [line for line in lines if line.section in ("params", "let")]
    return [each for line in found for each in (*(used for used in params if used.key in line.words), line)]
