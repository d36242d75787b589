"""Analyses of parsed PTX, shared by the cpu device, mutation testing and `specrun init`.

`def_use` and `graphs` are the base of all the others.
"""
