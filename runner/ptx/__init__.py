"""The PTX parser, its syntax tree, and analyses of that tree."""
