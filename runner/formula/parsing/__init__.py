"""Parses the text of a formula into a syntax tree."""
