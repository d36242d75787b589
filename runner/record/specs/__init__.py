"""Turn a captured launch into a spec, and keep the spec only if it gives the captured outputs."""
