"""Builds LLVM IR, compiles it to machine code, and compiles the runtime's Python subset."""
