"""Turn a kernel of a PTX module, and the functions that it calls, into LLVM IR."""
