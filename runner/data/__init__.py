"""Buffers and arrays, and the recipes for their contents."""
