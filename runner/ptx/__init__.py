"""The PTX parser, and the syntax tree that it gives."""
