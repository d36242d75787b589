"""Reads a case's buffers in chunks, from the host, a GPU or a file."""
