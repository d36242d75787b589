"""Report the result of `specrun mutate`, in a terminal and as JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TextIO

from specrun.reports.findings import FindingRenderer, place
from specrun.reports.progress import ProgressBar
from specrun.reports.source_lines import SourceFiles
from specrun.reports.text import Style, is_terminal, one_line, paint, wants_colour
from specrun.results import Position, counted

VERSION = 1
_NO_ADVICE = "It changed no result. Either no case has data that would reveal it, or it is harmless."
_NOTHING_TO_MUTATE = (
    "There was nothing to mutate, so nothing was tested. Library headers and built-in templates are skipped."
)


@dataclass(frozen=True)
class Survivor:
    """A mutant that no case caught. `advice` says why it survived, and is empty if that is not known."""

    position: Position
    mutation: str
    description: str
    advice: str
    is_executed: bool


@dataclass(frozen=True)
class Tally:
    """How many mutants were run, and how many of them a case caught."""

    mutants: int
    caught: int

    @property
    def score(self) -> float | None:
        return self.caught / self.mutants if self.mutants else None

    def __str__(self) -> str:
        # Rounded down, so that 100% appears only if every mutant was caught.
        percentage = 100 * self.caught // max(self.mutants, 1)
        return f"{self.caught:,} of {counted(self.mutants, 'mutant')} caught ({percentage}%)"


@dataclass(frozen=True)
class MutationResult:
    """The outcome of a mutation run, with a score for each source file.

    The scores exclude `equivalent` and `unrunnable` mutants, and the kernels of `untested` specs.
    """

    files: Mapping[str, Tally] = field(default_factory=dict)
    survivors: tuple[Survivor, ...] = ()
    unexecuted: tuple[Position, ...] = ()
    equivalent: int = 0
    unrunnable: int = 0
    notes: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def total(self) -> Tally:
        tallies = self.files.values()
        return Tally(sum(each.mutants for each in tallies), sum(each.caught for each in tallies))

    def exit_code(self, min_score: float) -> int:
        score = self.total.score
        if score is None:
            return 3
        return int(score < min_score or bool(min_score and self.untested))


def mutants_json(result: MutationResult, exit_code: int) -> str:
    document = {
        "version": VERSION,
        **_counts(result.total),
        "equivalent": result.equivalent,
        "unrunnable": result.unrunnable,
        "exit_code": exit_code,
        "seconds": round(result.seconds, 6),
        "files": [{"file": file, **_counts(tally)} for file, tally in result.files.items()],
        "survivors": [
            {
                "file": survivor.position.file,
                "line": survivor.position.line,
                "column": survivor.position.column or None,
                "mutation": survivor.mutation,
                "description": survivor.description,
                "advice": survivor.advice or None,
                "executed": survivor.is_executed,
            }
            for survivor in result.survivors
        ],
        "unexecuted": [{"file": line.file, "line": line.line} for line in result.unexecuted],
        "notes": result.notes,
    }
    return json.dumps(document) + "\n"


def _counts(tally: Tally) -> dict[str, object]:
    return {"mutants": tally.mutants, "caught": tally.caught, "score": tally.score}


class MutationTerminal:
    """Prints the progress and the result of a mutation run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._color = stream, wants_colour(stream)
        self._renderer, self._sources = FindingRenderer(self._color), SourceFiles()

    @contextmanager
    def progress(self, doing: str, noun: str, total: int) -> Iterator[Callable[[bool], None]]:
        """Show a progress bar. Call the yielded function after each step, with whether a mutant survived."""
        if total:
            self.write(f"{doing} {counted(total, noun)}")
        bar = ProgressBar(self._stream, total, "not caught") if total and is_terminal(self._stream) else None
        try:
            yield bar.advance if bar else lambda _: None
        finally:
            if bar:
                bar.close()

    def ended(self, result: MutationResult, min_score: float) -> None:
        paragraphs = [*self._survivors(result), *self._unexecuted(result), self._summary(result, min_score)]
        self.write("\n" + "\n\n".join(paragraphs))

    def write(self, text: str) -> None:
        with suppress(BrokenPipeError):
            print(text, file=self._stream, flush=True)

    def _survivors(self, result: MutationResult) -> Iterator[str]:
        """A paragraph for each position with survivors. Lines that never ran are listed separately."""
        by_place: dict[Position, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        unexecuted = set(result.unexecuted)
        for each in result.survivors:
            if Position(each.position.file, each.position.line) not in unexecuted:
                by_place[each.position][each.advice or _NO_ADVICE].append(each.description)
        label = self._paint("NOT CAUGHT", "red")
        for position, by_advice in by_place.items():
            for advice, descriptions in by_advice.items():
                headings = (f"{label}: {self._paint(one_line(each), 'bold')}" for each in descriptions)
                yield "\n".join([*headings, *self._renderer.excerpt(position, ""), f"  {one_line(advice)}"])

    def _unexecuted(self, result: MutationResult) -> Iterator[str]:
        if result.unexecuted:
            count = counted(len(result.unexecuted), "line")
            rows = [f"{self._paint('NEVER EXECUTED', 'red')}: no case reaches {count}"]
            for position in result.unexecuted:
                code = "".join(line.before.strip() for line in self._sources.around(position))
                rows.append(f"  {place(position)}: {code}")
            yield "\n".join(rows)

    def _summary(self, result: MutationResult, min_score: float) -> str:
        total, lines = result.total, list(map(one_line, result.notes))
        if len(result.files) > 1:
            lines += [f"{place(Position(file))}: {tally}" for file, tally in result.files.items()]
        if result.equivalent:
            lines.append(
                f"Not counted: {counted(result.equivalent, 'change')} that cannot affect any result."
            )
        if result.unrunnable:
            lines.append(
                f"Not counted: {counted(result.unrunnable, 'mutant')} that the cpu device could not run."
            )
        if total.score is None:
            return "\n".join([*lines, _NOTHING_TO_MUTATE])
        lines.append(
            f"{self._paint(str(total), 'yellow' if result.survivors else 'green')} in {result.seconds:.2f} s"
        )
        if total.score < min_score:
            lines.append(
                self._paint(f"That is below the {min_score * 100:g}% that --min-score asks for.", "red")
            )
        elif min_score and result.untested:
            specs = one_line(", ".join(result.untested))
            lines.append(self._paint(f"--min-score is not met, since no case of {specs} took part.", "red"))
        return "\n".join(lines)

    def _paint(self, text: str, style: Style) -> str:
        return paint(text, style, self._color)
