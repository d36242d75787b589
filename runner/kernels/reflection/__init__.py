"""Find the kernels, parameters and variables of compiled code, from its cubin, DWARF or PTX."""
