"""Compares a case's outputs with what its spec expects, and explains the differences.

It imports no device.
"""
