"""Every probe, by family, and the outputs that were recorded for them on a GPU."""

import json
import lzma
from functools import cache
from pathlib import Path

from tests.conformance import rowwise, warpwise
from tests.conformance.probes import (
    comparisons,
    conversions,
    floats,
    integers,
    matrices,
    memory,
    threads,
    video,
)

RECORDINGS = Path(__file__).parent / "recordings"
FAMILIES = {
    name: rowwise.RowProgram.batches(name, module.PROBES)
    for name, module in {
        "integers": integers,
        "floats": floats,
        "comparisons": comparisons,
        "conversions": conversions,
        "video": video,
        "memory": memory,
        "threads": threads,
    }.items()
} | {"matrices": warpwise.WarpProgram.batches("matrices", matrices.PROBES)}


def save(folder, family, gpu, outputs):
    """Write a recording: a line of JSON that lists the probes, and then their outputs, all compressed."""
    probes = [probe for program in FAMILIES[family] for probe in program.probes if probe.name in outputs]
    index = {
        "gpu": gpu,
        "probes": [(probe.name, probe.fingerprint, len(outputs[probe.name])) for probe in probes],
    }
    data = json.dumps(index).encode() + b"\n" + b"".join(outputs[probe.name] for probe in probes)
    (folder / f"{family}.xz").write_bytes(lzma.compress(data))


@cache
def recorded(family):
    """The outputs of a family's probes, by name and fingerprint."""
    index, _, data = lzma.decompress((RECORDINGS / f"{family}.xz").read_bytes()).partition(b"\n")
    outputs, start = {}, 0
    for name, fingerprint, size in json.loads(index)["probes"]:
        outputs[name, fingerprint] = data[start : start + size]
        start += size
    return outputs
