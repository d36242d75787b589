"""Running cases: the loop over one, and the worker processes, clocks and clusters around it."""
