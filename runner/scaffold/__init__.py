"""Helps a newcomer start: says what a module holds, and drafts a spec for one of its kernels."""
