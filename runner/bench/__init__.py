"""Time the launches of passing cases on a GPU, and hold them to a baseline."""
