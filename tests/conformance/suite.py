"""Every probe, by family, and the outputs that were recorded for them on a GPU."""

import json
import lzma
from functools import cache
from pathlib import Path

from tests.conformance import blockwise, rowwise, warpwise
from tests.conformance.probes import (
    bulk_copies,
    clusters,
    comparisons,
    conversions,
    floats,
    integers,
    matrices,
    memory,
    sparse_matrices,
    threads,
    video,
    warpgroups,
)

RECORDINGS = Path(__file__).parent / "recordings"
_MODULES = {
    rowwise.RowProgram: (integers, floats, comparisons, conversions, video, memory, threads),
    warpwise.WarpProgram: (matrices, sparse_matrices),
    blockwise.BlockProgram: (warpgroups, bulk_copies, clusters),
}
FAMILIES = {
    name: program.batches(name, module.PROBES)
    for program, modules in _MODULES.items()
    for module in modules
    for name in [module.__name__.rpartition(".")[2]]
}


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
