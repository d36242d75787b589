"""The cuda device: real GPUs, through CuPy and the driver API."""
