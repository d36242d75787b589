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
    return " ".join(_quote(word) for word in ["specrun", "apply", spec, *keyword, *options])


def _quote(word: str) -> str:
    if one_line(word) == word:
        return shlex.quote(word)
    return "$'" + one_line(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
