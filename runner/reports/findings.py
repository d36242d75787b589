"""Render findings as text. Spec errors and kernel failures share this one renderer."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from specrun.reports.source_lines import SourceFiles, width
from specrun.reports.text import Style, harmless, one_line, paint
from specrun.results import ERROR_KINDS, CaseResult, Finding, Position, counted

_MAX_PRINTED_LINES = 20
# The fix is printed beside the caret if the line is then no wider than this.
_MAX_CARET_LINE = 120


class FindingRenderer:
    """Formats a finding as a compiler does: a title, the source line with a caret, details and the fix."""

    def __init__(self, color: bool = False) -> None:
        self._color = color
        self._sources = SourceFiles()

    def case(self, result: CaseResult) -> str:
        """All the findings of a case, followed by the last lines that its kernels printed."""
        text = "\n\n".join(self.finding(finding, result.id) for finding in result.findings)
        return "\n".join([text, *self._printed(result)])

    def warning(self, warning: Finding, case_id: str) -> str:
        label = f"{self._paint('warning', 'yellow')} {one_line(case_id)}"
        return "\n".join([self._heading(label, warning), *self._body(warning)])

    def finding(self, finding: Finding, case_id: str = "") -> str:
        is_error = finding.kind in ERROR_KINDS and not finding.is_warning
        label = (
            self._paint("error", "red") if is_error else f"{self._paint('FAILED', 'red')} {one_line(case_id)}"
        )
        lines = [self._heading(label, finding), *self._body(finding)]
        if is_error and "[" in case_id:
            lines.append(self._paint(f"  in case {one_line(case_id)}", "dim"))
        if finding.is_warning:
            lines.append(self._paint("  This is a warning, which fails the case because of --strict.", "dim"))
        return "\n".join(lines)

    def _heading(self, label: str, finding: Finding) -> str:
        return f"{label}: {self._paint(one_line(finding.title), 'bold')}"

    def _body(self, finding: Finding) -> list[str]:
        fix, detail = harmless(finding.mend), harmless(finding.detail).strip("\n")
        position = finding.position
        beside = bool(position and not detail and not finding.notes and self._fits_beside(position, fix))
        lines: list[str] = []
        if position:
            lines += self.excerpt(position, fix if beside else "")
        lines += _indented(detail)
        for note in finding.notes:
            lines += [*_indented(harmless(note.text)), *self.excerpt(note.position, "")]
        if not beside:
            lines += _indented(fix)
        return lines

    def _fits_beside(self, position: Position, fix: str) -> bool:
        lines = self._sources.around(position)
        if not lines or not lines[0].marked or "\n" in fix:
            return False
        return len(lines[0].before + lines[0].marked + fix) + 8 <= _MAX_CARET_LINE

    def excerpt(self, position: Position, remark: str) -> Iterator[str]:
        margin = " " * max(2, len(str(position.line)))
        yield f"{margin}{self._paint('-->', 'blue')} {place(position)}"
        bar = self._paint("|", "blue")
        for line in self._sources.around(position):
            number = self._paint(str(line.number).rjust(len(margin)), "blue")
            yield f"{margin} {bar}"
            yield f"{number} {bar} {line.before}{line.marked}{line.after}".rstrip()
            if line.marked:
                caret = self._paint("^" * max(1, width(line.marked)), "red")
                yield f"{margin} {bar} {' ' * width(line.before)}{caret} {remark}".rstrip()

    def _printed(self, result: CaseResult) -> Iterator[str]:
        lines = harmless(result.printed).splitlines()
        if not lines or any(finding.kind == "printed" for finding in result.findings):
            return
        cut = f", ending with these {_MAX_PRINTED_LINES}" if len(lines) > _MAX_PRINTED_LINES else ""
        yield f"  The kernels printed {counted(len(lines), 'line')}{cut}:"
        yield from (f"  {self._paint('>', 'dim')} {line[:500]}" for line in lines[-_MAX_PRINTED_LINES:])

    def _paint(self, text: str, style: Style) -> str:
        return paint(text, style, self._color)


def place(position: Position) -> str:
    """`file:line:column`, which editors can open. A file under the current folder gets a relative path."""
    file = position.file.removeprefix(f"{Path.cwd()}/")
    numbers = (position.line, position.column) if position.line else ()
    return ":".join([one_line(file), *(str(number) for number in numbers if number)])


def _indented(text: str) -> list[str]:
    return [f"  {line}".rstrip() for line in text.split("\n")] if text else []
