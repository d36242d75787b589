"""Lower a kernel for the wide engine: one function that runs a warp, from the same table of instructions."""
