"""The base class of the PTX programs that run probes. A probe is a few instructions with their inputs."""

import numpy as np


class Program:
    """PTX with a kernel `probe(input, output)`. The output starts as zeros.

    Each of `probes` has a `name`, a `fingerprint` of its inputs, and `difference(got, expected)`.
    """

    name: str
    probes: tuple
    ptx: str
    grid: int
    block: int
    input: np.ndarray
    output_size: int
    max_probes: int

    @classmethod
    def batches(cls, family, probes):
        """Divide a family's probes among as few programs as will take them."""
        starts = range(0, len(probes), cls.max_probes)
        return [
            cls(f"{family}-{n}", tuple(probes[start:][: cls.max_probes])) for n, start in enumerate(starts)
        ]

    def split(self, output):
        """Return each probe's output bytes, by the probe's name."""
        raise NotImplementedError
