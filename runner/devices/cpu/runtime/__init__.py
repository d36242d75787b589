"""The scheduler and the checks, written in a subset of Python that is compiled to machine code."""
