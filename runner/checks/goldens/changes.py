"""Describe how a case differs from the one that a golden was recorded for, and what recording changes."""

from __future__ import annotations

from pathlib import Path

from specrun.checks.comparison.compare import Comparison
from specrun.checks.goldens.fingerprint import InputFingerprint
from specrun.checks.goldens.manifest import DamagedGolden, ManifestEntry
from specrun.checks.goldens.record import GoldenStatus
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.conversion import show_shape
from specrun.plan.expected import Expectation
from specrun.results import Finding, counted


def has_same_type_and_shape(entry: ManifestEntry, part: FieldView) -> bool:
    return (entry.type, entry.shape) == (part.values.scalar.name, part.values.shape)


def staleness(
    check: Expectation, entry: ManifestEntry, part: FieldView, inputs: InputFingerprint
) -> Finding | None:
    """The `golden_stale` finding, if the case's inputs or the target's type or shape changed since recording.

    If results decide the view's length, a different length comes from the kernel and is not staleness.
    """
    changed, detail, array = inputs.change_from(entry.inputs), "", part.values
    is_same_kind = (entry.type, len(entry.shape)) == (array.scalar.name, len(array.shape))
    if not has_same_type_and_shape(entry, part) and (changed or not (check.is_open and is_same_kind)):
        now = f"{array.scalar.name} {show_shape(array.shape)}"
        changed = "types or shapes"
        detail = f"The golden is {entry.type} {show_shape(entry.shape)}, and the result is {now}."
    if not changed:
        return None
    title = f"the golden of `{part.name}` is stale: this case's {changed} changed after it was recorded"
    fix = "With a kernel that is known to be right, record it again with `--update`."
    return Finding("golden_stale", title, check.position, detail, fix, buffer=part.item.name)


def describe_replacement(
    entry: ManifestEntry, old: ManifestEntry | None, folder: Path, damage: DamagedGolden
) -> tuple[GoldenStatus, str]:
    """What recording an entry changes where the old golden cannot be read, as `describe_change` words it.

    The values can still be recognized, because a data file's name has a hash of them.
    """
    if old and old.sha256 == entry.sha256:
        return "restored", "restored: the same values as the manifest describes"
    if not old and (folder / entry.file).exists():
        same_name = folder.glob(f"{entry.file.rpartition('-')[0]}-????????????.npy")
        if len(list(same_name)) == 1:
            return "restored", "restored: the same values as in its file"
        return "changed", f"changed: it equals only one of the files that were there, and {damage}"
    was = f", and was {old.preview[0]}" if old and old.preview else ""
    return "changed", f"changed, by an unknown amount since {damage}: it is now {entry.preview[0]}{was}"


def describe_change(
    finding: Finding, entry: ManifestEntry, part: FieldView, comparison: Comparison | None
) -> str:
    """What recording the entry changes, as the rest of a sentence that starts with the golden's name."""
    size = counted(part.values.size, f"{entry.type} value")
    if finding.kind == "golden_missing":
        return f"recorded: {size} ({entry.preview[0]})"
    verb = "recorded again for new inputs" if finding.kind == "golden_stale" else "changed"
    if comparison is None:
        return f"{verb}: now {size}"
    if not comparison.wrong:
        return (
            f"{verb}: the same values"
            if finding.kind == "golden_stale"
            else "recorded again, because another field changed"
        )
    return f"{verb}: {describe_difference(comparison)}"


def describe_difference(comparison: Comparison) -> str:
    from specrun.checks.diagnostics.mismatch import summarize

    values, largest = comparison.part.values, summarize(comparison).largest
    amount = f"by at most {largest:.3g}" if largest < float("inf") else "some of them NaN or infinite"
    return f"{comparison.wrong.count:,} of {counted(values.size, f'{values.scalar.name} value')}, {amount}"
