"""The instructions that only take registers to registers, with the results of an H100."""
