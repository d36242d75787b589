"""Check one case against its goldens, and stage new ones. Only `record.py` writes the golden folder."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap, zip_longest
from pathlib import Path

from specrun.checks.comparison.compare import Comparison
from specrun.checks.expected.expected_values import check_sizes_agree
from specrun.checks.goldens.changes import (
    describe_change,
    describe_replacement,
    has_same_type_and_shape,
    staleness,
)
from specrun.checks.goldens.files import open_golden, verify, write_golden
from specrun.checks.goldens.fingerprint import InputFingerprint, fingerprint_inputs
from specrun.checks.goldens.manifest import DamagedGolden, ManifestEntry, NewerGoldenFormat, read_manifest
from specrun.checks.goldens.record import GoldenStatus, Recording, StagedGolden
from specrun.checks.kinds.expectation import compare, mismatches
from specrun.checks.outputs.npy import FileArray
from specrun.checks.outputs.snapshot import BufferView, FieldView, Snapshot
from specrun.data.contents import Contents
from specrun.plan.expected import Expectation, ToleranceSpec
from specrun.plan.model import Launch, Plan
from specrun.plan.naming import golden_folder, golden_key
from specrun.results import Finding, Kind, Problem, mistake, status_of
from specrun.target import Target

GoldenResult = tuple[list[Finding], list[Comparison], bool]
_STATUS: dict[Kind, GoldenStatus] = {"golden_missing": "new", "golden_stale": "stale"}
_ACCEPT = "If the new values are right, accept them with `specrun golden review` or `--update`."
_MAKE_REPEATABLE = (
    "Nothing was recorded. If a kernel adds to an output, give that `fill: 0`.\n"
    "If only the order or the last digits vary, use `order: any` or a tolerance.\n"
    "`allow: [nondeterministic]` records the first run as it is."
)


class GoldenChecker:
    """Checks the `golden` expectations of one case.

    If `stage` is given, goldens that are missing, stale or different are written to a temporary folder under
    it. The case's second run is compared with those, to see that the results repeat.
    """

    def __init__(self, plan: Plan, contents: Contents, target: Target, stage: Path | None) -> None:
        assert plan.verdict.goldens is not None
        self._plan, self._contents, self._folder = plan, contents, plan.verdict.goldens
        self._device = "cpu" if target.kind == "cpu" else target.name
        # A case under `xfail` is known to be wrong, so its results are never recorded.
        self._stage_root = None if plan.verdict.xfail else stage
        self._stage: Path | None = None
        self._staged: dict[str, StagedGolden] = {}
        self._entries: dict[str, ManifestEntry] | None = None
        self._damage: dict[str, DamagedGolden] = {}
        self._is_second_run = False

    @cached_property
    def _inputs(self) -> InputFingerprint:
        return fingerprint_inputs(self._plan, self._contents)

    def check(
        self,
        check: Expectation,
        label: str,
        target: BufferView,
        snapshot: Snapshot,
        launches: Sequence[Launch],
    ) -> GoldenResult:
        """Returns the findings, the comparisons behind them, and whether new goldens were staged for them."""
        keys = [golden_key(label, part.name) for part in target.parts]
        if self._is_second_run and all(key in self._staged for key in keys):
            return self._against_first_run(check, keys, target, snapshot), [], False
        findings, comparisons = self._against_store(check, keys, target, snapshot, launches)
        if not findings or not self._stage_root or self._is_second_run or status_of(findings) == "error":
            return findings, comparisons, False
        for key, part, comparison in zip_longest(keys, target.parts, comparisons):
            staged = self._stage_part(key, part, findings[0], comparison)
            output = golden_key(label, target.name)
            self._staged[key] = replace(staged, output=output, position=check.position, label=label)
        return findings, comparisons, True

    def begin_second_run(self) -> None:
        self._is_second_run = True

    def close(self, keep: bool) -> Recording | None:
        """Return the staged goldens if `keep` is set, and otherwise delete them."""
        if keep:
            return Recording(self._plan.id, tuple(self._staged.values()))
        if self._stage:
            shutil.rmtree(self._stage, ignore_errors=True)
        return None

    def _against_store(
        self,
        check: Expectation,
        keys: list[str],
        target: BufferView,
        snapshot: Snapshot,
        launches: Sequence[Launch],
    ) -> tuple[list[Finding], list[Comparison]]:
        try:
            entries, arrays = self._open(check, keys, target)
            pairs = list(zip(entries, target.parts, strict=True))
            if stale := next(filter(None, (staleness(check, *pair, self._inputs) for pair in pairs)), None):
                exactly, is_comparable = (
                    replace(check, tolerance=ToleranceSpec(exact=True)),
                    all(starmap(has_same_type_and_shape, pairs)),
                )
                return [stale], compare(exactly, target, arrays, snapshot, {}) if is_comparable else []
            check_sizes_agree(entries[0].shape[: len(target.shape)], check, target)
            comparisons = compare(check, target, arrays, snapshot, {})
            findings = mismatches(check, comparisons, launches, "not as in the golden")
            for entry, array in zip(entries, arrays, strict=True) if findings else ():
                verify(self._folder, entry, array)
        except DamagedGolden as damage:
            self._damage |= dict.fromkeys(keys, damage)
            kind: Kind = "spec" if isinstance(damage, NewerGoldenFormat) else "golden_missing"
            title = f"the golden of `{target.name}` cannot be used: {damage}"
            return [Finding(kind, title, check.position, mend=damage.mend, buffer=check.target.name)], []
        except Problem as problem:
            return list(problem.findings), []
        recorded = f"\nThe golden was recorded on: {entries[0].device}."
        return [replace(each, detail=each.detail + recorded, mend=_ACCEPT) for each in findings], comparisons

    def _open(
        self, check: Expectation, keys: list[str], target: BufferView
    ) -> tuple[list[ManifestEntry], list[FileArray]]:
        if self._entries is None:
            self._entries = read_manifest(self._folder)
        if any(key not in self._entries for key in keys):
            raise Problem(self._missing(check, target))
        entries = [self._entries[key] for key in keys]
        try:
            return entries, [open_golden(self._folder, entry) for entry in entries]
        except DamagedGolden:
            # Another process may have recorded new goldens since the manifest was read.
            earlier, self._entries = self._entries, read_manifest(self._folder)
            if earlier == self._entries:
                raise
            return self._open(check, keys, target)

    def _missing(self, check: Expectation, target: BufferView) -> Finding:
        if former_ids := self._plan.former_ids:
            choices = " or ".join(f"`{each}`" for each in former_ids[:5])
            title = f"the golden of `{target.name}` could be that of {choices}"
            detail = "Those cases are gone. They had the same inputs as this one, but different results."
            fix = "Rename one case at a time, with `--update` in between. Or record it anew with `--update`."
            return Finding("golden_stale", title, check.position, detail, fix, buffer=check.target.name)
        store = golden_folder(self._plan.spec, self._plan.id).parent
        fix = f"If the kernel is right, record it with `--update`, and commit `{store}`."
        if self._plan.verdict.xfail:
            fix = "A case under `xfail` is never recorded. Record it with a kernel that is right."
        title = f"`{target.name}` has no golden yet"
        return Finding("golden_missing", title, check.position, mend=fix, buffer=check.target.name)

    def _stage_part(
        self, key: str, part: FieldView, finding: Finding, comparison: Comparison | None
    ) -> StagedGolden:
        try:
            self._stage = self._stage or Path(tempfile.mkdtemp(dir=self._stage_root))
            entry = write_golden(self._stage, key, part.values, self._device, self._inputs)
        except OSError as error:
            title = f"the new golden of `{part.name}` cannot be written: {error.strerror}"
            fix = f"Make room in `{self._stage_root}`, or set TMPDIR. The old golden is unchanged."
            raise mistake(title, self._plan.position, fix, kind="limit") from None
        old = (self._entries or {}).get(key)
        if damage := self._damage.get(key):
            status, change = describe_replacement(entry, old, self._folder, damage)
        else:
            status, change = (
                _STATUS.get(finding.kind, "changed"),
                describe_change(finding, entry, part, comparison),
            )
        return StagedGolden(
            key, entry, self._stage / entry.file, change, status, replaces=old.sha256 if old else None
        )

    def _against_first_run(
        self, check: Expectation, keys: list[str], target: BufferView, snapshot: Snapshot
    ) -> list[Finding]:
        assert self._stage is not None
        if "nondeterministic" in self._plan.allow | snapshot.items_by_name[check.target.name].allow:
            return []
        arrays = [open_golden(self._stage, self._staged[key].entry) for key in keys]
        title = f"`{target.name}` has another size in a second run"
        findings = [Finding("mismatch", title, check.position, buffer=check.target.name)]
        if arrays[0].shape == target.parts[0].values.shape:
            comparisons = compare(check, target, arrays, snapshot, {})
            findings = mismatches(check, comparisons, (), "different in a second run")
        return [replace(finding, kind="nondeterministic", mend=_MAKE_REPEATABLE) for finding in findings]
