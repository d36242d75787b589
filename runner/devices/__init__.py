"""The device protocol, and its two implementations: `cuda` for GPUs and `cpu`."""
