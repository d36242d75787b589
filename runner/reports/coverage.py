"""Report which kernel lines and branches have run: as text, and in the LCOV format that CI services read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from specrun.reports.findings import place
from specrun.reports.source_lines import SourceFiles
from specrun.reports.text import one_line, paint
from specrun.results import BranchCoverage, FileCoverage, Position, RunCoverage, counted

_MAX_GAPS_IN_A_FILE = 20


def totals(files: Sequence[FileCoverage]) -> str:
    """The share that ran, as a sentence. Each condition has two branches."""
    lines = [has_run for file in files for has_run in file.lines.values()]
    sides = [side for file in files for each in file.branches for side in (each.was_true, each.was_false)]
    if not lines:
        return "no case launched a kernel whose source is yours"
    branches = f" and {sum(sides):,} of {counted(len(sides), 'branch', 'branches')}" if sides else ""
    return f"{sum(lines):,} of {counted(len(lines), 'line')}{branches} ran"


def one_sided_branches(file: FileCoverage) -> dict[int, str]:
    """A remark for each line with a condition that was reached, and always came out the same."""
    remarks = {}
    for line, branches in _branches_by_line(file).items():
        parts = [
            f"{f'condition {number} of {len(branches)}' if len(branches) > 1 else 'the condition'} "
            f"was never {'false' if each.was_true else 'true'}"
            for number, each in enumerate(branches, 1)
            if each.was_true != each.was_false
        ]
        if parts:
            remarks[line] = ", and ".join(parts)
    return remarks


def coverage_text(coverage: RunCoverage, verbose: bool, color: bool) -> list[str]:
    lines, sources = [f"{paint('Coverage', 'bold', color)}: {totals(coverage.files)}."], SourceFiles()
    for file in coverage.files:
        gaps = sorted(_gaps(file, sources))
        shown = gaps if verbose else gaps[:_MAX_GAPS_IN_A_FILE]
        lines += [f"  {place(Position(file.file, line))}: {text}" for line, text in shown]
        if more := len(gaps) - len(shown):
            lines.append(f"  {place(Position(file.file))}: {more:,} more, which -v lists")
    return [*lines, *(f"  {one_line(note)}" for note in coverage.notes)]


def _gaps(file: FileCoverage, sources: SourceFiles) -> Iterator[tuple[int, str]]:
    """What did not run, with its first line. A function or a stretch of lines is named once."""

    def code(line: int) -> str:
        return "".join(each.before.strip() for each in sources.around(Position(file.file, line)))

    unused = [each for each in file.functions if not any(file.lines[line] for line in each.lines)]
    yield from {each.lines[0]: f"`{one_line(each.name)}` never ran" for each in reversed(unused)}.items()
    named = {line for each in unused for line in each.lines}
    for is_gap, group in groupby(file.lines, lambda line: not file.lines[line] and line not in named):
        first, *rest = group
        if is_gap:
            yield first, f"never ran{f', up to line {rest[-1]}' if rest else ''}: {code(first)}"
    yield from ((line, f"{remark}: {code(line)}") for line, remark in one_sided_branches(file).items())


def lcov_report(coverage: RunCoverage) -> str:
    """A trace file. The cpu device does not count executions, so each count is 0 or 1."""
    return "".join(f"{line}\n" for file in coverage.files for line in _lcov_record(file))


def _lcov_record(file: FileCoverage) -> Iterator[str]:
    yield from ("TN:", f"SF:{place(Position(str(Path(file.file).resolve())))}")
    yield from (f"FN:{each.lines[0]},{each.symbol}" for each in file.functions)
    yield from (f"FNDA:{each.has_run:d},{each.symbol}" for each in file.functions)
    yield from (f"FNF:{len(file.functions)}", f"FNH:{sum(each.has_run for each in file.functions)}")
    for line, branches in _branches_by_line(file).items():
        for block, each in enumerate(branches):
            for number, side in enumerate((each.was_true, each.was_false)):
                yield f"BRDA:{line},{block},{number},{int(side) if each.was_true or each.was_false else '-'}"
    yield f"BRF:{2 * len(file.branches)}"
    yield f"BRH:{sum(each.was_true + each.was_false for each in file.branches)}"
    yield from (f"DA:{line},{has_run:d}" for line, has_run in file.lines.items())
    yield from (f"LF:{len(file.lines)}", f"LH:{sum(file.lines.values())}", "end_of_record")


def _branches_by_line(file: FileCoverage) -> dict[int, list[BranchCoverage]]:
    by_line = defaultdict(list)
    for branch in file.branches:
        by_line[branch.line].append(branch)
    return by_line
