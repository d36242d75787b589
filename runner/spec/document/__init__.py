"""From the bytes of a YAML 1.2 file to nodes that remember where they were written."""
