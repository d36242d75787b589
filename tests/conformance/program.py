"""What a device needs to know in order to run some probes."""

import numpy as np


class Program:
    """PTX with a kernel `probe(input, output)`. The output starts as zeros.

    Each of `probes` has a `name`, a `fingerprint` that changes with its inputs, and `difference(got, want)`.
    """

    name: str
    probes: tuple
    ptx: str
    grid: int
    block: int
    input: np.ndarray
    output_size: int

    def split(self, output):
        """The bytes that each probe gave, by its name."""
        raise NotImplementedError
