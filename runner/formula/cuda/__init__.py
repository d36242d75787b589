"""Translate an element-wise formula into steps that a CUDA template prints."""
