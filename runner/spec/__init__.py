"""Specs: YAML with positions, strict models, and their expansion into cases."""
