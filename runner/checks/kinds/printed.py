"""Check `expect_printed`: each line must be printed as often as it is listed, in any order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from specrun.plan.expected import ExpectedLines
from specrun.results import Finding, counted

_SHOWN = 10


def printed_lines(printed: str) -> Counter[str]:
    """Count each line. Trailing spaces are ignored, because they are invisible in a spec."""
    return Counter(line.rstrip() for line in printed.removesuffix("\n").split("\n")) if printed else Counter()


def check_printed(expected: ExpectedLines, printed: str) -> list[Finding]:
    got, required = (
        printed_lines(printed),
        printed_lines("".join(line.removesuffix("\n") + "\n" for line in expected.lines)),
    )
    missing, extra = required - got, got - required
    if not missing and not extra:
        return []
    counts = (("missing", missing.total()), ("not expected", extra.total()))
    summary = " and ".join(
        f"{counted(n, 'line')} {'is' if n == 1 else 'are'} {word}" for word, n in counts if n
    )
    lines = [*_listed("missing:     ", missing), *_listed("not expected:", extra)]
    lines += [] if printed else ["The kernels printed nothing."]
    count = missing.total() + extra.total()
    return [
        Finding(
            "printed", f"of what was printed, {summary}", expected.position, "\n".join(lines), count=count
        )
    ]


def _listed(heading: str, lines: Counter[str]) -> Iterator[str]:
    for line, times in sorted(lines.items())[:_SHOWN]:
        yield f'{heading} "{line[:200]}"' + (f" ({times:,} times)" if times > 1 else "")
    if len(lines) > _SHOWN:
        yield f"... and {len(lines) - _SHOWN:,} more"
