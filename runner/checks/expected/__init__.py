"""Computes the expected values of a check."""
