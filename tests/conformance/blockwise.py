"""Probes that need a whole block or a cluster: `wgmma`, bulk copies and distributed shared memory."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tests.conformance.program import Program

FRAME = (Path(__file__).parent / "blockwise.ptx").read_text()
THREADS = 128
# A probe's output is recorded as its hash if it is longer than this, to keep the recordings small.
LONGEST_RECORDED = 20 << 10


@dataclass(frozen=True)
class Tensor:
    """A buffer, and the settings of a tensor map over it. With `is_result`, its final bytes are recorded."""

    type: str
    shape: tuple[int, ...]
    content: bytes
    settings: dict
    view: str = ""
    is_result: bool = False


@dataclass(frozen=True)
class BlockProbe:
    """Instructions that each block runs on its own row of `inputs`, and that write `output` bytes.

    In the code, `%maps` points to the tensor map of `tensor`.
    """

    name: str
    code: str
    make_inputs: Callable[[], np.ndarray]
    tile: int
    output: int
    cluster: int = 1
    tensor: Tensor | None = None

    @cached_property
    def inputs(self):
        return self.make_inputs()

    @property
    def fingerprint(self):
        return zlib.crc32(self.inputs.tobytes() + (self.code + repr(self.tensor)).encode())

    def difference(self, got, expected):
        wrong = np.flatnonzero(np.frombuffer(got, "<u4") != np.frombuffer(expected, "<u4"))
        got, expected = (int(np.frombuffer(words, "<u4")[wrong[0]]) for words in (got, expected))
        return f"{len(wrong)} words differ; word {wrong[0]} is {got:#x}, and {expected:#x} on the GPU"


@dataclass(frozen=True)
class BlockProgram(Program):
    """A kernel that runs many block probes, and branches to one of them on its block index."""

    name: str
    probes: tuple[BlockProbe, ...]
    block = THREADS
    max_probes = 48

    @cached_property
    def ends(self):
        return np.cumsum([len(probe.inputs) for probe in self.probes])

    @cached_property
    def sizes(self):
        return {
            "TILE_SIZE": max(probe.tile for probe in self.probes),
            "INPUT_SIZE": max(probe.inputs.shape[1] for probe in self.probes),
            "OUTPUT_SIZE": -(-max(16, *(probe.output for probe in self.probes)) // 128) * 128,
        }

    @property
    def ptx(self):
        lines = [
            f"setp.lt.u32 %chosen, %trial, {end}; @%chosen bra PROBE{n};" for n, end in enumerate(self.ends)
        ]
        for n, probe in enumerate(self.probes):
            lines.append(f"PROBE{n}: {{ add.u64 %maps, %maps, {128 * n};\n{probe.code};\n}} ret;")
        frame = FRAME
        for name, size in self.sizes.items():
            frame = frame.replace(name, str(size))
        return frame.replace("// PROBES", "\n".join(lines))

    @cached_property
    def input(self):
        width = self.sizes["INPUT_SIZE"]
        rows = (probe.inputs for probe in self.probes)
        return np.concatenate([np.pad(each, [(0, 0), (0, width - each.shape[1])]) for each in rows])

    @property
    def grid(self):
        return int(self.ends[-1])

    @property
    def output_size(self):
        return self.sizes["OUTPUT_SIZE"] * self.grid

    def spec(self, folder):
        spec, maps = super().spec(folder), []
        for n, probe in enumerate(self.probes):
            if tensor := probe.tensor:
                (folder / f"t{n}.bin").write_bytes(tensor.content)
                spec["buffers"][f"t{n}"] = {"type": tensor.type, "shape": tensor.shape, "file": f"t{n}.bin"}
                maps.append({"tensor_map": f"t{n}{tensor.view}", **tensor.settings})
            else:
                maps.append({"tensor_map": "input[:16]", "box": 16})
        spec["buffers"]["maps"] = {"type": "tensor_map", "values": maps}
        spec["launches"][0]["args"].append("maps")
        if self.probes[0].cluster > 1:
            spec["launches"][0]["cluster"] = self.probes[0].cluster
        return spec

    def outputs(self, read):
        parts = np.split(read("output").reshape(self.grid, -1), self.ends[:-1])
        outputs = {}
        for n, (probe, part) in enumerate(zip(self.probes, parts, strict=True)):
            output = part[:, : probe.output].tobytes()
            output += read(f"t{n}").tobytes() if probe.tensor and probe.tensor.is_result else b""
            outputs[probe.name] = (
                hashlib.sha256(output).digest() if len(output) > LONGEST_RECORDED else output
            )
        return outputs
