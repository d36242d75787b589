"""Chooses the package's dependencies when it is built: those for CUDA 13, or with SPECRUN_CUDA=12 for 12.

An extra could not do this. It can only add packages, and the CuPy builds for the two overwrite each other.
"""

import os
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class CudaDependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        version = os.environ.get("SPECRUN_CUDA") or "13"
        if f"cuda-{version}" not in self.config:
            raise ValueError(f"SPECRUN_CUDA is `{version}`. Set it to 12 or 13.")
        metadata["dependencies"] = [*self.config["dependencies"], *self.config[f"cuda-{version}"]]
