"""Say how a case differs from the one that a golden was recorded for, and what recording would change."""

from __future__ import annotations

from specrun.checks.comparison.compare import Comparison
from specrun.checks.goldens.fingerprint import InputFingerprint
from specrun.checks.goldens.manifest import ManifestEntry
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.conversion import show_shape
from specrun.plan.expected import Expectation
from specrun.results import Finding, counted


def is_alike(entry: ManifestEntry, part: FieldView) -> bool:
    return (entry.type, entry.shape) == (part.column.scalar.name, part.column.shape)


def staleness(
    check: Expectation, entry: ManifestEntry, part: FieldView, inputs: InputFingerprint
) -> Finding | None:
    """Where results decide a view's length, another length is the kernel's doing, and so not stale."""
    changed, detail, column = inputs.change_from(entry.inputs), "", part.column
    is_same_kind = (entry.type, len(entry.shape)) == (column.scalar.name, len(column.shape))
    if not is_alike(entry, part) and (changed or not (check.is_open and is_same_kind)):
        now = f"{column.scalar.name} {show_shape(column.shape)}"
        changed = "types or shapes"
        detail = f"It holds {entry.type} {show_shape(entry.shape)}, and the result is {now}."
    if not changed:
        return None
    title = f"the golden of `{part.name}` is stale: this case's {changed} changed after it was recorded"
    mend = "With a kernel that is known to be right, record it again with `--update`."
    return Finding("golden_stale", title, check.position, detail, mend, buffer=part.item.name)


def change_made(
    finding: Finding, entry: ManifestEntry, part: FieldView, comparison: Comparison | None
) -> str:
    """What recording the entry does about a finding, in words that follow the golden's name."""
    size = counted(part.column.size, f"{entry.type} value")
    if finding.kind == "golden_missing":
        return f"recorded: {size} ({entry.preview[0]})"
    verb = "renewed for new inputs" if finding.kind == "golden_stale" else "changed"
    if comparison is None:
        return f"{verb}: now {size}"
    if not comparison.wrong:
        return f"{verb}: the same values" if finding.kind == "golden_stale" else "renewed with its struct"
    from specrun.checks.diagnostics.mismatch import survey

    largest = survey(comparison).largest
    amount = f"by at most {largest:.3g}" if largest < float("inf") else "some of them NaN or infinite"
    return f"{verb}: {comparison.wrong.count:,} of {size}, {amount}"
