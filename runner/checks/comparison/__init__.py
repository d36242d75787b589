"""Compares results with expected values, within a tolerance."""
