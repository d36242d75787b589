"""Parses a YAML 1.2 file into nodes that know their positions, and explains syntax errors."""
