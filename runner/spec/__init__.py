"""Reads specs: parses the YAML with positions, validates it, and expands it into cases."""
