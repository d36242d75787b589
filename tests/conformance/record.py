"""Record the probes on this machine's GPU: `python -m tests.conformance.record [FAMILY ...]`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from specrun.devices.cuda.device import CudaDevice
from tests.conformance import tensor_maps
from tests.conformance.suite import FAMILIES, RECORDINGS, save


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--to", type=Path, default=RECORDINGS)
    options = parser.parse_args()
    device = CudaDevice(0)
    gpu = device.target.name
    (options.to / tensor_maps.RECORDING.name).write_text(tensor_maps.record())
    for family in options.families:
        outputs = {}
        for program in FAMILIES[family]:
            with TemporaryDirectory() as folder:
                outputs |= program.run(device, Path(folder))
        save(options.to, family, gpu, outputs)
        print(f"{family}: {len(outputs)} probes recorded on {gpu}")


if __name__ == "__main__":
    main()
