"""The PTX instruction set: one table entry for each instruction, which emits its IR."""
