"""The Python side of a launch: allocations, module loading, block storage and driver services."""
