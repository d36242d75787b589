"""Compare what the kernels left with what was expected, and say what differs."""
