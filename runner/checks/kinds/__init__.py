"""One module for each kind of check that a spec can ask for."""
