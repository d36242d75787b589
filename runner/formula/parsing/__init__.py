"""Parse a formula's text into a syntax tree."""
