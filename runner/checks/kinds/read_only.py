"""Check that read-only buffers still have their initial values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from specrun.checks.comparison.compare import Comparison, wrong_values
from specrun.checks.comparison.rule import ComparisonRule
from specrun.checks.outputs.chunked_arrays import CHUNK
from specrun.checks.outputs.snapshot import Snapshot
from specrun.data.buffers import Buffer
from specrun.plan.expected import ToleranceSpec
from specrun.plan.model import Launch
from specrun.results import Finding

_EXACT = ToleranceSpec(exact=True)


def modified(buffer: Buffer, snapshot: Snapshot, launches: Sequence[Launch]) -> Iterator[Finding]:
    content = snapshot.bytes(buffer.name)
    small = content if buffer.nbytes <= CHUNK and isinstance(content, np.ndarray) else None
    if small is not None and small.tobytes() == snapshot.contents.initial(buffer.name).array.tobytes():
        return
    parts = snapshot.select(buffer.name).parts
    initial = snapshot.initial_arrays(buffer.name, None, None)
    for part, expected in zip(parts, initial, strict=True):
        rule = ComparisonRule(_EXACT, expected)
        if wrong := wrong_values(part.values, expected, rule):
            from specrun.checks.diagnostics.mismatch import modification

            finding = modification(Comparison(part, expected, rule, wrong), buffer.position, launches)
            fix = f"If the kernel is meant to write `{buffer.name}`, give it `access: write`."
            yield replace(finding, mend=fix)
