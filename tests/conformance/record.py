"""Record the probes on this machine's GPU: `python -m tests.conformance.record [FAMILY ...]`."""

import argparse
from pathlib import Path

import cupy

from tests.conformance.suite import FAMILIES, RECORDINGS, save


def run(program):
    module = cupy.cuda.Module()
    module.load(program.ptx.encode())
    output = cupy.zeros(program.output_size, cupy.uint8)
    module.get_function("probe")((program.grid,), (program.block,), (cupy.asarray(program.input), output))
    return program.split(output.get())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--to", type=Path, default=RECORDINGS)
    options = parser.parse_args()
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    cupy.cuda.Device(0).synchronize()
    for family in options.families:
        outputs = {name: output for program in FAMILIES[family] for name, output in run(program).items()}
        save(options.to, family, gpu, outputs)
        print(f"{family}: {len(outputs)} probes recorded on {gpu}")


if __name__ == "__main__":
    main()
