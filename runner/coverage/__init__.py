"""Which lines and branches of the user's kernels have run, measured on the cpu device."""
