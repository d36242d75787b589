"""Compute the value of a formula on the host. `evaluate` has the entry points."""
