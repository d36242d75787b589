"""Whether rounding explains a failed check. This runs in a worker."""
