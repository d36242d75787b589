"""Jinja2 templates: each gives a source, and may bring scratch buffers and launches."""
