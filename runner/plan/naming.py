"""The names under which a case's checks and their files are kept."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from specrun.plan.model import Checkpoint, Plan

AT_THE_END = ""
_LONGEST_SLUG = 60


def checkpoints_of(plan: Plan) -> list[Checkpoint]:
    """The checks within launches, and then the final ones."""
    within = [step for step in plan.steps if isinstance(step, Checkpoint)]
    return [*within, Checkpoint(AT_THE_END, plan.verdict.checks)]


def slug(text: str) -> str:
    """A file name's readable part. It is safe on every file system, and cannot lead out of a folder."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:_LONGEST_SLUG].rstrip("-") or "case"


def file_name(text: str, identity: str) -> str:
    """Ids may hold `/`, or differ only in letter case, so a hash keeps them apart."""
    return f"{slug(text)}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:12]}"


def golden_folder(spec: str, case_id: str) -> Path:
    path = Path(spec)
    # `a.yaml` and `a.yml` share `a.golden`, and may have cases of the same id.
    identity = case_id if path.suffix == ".yaml" else f"{case_id}\n{path.suffix}"
    return path.with_name(f"{path.stem}.golden") / file_name(case_id, identity)


def golden_key(label: str, part: str) -> str:
    """What a golden is called in its manifest: `y`, `p.mass`, or `y after launch 2`."""
    name = "".join(part.split())
    return f"{name} after {label}" if label else name
