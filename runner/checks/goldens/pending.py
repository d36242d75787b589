"""Pending goldens: what `--update` would have recorded, kept in a folder for a later review."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

from specrun.checks.goldens.manifest import DamagedGolden, NewerGoldenFormat, entry_from_json
from specrun.checks.goldens.record import GoldenStatus, Recording, StagedGolden
from specrun.files import replacing
from specrun.plan.naming import file_name
from specrun.results import CaseResult, Finding

FORMAT = 1
INDEX = "pending.json"


@dataclass(frozen=True)
class PendingOutput:
    """The new goldens of one expectation, which are one for each field of a struct, and what was found."""

    spec: str
    case_id: str
    name: str
    goldens: tuple[StagedGolden, ...]
    findings: tuple[Finding, ...]

    @property
    def status(self) -> GoldenStatus:
        return self.goldens[0].status


def write_pending(root: Path, result: CaseResult, recording: Recording) -> None:
    discard_pending(root, result)
    folder = _folder(root, result)
    folder.mkdir(parents=True, exist_ok=True)
    outputs: dict[str, dict[str, Any]] = {}
    for golden in recording.goldens:
        shutil.move(golden.file, folder / golden.entry.file)
        findings = [
            {"kind": each.kind, "title": each.title, "detail": each.detail}
            for each in result.findings
            if golden.resolves(each)
        ]
        fields = {key: getattr(golden, key) for key in ("key", "status", "change", "replaces")}
        output = outputs.setdefault(golden.output, {"findings": findings, "goldens": []})
        output["goldens"].append(fields | {"entry": asdict(golden.entry)})
    document = {"format": FORMAT, "spec": Path(result.spec).as_posix(), "case": result.id, "outputs": outputs}
    with replacing(folder / INDEX) as file:
        file.write(json.dumps(document, indent=2).encode())


def has_pending(root: Path, result: CaseResult) -> bool:
    return (_folder(root, result) / INDEX).exists()


def discard_pending(root: Path, result: CaseResult) -> None:
    """Remove what an earlier run left for this case."""
    if has_pending(root, result):
        folder = _folder(root, result)
        for file in (folder / INDEX, *folder.glob("*.npy")):
            file.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()


def read_pending(root: Path) -> Iterator[PendingOutput]:
    """Every pending output under a folder, which may contain the folders of several shards."""
    for path in sorted(root.rglob(INDEX)):
        try:
            document = json.loads(path.read_bytes())
            if document["format"] > FORMAT:
                reason = f"is in format {document['format']}, and this specrun reads format {FORMAT}"
                raise NewerGoldenFormat(path, reason, "Install a newer specrun.")
            yield from [_output(document, name, path.parent) for name in document["outputs"]]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
            raise DamagedGolden(path, "is truncated or damaged", "Run `apply --pending` again.") from None


def _output(document: dict[str, Any], name: str, folder: Path) -> PendingOutput:
    fields, goldens = document["outputs"][name], []
    for each in fields["goldens"]:
        entry = entry_from_json(each["entry"])
        key, change, status = str(each["key"]), str(each["change"]), each["status"]
        if status not in get_args(GoldenStatus):
            raise ValueError(status)
        goldens.append(StagedGolden(key, entry, folder / entry.file, change, status, name, each["replaces"]))
    if not goldens:
        raise ValueError(name)
    findings = (
        Finding(each["kind"], str(each["title"]), detail=str(each["detail"])) for each in fields["findings"]
    )
    return PendingOutput(str(document["spec"]), str(document["case"]), name, tuple(goldens), tuple(findings))


def _folder(root: Path, result: CaseResult) -> Path:
    return root / file_name(result.id, f"{Path(result.spec).as_posix()}\n{result.id}")
