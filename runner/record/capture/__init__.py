"""Run a program on a GPU, and copy the chosen launches with their data into a capture folder."""
