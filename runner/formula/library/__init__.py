"""The operators and functions of the formula language."""
