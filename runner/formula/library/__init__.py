"""The operators and functions of the formula language, on NumPy arrays. `functions` has the table."""
