"""Record what a GPU gives for every scene: `python -m tests.images.record [FOLDER]`."""

import sys
from pathlib import Path

import numpy as np

from tests.images.scenes import GROUPS

RECORDING = Path(__file__).with_name("sm_90.npz")


def scenes_of(group):
    return sorted(GROUPS[group](), key=lambda scene: scene.name)


def record(path):
    """Each group is one run of bytes: the results of its scenes, in the order of their names."""
    from tests.images import hardware

    groups = {}
    for group in GROUPS:
        results = [hardware.run(scene).reshape(-1).view(np.uint8) for scene in scenes_of(group)]
        groups[group] = np.concatenate(results)
    np.savez_compressed(path, gpu=hardware.open_gpu(), **groups)


if __name__ == "__main__":
    record(Path(sys.argv[1], RECORDING.name) if sys.argv[1:] else RECORDING)
