"""Hold read-only buffers to the contents that they started with."""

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


def modified(buffer: Buffer, moment: Snapshot, launches: Sequence[Launch]) -> Iterator[Finding]:
    content = moment.bytes(buffer.name)
    is_small = buffer.nbytes <= CHUNK and isinstance(content, np.ndarray)
    if is_small and content.tobytes() == moment.contents.initial(buffer.name).array.tobytes():
        return
    parts = moment.select(buffer.name).parts
    initial = moment.initial_columns(buffer.name, None, None)
    for part, want in zip(parts, initial, strict=True):
        rule = ComparisonRule(_EXACT, want)
        if wrong := wrong_values(part.column, want, rule):
            from specrun.checks.diagnostics.mismatch import modification

            finding = modification(Comparison(part, want, rule, wrong), buffer.position, launches)
            mend = f"If the kernel is meant to write `{buffer.name}`, give it `access: write`."
            yield replace(finding, mend=mend)
