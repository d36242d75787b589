"""`specrun bench`: time the launches of passing cases on a GPU, and compare them with a baseline."""
