"""Reads the kernels, variables and signatures of compiled code."""
