"""One builder for each form of source: CUDA C++, PTX, and cubins or fatbins."""
