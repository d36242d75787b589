"""Explains a failed check: which values are wrong, and the likely cause."""
