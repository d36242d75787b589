"""Compile a source or a template into a module whose kernels have known signatures.

`compile` is the entry point, and `module` has the types that the other packages use.
"""
