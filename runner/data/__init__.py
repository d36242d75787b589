"""The buffers and CUDA arrays of a case, and the recipes that generate their initial contents."""
