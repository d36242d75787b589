"""Parse the errors and warnings in the compiler's log."""

from __future__ import annotations

import re
from dataclasses import dataclass

from specrun.results import Finding, Problem, counted

_HEAD = re.compile(
    r"^(.+?)\((\d+)\): (?:catastrophic |internal )?(error|warning|remark)[^:\n]*: ", re.MULTILINE
)
_CARET = re.compile(r"^.*\n  ([ \t]*)\^$", re.MULTILINE)
_CONTEXT = re.compile(r"(instantiation of .*?) at line (\d+)(?: of (.+))?$", re.MULTILINE)
_ASSEMBLER = re.compile(r"^ptxas (?:.*?, line (\d+); )?(?:error|fatal) *: (.*)$", re.MULTILINE)
_MAX_SHOWN = 10


@dataclass(frozen=True)
class Diagnostic:
    """One error, warning or remark from the compiler.

    `uses` are the template instantiations that led to it, innermost first, each as text, file and line.
    """

    file: str
    line: int
    column: int
    is_error: bool
    message: str
    detail: str = ""
    uses: tuple[tuple[str, str, int], ...] = ()


def diagnostics(log: str) -> list[Diagnostic]:
    heads = list(_HEAD.finditer(log))
    ends = [head.start() for head in heads[1:]] + [len(log)]
    return [_diagnostic(head, log[head.end() : end]) for head, end in zip(heads, ends, strict=False)]


def _diagnostic(head: re.Match[str], text: str) -> Diagnostic:
    caret = _CARET.search(text)
    message, _, detail = text[: caret.start() if caret else None].partition("\n")
    uses = tuple((use[1], use[3] or head[1], int(use[2])) for use in _CONTEXT.finditer(text))
    detail = "\n".join(line.strip() for line in detail.splitlines() if caret and line.startswith(" " * 8))
    return Diagnostic(
        head[1], int(head[2]), len(caret[1]) + 1 if caret else 0, head[3] == "error", message, detail, uses
    )


def assembler_errors(log: str) -> list[tuple[int, str]]:
    """Return the errors of ptxas, each with its line in the PTX, or 0 if it has none."""
    errors = [(int(match[1] or 0), match[2].strip()) for match in _ASSEMBLER.finditer(log)]
    return [error for error in errors if "assembly aborted" not in error[1]]


def in_backticks(message: str) -> str:
    """Replace the compiler's quotes around names with the backticks that findings use."""
    return re.sub(r"""(?<!\w)(["'])(.+?)\1(?!\w)""", r"`\2`", message)


def problem_of(findings: list[Finding]) -> Problem:
    """Report the first errors and count the rest, which mostly follow from them."""
    findings = list(dict.fromkeys(findings))
    if len(findings) > _MAX_SHOWN + 1:
        rest = Finding(
            "compile",
            f"and {counted(len(findings) - _MAX_SHOWN, 'more error')}",
            findings[_MAX_SHOWN].position,
        )
        findings = [*findings[:_MAX_SHOWN], rest]
    return Problem(*findings)
