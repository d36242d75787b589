"""Goldens are recorded outputs. These modules store them, check results against them, and record new ones."""
