"""The strict pydantic models of a spec, one file for each part of the format."""
