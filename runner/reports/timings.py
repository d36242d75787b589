"""The table of `specrun bench`: each case's time, with the variants of a matrix ranked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from specrun.reports.text import one_line
from specrun.results import CaseResult, Timing, table

_HEADINGS = ("case", "median", "spread", "bandwidth", "rank", "baseline")


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:#.4g} {unit}"


def timing_table(cases: Iterable[CaseResult], before: Callable[[CaseResult], Timing | None]) -> str:
    """The table as text, without its empty columns. `before` looks up a case's baseline timing."""
    rows = [_HEADINGS, *_rows(cases, before)]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return "\n".join(table(list(zip(*columns, strict=True)))) if columns else ""


def _rows(
    cases: Iterable[CaseResult], before: Callable[[CaseResult], Timing | None]
) -> Iterator[tuple[str, ...]]:
    groups: dict[tuple[str, str], list[tuple[Timing, CaseResult]]] = {}
    for case in cases:
        if case.timing:
            groups.setdefault((case.spec, case.id.partition("[")[0]), []).append((case.timing, case))
    for variants in groups.values():
        variants.sort(key=lambda variant: variant[0].median)
        fastest = variants[0][0].median
        for rank, (timing, case) in enumerate(variants, 1):
            earlier = before(case)
            yield (
                one_line(case.id),
                duration(timing.median),
                f"{timing.spread / timing.median:.1%}",
                f"{timing.bandwidth / 1e9:,.1f} GB/s",
                f"{rank} ({timing.median / fastest:.2f}x)" if len(variants) > 1 else "",
                f"{timing.median / earlier.median - 1:+.1%}" if earlier else "",
            )
