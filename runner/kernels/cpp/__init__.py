"""Strip the host code from CUDA C++ files, so that NVRTC, which compiles only device code, accepts them."""
