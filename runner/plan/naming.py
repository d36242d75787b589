"""Names for a case's checkpoints, goldens and files."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from specrun.plan.model import Checkpoint, Plan

AT_THE_END = ""
_LONGEST_SLUG = 60


def checkpoints_of(plan: Plan) -> list[Checkpoint]:
    """The checkpoints between launches, followed by the final one."""
    within = [step for step in plan.steps if isinstance(step, Checkpoint)]
    return [*within, Checkpoint(AT_THE_END, plan.verdict.checks)]


def slug(text: str) -> str:
    """The readable part of a file name. It is valid on every file system, and cannot escape its folder."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:_LONGEST_SLUG].rstrip("-") or "case"


def file_name(text: str, identity: str) -> str:
    """A file name for a case. A hash separates ids that differ only in letter case or in punctuation."""
    return f"{slug(text)}-{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:12]}"


def golden_folder(spec: str, case_id: str) -> Path:
    path = Path(spec)
    # `a.yaml` and `a.yml` share `a.golden`, and may have cases of the same id.
    identity = case_id if path.suffix == ".yaml" else f"{case_id}\n{path.suffix}"
    return path.with_name(f"{path.stem}.golden") / file_name(case_id, identity)


def golden_key(label: str, part: str) -> str:
    """The name of a golden in its manifest: `y`, `p.mass`, or `y after launch 2`."""
    name = "".join(part.split())
    return f"{name} after {label}" if label else name
