"""Triton kernels. `compile` is the entry point.

The user's Python and Triton itself run only in a server process, which `server` starts.
"""
