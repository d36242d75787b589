"""Takes CUDA C++ as people keep it, and leaves the part that NVRTC can compile."""
