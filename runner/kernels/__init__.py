"""From a source or a template to a compiled module with signatures."""
