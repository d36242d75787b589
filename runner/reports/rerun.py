"""The command that runs one case again."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from specrun.reports.text import one_line
from specrun.results import CaseResult


def rerun_command(result: CaseResult, options: Sequence[str]) -> str:
    """`options` are those of the run that can change a verdict. A whole id picks just its case."""
    spec = f"./{result.spec}" if result.spec.startswith("-") else result.spec
    keyword = ["-k", result.id] if "[" in result.id else []
    return " ".join(_quote(word) for word in ["specrun", "apply", spec, *keyword, *options])


def _quote(word: str) -> str:
    if one_line(word) == word:
        return shlex.quote(word)
    return "$'" + one_line(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
