"""The memory checks: bounds, alignment, uninitialized values and the race detector."""
