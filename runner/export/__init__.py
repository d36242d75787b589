"""`specrun export`: one case as a CUDA program that needs no specrun."""
