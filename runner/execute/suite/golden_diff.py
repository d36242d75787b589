"""Compares two sets of goldens, each in a folder or in a git revision."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from specrun.checks.comparison.compare import Comparison, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.diagnostics.images import draw_images, image_shape
from specrun.checks.diagnostics.mismatch import mismatch
from specrun.checks.goldens.changes import describe_difference
from specrun.checks.goldens.files import open_golden
from specrun.checks.goldens.manifest import (
    MANIFEST,
    DamagedGolden,
    ManifestEntry,
    read_manifest,
    recorded_case,
)
from specrun.checks.outputs.chunked_arrays import ChunkedArray
from specrun.checks.outputs.snapshot import FieldView
from specrun.data.buffers import Buffer
from specrun.data.conversion import show_shape
from specrun.data.pointers import placeholder_array
from specrun.plan.expected import ToleranceSpec
from specrun.results import CaseResult, Finding, Position, mistake, status_of
from specrun.value_tables import ValueTable


@dataclass(frozen=True)
class StoredCase:
    """One case's folder of goldens. `place` is its path within the set."""

    folder: Path
    place: Path
    id: str
    entries: dict[str, ManifestEntry]

    @property
    def inputs(self) -> frozenset[object]:
        return frozenset((key, each.inputs.data, each.inputs.arguments) for key, each in self.entries.items())


def golden_root(text: str, scratch: Path) -> Path:
    """The folder that the user names, or a copy of the goldens under the current folder at that revision."""
    if os.path.isdir(text):  # noqa: PTH112 (Path("") is ".")
        return Path(text)
    scratch.mkdir()

    def git(*arguments: str, given: bytes = b"") -> bytes:
        # A separate index leaves the user's own as it is. Checking out also fetches files from Git LFS.
        environment = os.environ | {"GIT_INDEX_FILE": str(scratch / "index")}
        return subprocess.run(
            ["git", *arguments], input=given, env=environment, capture_output=True, check=True
        ).stdout

    try:
        git(
            "read-tree", git("rev-parse", "--verify", "--end-of-options", f"{text}^{{tree}}").decode().strip()
        )
        files = git("ls-files", "-z", "--", "*.golden/*")
        git("checkout-index", "-z", "--stdin", f"--prefix={scratch}/files/", given=files)
        return scratch / "files" / os.fsdecode(git("rev-parse", "--show-prefix")).rstrip("\n")
    except (OSError, subprocess.CalledProcessError) as error:
        reason = (
            error.stderr.decode(errors="replace")
            if isinstance(error, subprocess.CalledProcessError)
            else error
        )
        fix = "Name a folder of goldens, or a revision such as `main` or `HEAD~1`."
        raise mistake(
            f"`{text}` is neither a folder nor a git revision", None, fix, detail=str(reason).strip()
        ) from None


def compare_goldens(old_root: Path, new_root: Path, images: Path | None = None) -> list[CaseResult]:
    """A result for each case, which fails if its goldens differ. Images are drawn in the folder `images`."""
    old, new = ({case.place: case for case in _stored_cases(root)} for root in (old_root, new_root))
    gone = [case for place, case in old.items() if place not in new]
    results = []
    for place, case in new.items():
        before = old.get(place)
        if before is None and (alike := [each for each in gone if each.inputs & case.inputs]):
            before = max(alike, key=lambda each: len(set(each.entries.values()) & set(case.entries.values())))
            gone.remove(before)
        results.append(_compare_case(before, case, images))
    return results + [_compare_case(case, None, images) for case in gone]


def _stored_cases(root: Path) -> Iterator[StoredCase]:
    for manifest in sorted(root.rglob(MANIFEST)):
        folder = manifest.parent
        if folder.parent.suffix == ".golden" or (root in (folder, folder.parent) and recorded_case(folder)):
            entries = read_manifest(folder)
            yield StoredCase(folder, folder.relative_to(root), recorded_case(folder), entries)


def _compare_case(old: StoredCase | None, new: StoredCase | None, images: Path | None) -> CaseResult:
    case = new or old
    assert case is not None
    findings, tables = [], []
    before, after = old.entries if old else {}, new.entries if new else {}
    for key in sorted(before.keys() | after.keys()):
        if old and new and key in before and key in after:
            finding, table = compare_entries(key, (old.folder, before[key]), (new.folder, after[key]), images)
            findings += [finding] if finding else []
            tables += [table] if table else []
        else:
            entry = after.get(key) or before[key]
            verb = "added" if key in after else "removed"
            title = f"`{key}` was {verb}: {entry.type} {show_shape(entry.shape)}"
            findings.append(Finding("golden_missing", title, detail="\n".join(entry.preview)))
    notes = (f"it was called `{old.id}`",) if old and new and old.id != new.id else ()
    status = status_of(findings)
    return CaseResult(
        case.id, str(case.place.parent), status, tuple(findings), notes=notes, tables=tuple(tables)
    )


def compare_entries(
    key: str, old: tuple[Path, ManifestEntry], new: tuple[Path, ManifestEntry], images: Path | None
) -> tuple[Finding | None, ValueTable | None]:
    """Compare two goldens bit for bit. Each is given as its folder and its manifest entry."""
    before, after = old[1], new[1]
    changed = after.inputs.change_from(before.inputs)
    cause = f", and so did the case's {changed}" if changed else ""
    if (before.type, before.shape) != (after.type, after.shape):
        was, now = (f"{each.type} {show_shape(each.shape)}" for each in (before, after))
        return Finding("golden_stale", f"`{key}` changed from {was} to {now}{cause}"), None
    if before.sha256 == after.sha256:
        title = f"`{key}` has the same values, but the case's {changed} changed"
        return Finding("golden_stale", title) if changed else None, None
    try:
        expected, got = open_golden(*old), open_golden(*new)
    except DamagedGolden as damage:
        return Finding("mismatch", f"`{key}` changed{cause}", detail=str(damage), mend=damage.mend), None
    comparison = exact_comparison(key, expected, got)
    found = mismatch(comparison, comparison.part.item.position, (), "changed")
    finding = replace(
        found, title=f"`{key}` changed{cause}: {describe_difference(comparison)}", position=None, mend=""
    )
    shape = image_shape(got) if images else None
    image = draw_images(comparison, shape, images / os.urandom(12).hex()) if images and shape else None
    return finding, ValueTable(key, got.shape, comparison.wrong.count, image=image) if image else None


def exact_comparison(key: str, expected: ChunkedArray, got: ChunkedArray) -> Comparison:
    """Compare two stored arrays of the same type and shape bit for bit."""
    item = Buffer(key, got.scalar, got.shape, Position(key))
    layout = placeholder_array(item).array
    rule = ComparisonRule(ToleranceSpec(exact=True), expected)
    part = FieldView(key, item, got, layout, layout)
    return Comparison(part, expected, rule, wrong_values(got, expected, rule))
