"""The command that runs one case again."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from specrun.reports.text import one_line
from specrun.results import CaseResult


def rerun_command(result: CaseResult, options: Sequence[str]) -> str:
    """A shell command for just this case. `options` are those of the run that can affect its verdict."""
    spec = f"./{result.spec}" if result.spec.startswith("-") else result.spec
    keyword = ["-k", result.id] if "[" in result.id else []
    command = "explore" if result.exploration else "apply"
    if result.exploration:
        options = [*options, "--tries", str(max(result.exploration.tries, 1))]
    return " ".join(_quote(word) for word in ["specrun", command, spec, *keyword, *options])


def entry_lines(result: CaseResult) -> list[str]:
    """The entry that repeats what `explore` found, indented so that it can be pasted under `cases`."""
    entry = result.exploration.entry if result.exploration else ""
    lines = ["To repeat it with `apply`, add this under `cases`:", *entry.split("\n")] if entry else []
    return [f"  {one_line(line)}" for line in lines]


def _quote(word: str) -> str:
    if one_line(word) == word:
        return shlex.quote(word)
    return "$'" + one_line(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
