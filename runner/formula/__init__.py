"""The formula language: parsed once, then evaluated or translated to CUDA."""
